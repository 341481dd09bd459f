"""Redis URLs. No message quotes one, since any part of a malformed URL may be a piece of its password.

The library's own parser knows no Sentinels, and lets a query switch on retries or another protocol.
"""

import os
import re
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from bayplan.model.errors import BayplanError

type Address = tuple[str, int]

_TLS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_PLAIN = ("db", "username", "password")
_SENTINEL = ("sentinel_username", "sentinel_password")
_OPTIONS = {
    "unix": _PLAIN,
    "redis": _PLAIN,
    "rediss": _PLAIN + _TLS,
    "redis+sentinel": _PLAIN + _SENTINEL,
    "rediss+sentinel": _PLAIN + _TLS + _SENTINEL,
}
_AUTHORITY = re.compile(r"(\w+\+sentinel://)([^/?#\s]*)", re.IGNORECASE)
_MALFORMED = (
    "the Redis URL is malformed; write redis://[[USER]:PASSWORD@]HOST:PORT, or "
    "redis+sentinel://[[USER]:PASSWORD@]HOST:PORT,HOST:PORT,HOST:PORT/NAME, "
    "with special characters in the password percent-encoded"
)


@dataclass(frozen=True)
class Login:
    username: str | None
    password: str | None = field(repr=False)


@dataclass(frozen=True)
class Target:
    place: str  # The part of the URL that is safe to print.
    hosts: tuple[Address, ...]  # The server, its Sentinels, or none for a socket.
    master_name: str  # Empty without Sentinels.
    db: int
    tls: tuple[tuple[str, Any], ...]  # Empty without TLS.
    login: Login
    sentinel_login: Login


def parse_url(url: str, password: str | None = None) -> Target:
    """`password` counts if the URL has none."""
    try:
        return _target(_split(url), password)
    except ValueError, KeyError:
        raise BayplanError(_MALFORMED) from None


def _split(url: str) -> SplitResult:
    """`urlsplit` takes an IPv6 address only as the sole host, so it does not get to see a list of hosts."""
    if not (found := _AUTHORITY.match(url)):
        return urlsplit(url)
    return urlsplit(f"{found[1]}hosts{url[found.end() :]}")._replace(netloc=found[2])


def _target(parts: SplitResult, password: str | None) -> Target:
    query, known = dict(parse_qsl(parts.query, keep_blank_values=True)), _OPTIONS[parts.scheme]
    if parts.scheme != "unix" and "@" in parts.path + parts.query + parts.fragment:
        raise ValueError
    if query.keys() - known:
        raise BayplanError(f"the Redis URL has an unknown option; {parts.scheme}:// takes {', '.join(known)}")
    place, path, name = parts.netloc.rpartition("@")[2], parts.path.strip("/"), ""
    hosts: tuple[Address, ...] = ()
    if parts.scheme == "unix":
        place, path = unquote(parts.path), ""
    elif parts.scheme.endswith("+sentinel"):
        hosts = tuple(dict.fromkeys(_address(each, 26379) for each in place.split(",")))
        name, _, path = path.partition("/")
        if not name:
            raise ValueError
    else:
        hosts = (_address(place, 6379),)
    login = sentinel_login = Login(
        unquote(parts.username or "") or query.get("username"),
        unquote(parts.password or "") or query.get("password") or password,
    )
    if query.keys() & _SENTINEL:
        sentinel_login = Login(query.get("sentinel_username"), query.get("sentinel_password"))
    tls = _tls(query) if parts.scheme.startswith("rediss") else ()
    return Target(place, hosts, unquote(name), int(query.get("db") or path or 0), tls, login, sentinel_login)


def _address(text: str, default_port: int) -> Address:
    parts = urlsplit(f"//{text}")
    if not parts.hostname or "," in text:
        raise ValueError
    parts.hostname.encode("idna")  # The resolver would, and raise what no caller expects.
    return parts.hostname, parts.port or default_port


def _tls(query: dict[str, str]) -> tuple[tuple[str, Any], ...]:
    files = {name: query[name] for name in _TLS if name in query}
    for name, path in files.items():
        if not os.access(path, os.R_OK):
            raise BayplanError(f"cannot read the file that the Redis URL gives as {name}")
    if "ssl_keyfile" in files and "ssl_certfile" not in files:
        raise BayplanError("the Redis URL gives ssl_keyfile without ssl_certfile")
    # The library trusts the system's authorities too, so a certificate proves nothing without its name.
    # Python's strict checks would refuse an authority that redis-cli accepts.
    lenient = ("ssl_exclude_verify_flags", (ssl.VERIFY_X509_STRICT,))
    return (*files.items(), ("ssl_check_hostname", True), lenient)
