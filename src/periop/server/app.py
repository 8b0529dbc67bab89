"""The HTTP application."""

from typing import Any

from fastapi import FastAPI, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from periop import __version__
from periop.pipeline.manifest import SYNTHETIC_WARNING
from periop.server import cds_hooks, fhir, pages, rest
from periop.server.guard import Guard, routing_problem
from periop.server.service import Service


def make_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="periop",
        version=__version__,
        description=f"**{SYNTHETIC_WARNING}**" if service.synthetic else "",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    for part in (rest, fhir, cds_hooks, pages):
        part.add_routes(app, service)

    @app.get("/health", openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """Whether the server is up. It alone needs no token."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """Prometheus metrics."""
        for measure, value in (service.worklist.measures() if service.worklist else {}).items():
            service.metrics.feed.labels(measure).set(value)
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.add_exception_handler(HTTPException, routing_problem)
    app.add_middleware(Guard, service=service)
    schema: dict[str, Any] = app.openapi()
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
    return app
