"""The routes, and the guards in front of them."""

import gzip
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from importlib.resources import files
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler
from redis.exceptions import RedisError

from bayplan.dashboard.board import Board, UnavailableError
from bayplan.dashboard.node_map import details_of, heat_of, layout_of
from bayplan.dashboard.shelf import Shelf, pack
from bayplan.dashboard.waiting import waiting_work
from bayplan.insight.lookup import parse_subject
from bayplan.model.errors import BayplanError
from bayplan.runtime.endpoints import PATHS, endpoint_reply
from bayplan.runtime.health import Health

_HEADERS = {
    # Trusted Types make the browser refuse any string that is assigned as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def is_own_host(header: str, names: Collection[str], *, on_loopback: bool) -> bool:
    """Any site can point a name of its own at this address, and would then count as the page's origin."""
    host = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
    try:
        return ip_address(host).is_loopback or not on_loopback
    except ValueError:
        return host.lower() in {"localhost", *map(str.lower, names)}


def application(
    board: Board, health: Health, hosts: Collection[str], *, on_loopback: bool
) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        is_probe = request.path in PATHS and not on_loopback
        if not (is_probe or is_own_host(request.headers.get("Host", ""), hosts, on_loopback=on_loopback)):
            raise web.HTTPMisdirectedRequest(text="unknown host name; see --allow-host\n")
        if request.method != "GET":
            raise web.HTTPMethodNotAllowed(request.method, ["GET"])
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def probe(request: web.Request) -> web.Response:
        status, body, content_type = endpoint_reply(request.path, [health])
        return web.Response(status=status, body=body, headers={"Content-Type": content_type})

    app = web.Application(middlewares=[guard])
    app.on_response_prepare.append(add_headers)
    app.add_routes([*(web.get(path, probe) for path in PATHS), *_static_routes(), *_api_routes(board)])
    return app


def _static_routes() -> list[web.RouteDef]:
    def route(name: str, body: bytes) -> web.RouteDef:
        async def send(_: web.Request) -> web.Response:
            return web.Response(body=body, content_type=_TYPES[name.rpartition(".")[2]], charset="utf-8")

        return web.get("/" if name == "index.html" else f"/{name}", send)

    return [route(each.name, each.read_bytes()) for each in (files(__package__) / "static").iterdir()]


def _api_routes(board: Board) -> list[web.RouteDef]:
    shelf = Shelf()

    def shared(name: str, build: Callable[[str], Awaitable[object]]) -> web.RouteDef:
        async def send(request: web.Request) -> web.Response:
            about = request.query.get("q", "")
            return await _reply(request, shelf.get((name, about), partial(build, about)))

        return web.get(f"/api/{name}", send)

    async def answer(kind: str, name: str) -> bytes:
        return pack(
            await board.explain(
                *((kind, name) if kind in ("pod", "gang", "reservation") else parse_subject(name))
            )
        )

    async def explain(request: web.Request) -> web.Response:
        return await _reply(request, answer(request.query.get("kind", ""), request.query.get("q", "")))

    return [
        shared("summary", lambda _: board.summary()),
        shared("queues", lambda _: board.queues()),
        shared("reservations", lambda _: board.reservations()),
        shared("layout", lambda _: board.look(layout_of)),
        shared("heat", lambda resource: board.look(partial(heat_of, resource=resource))),
        shared("node", lambda name: board.look(partial(details_of, name=name))),
        shared("waiting", lambda search: board.look(partial(waiting_work, search=search))),
        web.get("/api/explain", explain),
    ]


async def _reply(request: web.Request, packed: Awaitable[bytes]) -> web.Response:
    try:
        body = await packed
    except BayplanError as error:
        return web.json_response({"error": str(error)}, status=404)
    except (UnavailableError, RedisError) as error:
        cause = "Redis cannot be reached" if isinstance(error, RedisError) else str(error)
        return web.json_response({"error": f"{cause}; try again"}, status=503)
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return web.Response(body=body, content_type="application/json", headers={"Content-Encoding": "gzip"})
    return web.Response(body=gzip.decompress(body), content_type="application/json")
