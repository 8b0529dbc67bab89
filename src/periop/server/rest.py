"""The JSON API: predictions, the models' cards and the worklist."""

import asyncio
from datetime import datetime
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field, ValidationError

from periop.core.errors import InputError
from periop.extract.columns import OPTIONAL, REQUIRED
from periop.server.feed.worklist import Callback, Worklist
from periop.server.form import case_fields, known_names, table_columns, typical_case
from periop.server.scoring import choose
from periop.server.service import Service, answer_apart, json_response, stated_in
from periop.server.uploads import json_frames, parse_json, uploaded_rows

_PARAMETERS = {
    "model": "The one model to answer",
    "raw": "Columns that the study changed in place, and that are sent as its file had them",
    "ready_made": "Such columns that are sent changed already",
}


class Factor(BaseModel):
    feature: str
    text: str
    log_odds: float = Field(description="What it adds to the log odds of an average case")


class Prediction(BaseModel):
    case_id: str
    patient_id: str
    predicted_at: datetime | None
    outcome: str
    risk: float = Field(description="A probability, from 0 to 1")
    low: float | None = Field(description="The risk's range, from a model that gives one")
    high: float | None
    flagged: bool = Field(description="Whether the risk reaches the threshold")
    threshold: float | None
    average_risk: float = Field(description="In the development cohort")
    factors: list[Factor]
    warnings: list[str]
    model: str
    model_version: str
    synthetic_model: bool = Field(description="If true, the risk says nothing about patients")


class Predictions(BaseModel):
    predictions: list[Prediction]
    skipped_models: dict[str, str] = Field(description="Those not given enough, and what they lack")


class Problem(BaseModel):
    detail: str


def documented(schema: dict[str, Any], kind: str = "application/json", **more: Any) -> Any:
    """OpenAPI for a route that reads its own body and may name a model."""
    return {
        "requestBody": {"required": True, "content": {kind: {"schema": schema, **more}}},
        "parameters": [
            {"name": name, "in": "query", "description": text, "schema": {"type": "string"}}
            for name, text in _PARAMETERS.items()
        ],
    }


def _tables_schema() -> dict[str, Any]:
    cell = {"type": ["string", "number", "boolean", "null"]}
    tables = {
        table: {
            "type": "array",
            "items": {
                "type": "object",
                "required": required,
                "properties": dict.fromkeys(required + OPTIONAL[table], cell),
                "additionalProperties": cell,
            },
        }
        for table, required in REQUIRED.items()
    }
    return {"type": "object", "properties": tables, "additionalProperties": False}


def add_routes(app: FastAPI, service: Service) -> None:
    examples = {each.name: {"value": typical_case(each)} for each in service.scorers}

    @app.post(
        "/v1/predict",
        response_model=Predictions,
        responses={422: {"model": Problem, "description": "Bad input, with the field named"}},
        openapi_extra=documented(_tables_schema(), examples=examples),
    )
    async def predict(request: Request) -> Response:
        """Risks from raw records. A table that the model uses must be there, if only as `[]`."""

        def work(body: bytes) -> dict[str, Any]:
            frames = json_frames(parse_json(body))
            name, stated = request.query_params.get("model"), stated_in(request, service.scorers)
            found = service.score(request, lambda each: each.score(frames, stated), name)
            return {"predictions": found[0], "skipped_models": found[1]}

        return await answer_apart(request, work)

    @app.get("/v1/models")
    async def models() -> Response:
        """Each model's outcomes, performance and inputs, with an example request."""
        cards = [
            each.card()
            | {
                "fields": case_fields(each),
                "names": known_names(each),
                "example": typical_case(each),
            }
            | {"columns": table_columns(each)}
            for each in service.scorers
        ]
        return json_response({"models": cards})

    @app.post("/v1/read", include_in_schema=False)
    async def read(request: Request, name: str, model: str) -> Response:
        scorer = choose(service.scorers, model)[0]
        return await answer_apart(request, lambda body: uploaded_rows(scorer, name, body))

    if service.worklist:
        _add_worklist(app, service, service.worklist)


def _add_worklist(app: FastAPI, service: Service, worklist: Worklist) -> None:
    last_seen: dict[str, tuple[str, list[str]]] = {}

    @app.get("/v1/worklist")
    async def view_worklist(request: Request) -> Response:
        """Patients to call about, most urgent first; recent calls; and the state of the feed."""
        view = await asyncio.to_thread(worklist.view)
        patients = sorted({each["patient_id"] for each in view["patients"] + view["done"]})
        # The page asks every few seconds: audit each change, and otherwise once an hour.
        seen = view["now"][: len("2000-01-01T00")], patients
        if last_seen.get(who := request.scope["who"]) != seen:
            service.audit(request, "view worklist", patients=patients)
            last_seen[who] = seen
        return json_response(view)

    body = {"requestBody": documented(Callback.model_json_schema())["requestBody"]}

    @app.post("/v1/worklist/callbacks", openapi_extra=body)
    async def record_callback(request: Request) -> Response:
        """Record who was told of some worklist items, and when. 409 if it is recorded already."""

        def work(body: bytes) -> dict[str, Any]:
            try:
                callback = Callback.model_validate_json(body)
            except ValidationError as error:
                first = error.errors()[0]
                place = ".".join(map(str, first["loc"])) or "The body"
                raise InputError(f"{place}: {first['msg']}.") from None
            patient_id = worklist.record(callback, request.scope["who"])
            service.audit(request, "acknowledge", patients=[patient_id], findings=callback.findings)
            return {"closed": callback.findings}

        return await answer_apart(request, work)
