"""A real, empty Kubernetes control plane: etcd, the API server and the controllers asked for.

Its data is thrown away, so its programs are killed: a polite API server waits a minute for open watches.
"""

import fcntl
import http.client
import shutil
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from bayplan.model.errors import BayplanError
from bayplan.sandbox.credentials import LOOPBACK, Credentials
from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.programs import find_program

# No node lifecycle controller: nothing sends heartbeats, so it would taint every node.
DEFAULT_CONTROLLERS = (
    "deployment-controller",
    "replicaset-controller",
    "statefulset-controller",
    "job-controller",
    "disruption-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "serviceaccount-controller",
    "persistentvolume-binder-controller",
    "persistentvolume-protection-controller",
    "persistentvolumeclaim-protection-controller",
    "ephemeral-volume-controller",
    "resourceclaim-controller",
)

# etcd wants host:port even for a Unix socket, and takes the pair as a file name in its working directory.
_ETCD_SOCKET = "etcd-client:0"
_ETCD_URL = f"unix://{_ETCD_SOCKET}"
_ETCD_PEER_URL = "unix://etcd-peer:0"
_POLL_INTERVAL = 0.05


class ControlPlane:
    """Listens on a free loopback port, unless given a `host`: then on every address, under that name.

    Logs and kubeconfigs go in `directory`. Entering it again starts an empty cluster.
    """

    url: str

    def __init__(
        self,
        directory: Path,
        controllers: Sequence[str] = (),
        *,
        host: str | None = None,
        port: int = 0,
        api_server_flags: Sequence[str] = (),
    ) -> None:
        self._directory = directory.absolute()
        self._private = self._directory / "control-plane"
        self._controllers = controllers
        self._api_server_flags = api_server_flags
        self._host = host or LOOPBACK
        self._bind_address = LOOPBACK if self._host in (LOOPBACK, "localhost") else "0.0.0.0"
        self._requested_port = port
        self._daemons: dict[str, Daemon] = {}
        self.kubeconfig = self._directory / "kubeconfig"
        self.etcd_socket = self._private / _ETCD_SOCKET

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._claim_directory(cleanup)
            self._port = cleanup.enter_context(_reserved_port(self._bind_address, self._requested_port))
            self.url = f"https://{self._host}:{self._port}"
            self._credentials = Credentials(self._private, self._host)
            self._tls = ssl.create_default_context(cafile=self._credentials.certificate)
            cleanup.callback(self._kill_all)
            self._start_etcd()
            self.start_api_server()
            if self._controllers:
                self._start_controllers(cleanup.enter_context(_reserved_port(LOOPBACK, 0)))
            # Last, so that other processes can take the file as the sign of a working cluster.
            self._credentials.write_kubeconfig(
                self.kubeconfig, self.url, "admin", self._credentials.admin_token
            )
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def pids(self) -> dict[str, int]:
        """The running programs, by name."""
        return {name: daemon.pid for name, daemon in self._daemons.items()}

    def check(self) -> None:
        """Raise if a program has died."""
        for daemon in self._daemons.values():
            daemon.check()

    def kubeconfig_for(self, token: str, name: str) -> Path:
        path = self._directory / f"{name}.kubeconfig"
        return self._credentials.write_kubeconfig(path, self.url, name, token)

    def stop_api_server(self) -> None:
        self._daemons.pop("kube-apiserver").kill()

    def start_api_server(self) -> None:
        """Return once pods can be created. Does nothing if it is running."""
        if "kube-apiserver" in self._daemons:
            return
        self._launch(
            "kube-apiserver",
            f"--etcd-servers={_ETCD_URL}",
            *self._serving_flags(self._bind_address, self._port),
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--anonymous-auth=false",
            f"--token-auth-file={self._credentials.token_file}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._credentials.service_account_key}",
            f"--service-account-signing-key-file={self._credentials.service_account_key}",
            # These make pods wait for the service account controller, and nodes for node lifecycle.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *self._api_server_flags,
        ).wait_until(self._api_server_ready, _POLL_INTERVAL)

    def _claim_directory(self, cleanup: ExitStack) -> None:
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            lock = cleanup.enter_context((self._directory / "control-plane.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._discard_state()
            self._private.mkdir(mode=0o700)
        except BlockingIOError:
            raise BayplanError(f"another sandbox is running in {self._directory}") from None
        except OSError as error:
            raise BayplanError(f"cannot use {self._directory} for the sandbox: {error}") from error
        cleanup.callback(self._discard_state)

    def _discard_state(self) -> None:
        self.kubeconfig.unlink(missing_ok=True)
        shutil.rmtree(self._private, ignore_errors=True)

    def _start_etcd(self) -> None:
        self._launch(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={_ETCD_URL}",
            f"--advertise-client-urls={_ETCD_URL}",
            f"--listen-peer-urls={_ETCD_PEER_URL}",
            f"--initial-advertise-peer-urls={_ETCD_PEER_URL}",
            f"--initial-cluster=default={_ETCD_PEER_URL}",
        ).wait_until(self.etcd_socket.exists, _POLL_INTERVAL)

    def _start_controllers(self, port: int) -> None:
        kubeconfig = self._credentials.write_kubeconfig(
            self._private / "controllers.kubeconfig",
            f"https://{LOOPBACK}:{self._port}",
            "admin",
            self._credentials.admin_token,
        )
        self._launch(
            "kube-controller-manager",
            f"--kubeconfig={kubeconfig}",
            f"--controllers={','.join(self._controllers)}",
            *self._serving_flags(LOOPBACK, port),
            "--leader-elect=false",  # A leader exits when the API server is away.
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
            "--flex-volume-plugin-dir=volume-plugins",  # Otherwise it creates one under /usr.
        ).wait_until(lambda: self._answers(port, "/healthz"), _POLL_INTERVAL)

    def _serving_flags(self, address: str, port: int) -> list[str]:
        return [
            f"--bind-address={address}",
            f"--secure-port={port}",
            f"--tls-cert-file={self._credentials.certificate}",
            f"--tls-private-key-file={self._credentials.key}",
            "--profiling=false",
        ]

    def _launch(self, name: str, *flags: str) -> Daemon:
        daemon = Daemon([find_program(name), *flags], self._directory / f"{name}.log", cwd=self._private)
        self._daemons[name] = daemon
        return daemon

    def _kill_all(self) -> None:
        while self._daemons:
            self._daemons.popitem()[1].kill()

    def _api_server_ready(self) -> bool:
        self._daemons["etcd"].check()
        paths = ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system")
        return all(self._answers(self._port, path) for path in paths)

    def _answers(self, port: int, path: str) -> bool:
        headers = {"Authorization": f"Bearer {self._credentials.admin_token}"}
        connection = http.client.HTTPSConnection(LOOPBACK, port, timeout=5, context=self._tls)
        try:
            with closing(connection):
                connection.request("GET", path, headers=headers)
                with connection.getresponse() as response:
                    return response.status == 200
        except OSError, http.client.HTTPException:
            return False


@contextmanager
def _reserved_port(address: str, port: int) -> Iterator[int]:
    """Bind without listening. Linux then lets a server listen there, but hands the port to nobody else."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            holder.bind((address, port))
        except (OSError, OverflowError) as error:
            raise BayplanError(f"cannot listen on {address}:{port}: {error}") from error
        yield holder.getsockname()[1]
