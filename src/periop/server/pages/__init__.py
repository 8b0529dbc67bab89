"""The risk page, the worklist and the sign-in. They load nothing from elsewhere."""

import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, FileSystemLoader

from periop.pipeline.manifest import SYNTHETIC_WARNING
from periop.server.access import SESSION_SECONDS
from periop.server.service import Service

SIGN_IN = "/sign-in"

_HERE = Path(__file__).parent
_PAGES = ("/", "/worklist", "/docs")
_templates = Environment(loader=FileSystemLoader(_HERE), autoescape=True)


def _cookie(request: Request) -> str:
    """Browsers share cookies among a host's ports, so each server needs its own name."""
    return f"periop_{hashlib.sha256(request.headers.get('host', '').encode()).hexdigest()[:8]}"


def session_key(request: Request) -> str:
    return request.cookies.get(_cookie(request), "")


def _page(name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(f"{name}.html").render(values, page=name), status)


def sign_in_page(then: str, wrong: bool = False) -> Response:
    return _page("sign_in", 401, then=then if then in _PAGES else "/", wrong=wrong)


def add_routes(app: FastAPI, service: Service) -> None:
    app.mount("/static", StaticFiles(directory=_HERE / "static"))

    def page(request: Request, name: str) -> Response:
        service.audit(request, "view page", route=request.scope["path"])
        synthetic = service.synthetic and SYNTHETIC_WARNING
        return _page(
            name, who=request.scope["who"], synthetic=synthetic, feed=bool(service.worklist)
        )

    @app.get("/", include_in_schema=False)
    async def risk(request: Request) -> Response:
        return page(request, "risk")

    @app.get("/worklist", include_in_schema=False)
    async def worklist(request: Request) -> Response:
        return page(request, "worklist")

    @app.post(SIGN_IN, include_in_schema=False)
    async def sign_in(request: Request) -> Response:
        form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        token, then = form.get("token", "").strip(), form.get("then", "/")
        request.scope["who"] = who = service.tokens.holder(token)
        service.audit(request, "sign in" if who else "wrong token")
        if not who:
            return sign_in_page(then, wrong=True)
        response = RedirectResponse(then if then in _PAGES else "/", 303)
        response.set_cookie(
            _cookie(request),
            service.tokens.sign_in(token),
            max_age=SESSION_SECONDS,
            secure=request.scope["scheme"] == "https",
            httponly=True,
            samesite="lax",
        )
        return response

    @app.post("/sign-out", include_in_schema=False)
    async def sign_out(request: Request) -> Response:
        service.tokens.sign_out(session_key(request))
        service.audit(request, "sign out")
        return RedirectResponse("/", 303)
