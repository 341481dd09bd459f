"""Where the API server is and who we are, from a kubeconfig or the pod's service account."""

import asyncio
import os
import ssl
from pathlib import Path
from typing import NamedTuple

from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.aio.config.incluster_config import SERVICE_HOST_ENV_NAME, load_incluster_config
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger
from yarl import URL

from bayplan.kube.connections import Route, basic_credentials, header_lines
from bayplan.model.errors import BayplanError

_PLUGIN_SECONDS = 60  # Exec plugins have no timeout of their own.

# By kubeconfig, for this process and those that it forks. `kubectl config use-context` must not move them.
_first_contexts: dict[str, str] = {}


class Credentials(NamedTuple):
    host: str
    route: Route  # The same object for as long as `sources` stay, since connections are pooled by it.
    sources: object
    headers: dict[str, str]
    is_authenticated: bool


async def load_credentials(
    kubeconfig: str | None, context: str | None, before: Credentials | None
) -> Credentials:
    settings = await _read_settings(kubeconfig, context)
    token = await settings.get_api_key_with_prefix("BearerToken")
    is_authenticated = bool(token or settings.cert_file)
    if before and before.is_authenticated and not is_authenticated:
        raise BayplanError("the credential plugin gave nothing")  # The library only logs its failure.
    try:
        files = (settings.ssl_ca_cert, settings.cert_file, settings.key_file)
        contents = [Path(file).read_bytes() for file in files if file]
        sources = (settings.host, settings.proxy, settings.tls_server_name, settings.verify_ssl, contents)
        route = before.route if before and before.sources == sources else _route_of(settings)
        headers = (
            {"Authorization": token.strip()} if token else basic_credentials(route.server, "Authorization")
        )
        header_lines(headers)  # Refuses control characters.
    except OSError as error:
        raise BayplanError(f"cannot load the certificates of the kubeconfig: {error}") from error
    except ValueError:
        raise BayplanError("the kubeconfig has a malformed server, proxy or token") from None
    return Credentials(settings.host, route, sources, headers, is_authenticated)


def _route_of(settings: Configuration) -> Route:
    tls, proxy = RESTClientObject(settings).ssl_context, URL(settings.proxy) if settings.proxy else None
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # On by default, it refuses CAs that kubectl accepts.
    if proxy and proxy.scheme not in ("http", "https"):
        raise BayplanError("the proxy-url of the kubeconfig must be http or https")
    return Route(URL(settings.host), tls, settings.tls_server_name, proxy)


async def _read_settings(kubeconfig: str | None, context: str | None) -> Configuration:
    settings = Configuration()
    path = kubeconfig or os.environ.get("KUBECONFIG")
    in_cluster = not path and SERVICE_HOST_ENV_NAME in os.environ
    path = path or "~/.kube/config"
    if not in_cluster and not any(Path(part).expanduser().is_file() for part in path.split(os.pathsep)):
        raise BayplanError(f"there is no kubeconfig at {path}; pass --kubeconfig or set KUBECONFIG")
    try:
        if in_cluster:
            load_incluster_config(settings)
        else:
            async with asyncio.timeout(_PLUGIN_SECONDS):
                await _loader(path, context).load_and_set(settings)
    except Exception as error:
        # The loader lets through whatever a malformed file causes. Later lines would quote the file.
        cause = str(error).partition("\n")[0] or type(error).__name__
        source = "the in-cluster credentials" if in_cluster else f"the kubeconfig {path}"
        raise BayplanError(f"cannot load {source}: {cause}") from None
    return settings


def _loader(path: str, context: str | None) -> KubeConfigLoader:
    """Of several files, the first names the current context, as for kubectl. The library takes the last."""
    files = KubeConfigMerger(path)
    named = (each.get("current-context") for each in files.config_files.values())
    current = _first_contexts.get(path) or next(filter(None, named), None)
    loader = KubeConfigLoader(files.config, context or current, config_base_path=None)
    if current and not context:
        _first_contexts[path] = current
    return loader
