"""Answers the viewer's requests. All of them only read."""

import asyncio
import shutil
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from fmlbench.analysis.sql.catalog import named_queries
from fmlbench.digests import digest
from fmlbench.errors import FmlbenchError, InputError, unknown_name
from fmlbench.report.templates import ASSETS
from fmlbench.store.views import PUBLIC_VIEWS
from fmlbench.viewer.console import DOWNLOADS, Console, in_plain_words
from fmlbench.viewer.highlight import code_lines
from fmlbench.viewer.pages import Asked, Page, Pages
from fmlbench.viewer.reader import Reader
from fmlbench.viewer.rendering import viewer_templates

# A page's script sends the version that it shows in this header, and gets 204 if that still holds.
_SHOWN = "X-Shown"
_OWN_ASSETS = Path(__file__).parent / "assets"
_FILES = {
    "viewer.css": ("text/css", [ASSETS / "shared.css", _OWN_ASSETS / "viewer.css"]),
    "viewer.js": (
        "text/javascript",
        [ASSETS / "tree.js", *(_OWN_ASSETS / f"{name}.js" for name in ("charts", "pages", "keys"))],
    ),
    "icon.svg": ("image/svg+xml", [_OWN_ASSETS / "icon.svg"]),
}

Result = TypeVar("Result")


class Viewer:
    """The web application over one store."""

    def __init__(self, reader: Reader, console: Console, token: str) -> None:
        self._console = console
        self._is_polled = threading.Event()  # set once a page is open in a browser
        self._templates = viewer_templates(token)
        self._templates.globals["store"] = reader.store.folder
        pages = Pages(reader)
        addresses = {
            "/": pages.runs,
            "/runs/{run}": pages.run,
            "/runs/{run}/{step}": pages.run,
            "/compare": pages.compare,
            "/sweeps": pages.sweeps,
            "/leaderboard": pages.leaderboard,
            "/integrity": pages.integrity,
        }
        self.app = Starlette(
            routes=[
                *(Route(path, partial(self._page, page)) for path, page in addresses.items()),
                *(Route(f"/{name}", _asset(*file)) for name, file in _FILES.items()),
                Route("/sql", self._sql),
                Route("/sql/result.{ending}", self._download),
                Route("/{other:path}", partial(self._page, _no_page)),
            ]
        )

    def warm_up(self) -> None:
        """Do beforehand the slow work that the first list of runs and the first step need."""
        for name in ("runs.html", "base.html", "parts.html"):
            self._templates.get_template(name)
        self._is_polled.wait()  # the rest would delay the first page
        for name in ("run.html", "step.html"):
            self._templates.get_template(name)
        code_lines("model.py", "pass")

    def _page(self, open_page: Callable[[Asked], Page], request: Request) -> Response:
        asked = {**request.query_params, **request.path_params}
        if _SHOWN in request.headers:
            self._is_polled.set()
        try:
            page = open_page(asked)
            shown = digest([page.look.version, page.look.problems, repr(page.also)])
            if request.headers.get(_SHOWN) == shown:
                return Response(status_code=204)
            contents = page.contents() | {"look": page.look, "shown": shown}
            return self._html(page.template, request, contents)
        except InputError as error:
            return self._failure(request, str(error), 404)
        except (FmlbenchError, OSError, duckdb.Error) as error:
            return self._failure(request, f"The store cannot be read. {error}", 500)

    def _failure(self, request: Request, message: str, status: int) -> Response:
        """Return a page with the message. It stays live, since the cause may pass."""
        shown = digest(message)
        if request.headers.get(_SHOWN) == shown:
            return Response(status_code=204)
        # A browser would log any other status as an error of the page's script.
        status = 200 if _SHOWN in request.headers else status
        return self._html("failure.html", request, {"message": message, "shown": shown}, status)

    def _html(
        self, template: str, request: Request, contents: dict[str, Any], status: int = 200
    ) -> Response:
        asked = {name: value for name, value in request.query_params.items() if name != "token"}
        given = {"look": None, "shown": "", "asked": asked, "path": request.path_params} | contents
        return HTMLResponse(self._templates.get_template(template).render(given), status)

    async def _sql(self, request: Request) -> Response:
        statement, started = request.query_params.get("q", ""), time.monotonic()
        result = problem = None
        try:
            if statement.strip():
                result = await _while_wanted(request, self._console.preview(statement))
        except FmlbenchError as error:
            problem = in_plain_words(error)
        contents = {
            "result": result,
            "problem": problem,
            "seconds": time.monotonic() - started,
            "views": PUBLIC_VIEWS,
            "queries": named_queries().values(),
            "downloads": DOWNLOADS,
        }
        return await run_in_threadpool(self._html, "sql.html", request, contents)

    async def _download(self, request: Request) -> Response:
        ending, statement = request.path_params["ending"], request.query_params.get("q", "")
        folder = Path(tempfile.mkdtemp(prefix="fmlbench-download-"))
        try:
            if ending not in DOWNLOADS:
                raise unknown_name("format", ending, DOWNLOADS)
            file = folder / f"result.{ending}"
            await _while_wanted(request, self._console.download(statement, file))
        except FmlbenchError as error:
            shutil.rmtree(folder)
            contents = {"message": in_plain_words(error)}
            return self._html(
                "failure.html", request, contents, 200 if _SHOWN in request.headers else 400
            )
        cleaning = BackgroundTask(shutil.rmtree, folder)
        return FileResponse(file, filename=file.name, background=cleaning)


def _no_page(asked: Asked) -> Page:
    raise InputError(f"There is no page /{asked['other']}.")


def _asset(kind: str, parts: list[Path]) -> Callable[[Request], Awaitable[Response]]:
    content = b"\n".join(part.read_bytes() for part in parts)

    async def answer(_: Request) -> Response:
        return Response(content, media_type=kind)

    return answer


async def _while_wanted(request: Request, work: Coroutine[Any, Any, Result]) -> Result:
    """Do the work, but stop it if the browser hangs up."""
    task = asyncio.ensure_future(work)
    while not (await asyncio.wait([task], timeout=0.1))[0]:
        if await request.is_disconnected():
            task.cancel()
            raise FmlbenchError("The statement was stopped.")
    return task.result()
