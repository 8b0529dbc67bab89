"""Stands before every route: the token, the size limit, safe headers and quiet failures."""

import time
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from periop.core.errors import InputError
from periop.server.feed.worklist import AlreadyClosed
from periop.server.fhir import operation_outcome
from periop.server.observation import log_failure
from periop.server.pages import SIGN_IN, session_key, sign_in_page
from periop.server.service import LARGEST_BODY, Service, json_response

_LARGEST_FORM = 4096
_POLICY = (
    "default-src 'none'; script-src 'self'{}; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'"
)
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]


class _TooLarge(Exception):
    pass


class Guard:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status, size = time.perf_counter(), 0, 0
        request, path = Request(scope), scope["path"]
        limit = _LARGEST_FORM if path == SIGN_IN else LARGEST_BODY
        # Swagger UI starts from a script in its page.
        policy = _POLICY.format(" 'unsafe-inline'" if path == "/docs" else "").encode()

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > limit:
                raise _TooLarge
            return message

        async def marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = message.get("headers", [])
                message["headers"] = [*own, *_HEADERS, (b"content-security-policy", policy)]
            await send(message)

        try:
            if not (refusal := self._refusal(request)):
                if int(request.headers.get("content-length", 0)) > limit:
                    raise _TooLarge
                await self.app(scope, limited, marked)
        except ClientDisconnect:
            return
        except _TooLarge:
            refusal = _problem(path, 413, f"The body is over {limit:,} bytes. Send less at a time.")
        except InputError as error:
            code = 409 if isinstance(error, AlreadyClosed) else 422
            refusal = _problem(path, code, error.without_setting)
        except Exception as error:
            log_failure("answering a request", error)
            refusal = _problem(path, 500, "The server failed. Its log says where.")
        if refusal and not status:
            await refusal(scope, receive, marked)
        route = getattr(scope.get("route"), "path", "other")
        self.service.metrics.requests.labels(route, status).observe(time.perf_counter() - started)

    def _refusal(self, request: Request) -> Response | None:
        tokens, headers, path = self.service.tokens, request.headers, request.scope["path"]
        if path == "/health":
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            who = tokens.holder(token.strip())
            if who is None:
                self.service.audit(request, "wrong token")
        elif request.method not in ("GET", "HEAD") and _from_another_site(request):
            return _problem(path, 403, "A page of another site may not send this.")
        else:
            who = tokens.signed_in(session_key(request))
        request.scope["who"] = who
        if who or (path == SIGN_IN and request.method == "POST"):
            return None
        if request.method == "GET" and "text/html" in headers.get("accept", ""):
            refusal = sign_in_page(path)
        else:
            refusal = _problem(path, 401, "Send a valid token: Authorization: Bearer TOKEN")
        refusal.headers["www-authenticate"] = "Bearer"
        return refusal


def _from_another_site(request: Request) -> bool:
    """Browsers say the first over HTTPS and on loopback, and the second anywhere."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


async def routing_problem(request: Request, error: Any) -> Response:
    response = _problem(request.scope["path"], error.status_code, error.detail)
    response.headers.update(error.headers or {})
    return response


def _problem(path: str, status: int, message: str) -> Response:
    if path.startswith("/fhir/"):
        return operation_outcome(status, message)
    return json_response({"detail": message}, status)
