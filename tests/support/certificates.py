"""Certificates as people make them by hand."""

import subprocess

from bayplan.sandbox.programs import find_program


def issue_for_loopback(directory):
    """Return an authority with no `keyUsage`, and a server's certificate and key from it."""

    def issue(name, *options):
        key = (
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:prime256v1",
            "-nodes",
            "-keyout",
            f"{name}.key",
        )
        command = [
            find_program("openssl"),
            "req",
            "-x509",
            *key,
            "-out",
            f"{name}.crt",
            "-subj",
            f"/CN={name}",
        ]
        subprocess.run([*command, *options], cwd=directory, check=True, capture_output=True)

    issue("ca")
    issue("server", "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
    return directory / "ca.crt", directory / "server.crt", directory / "server.key"
