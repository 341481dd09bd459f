"""The keys, certificate and admin token of one control plane, and kubeconfigs that trust it."""

import base64
import ipaddress
import secrets
import subprocess
from pathlib import Path

import msgspec

from bayplan.model.errors import BayplanError
from bayplan.sandbox.files import write_private
from bayplan.sandbox.programs import find_program

LOOPBACK = "127.0.0.1"
_CLUSTER = "bayplan-sandbox"


class Credentials:
    def __init__(self, directory: Path, host: str) -> None:
        """Create everything in `directory`, with a certificate valid for `host` and for loopback."""
        self.admin_token = secrets.token_hex(24)
        self.token_file = write_private(
            directory / "tokens.csv", f"{self.admin_token},admin,admin,system:masters\n".encode()
        )
        self.certificate = directory / "server.crt"
        self.key = directory / "server.key"
        self.service_account_key = directory / "service-accounts.key"
        _openssl(
            *("req", "-x509", "-nodes", "-days", "3650", "-subj", f"/CN={_CLUSTER}"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *("-addext", f"subjectAltName=IP:{LOOPBACK},DNS:localhost,{_alternative_name(host)}"),
            *("-addext", "keyUsage=critical,digitalSignature,keyCertSign"),
            *("-keyout", self.key, "-out", self.certificate),
        )
        _openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", self.service_account_key)

    def write_kubeconfig(self, path: Path, url: str, user: str, token: str) -> Path:
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": _CLUSTER, "cluster": {"server": url, "certificate-authority-data": authority}}
            ],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": _CLUSTER, "context": {"cluster": _CLUSTER, "user": user}}],
            "current-context": _CLUSTER,
        }
        return write_private(path, msgspec.json.format(msgspec.json.encode(kubeconfig)))


def _alternative_name(host: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(host)}"
    except ValueError:
        return f"DNS:{host}"


def _openssl(*arguments: str | Path) -> None:
    result = subprocess.run([find_program("openssl"), *arguments], capture_output=True, text=True)
    if result.returncode:
        raise BayplanError(f"openssl cannot create the sandbox's keys: {' '.join(result.stderr.split())}")
