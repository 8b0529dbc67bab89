"""CDS Hooks: a `patient-view` service for each model. It reads the prefetch and calls no one."""

import re
from functools import partial
from typing import Any
from uuid import uuid4

import polars as pl
from fastapi import FastAPI, HTTPException, Request, Response

from periop.core.errors import InputError
from periop.pipeline.derived import NotGiven
from periop.pipeline.manifest import SYNTHETIC_WARNING
from periop.report.wording import percent
from periop.server import wording
from periop.server.fhir import Frames, score_resources
from periop.server.rest import documented
from periop.server.scoring import Answer, Scorer
from periop.server.service import Service, answer_apart, json_response
from periop.server.uploads import parse_json

_SURGICAL = "387713003"  # SNOMED CT's surgical procedure
_RESOURCES = {
    "cases": ("Procedure", "Encounter", "Observation"),
    "labs": ("Observation",),
    "diagnoses": ("Condition",),
    "drugs": ("MedicationAdministration",),
    "procedures": ("Procedure",),
    "events": ("Procedure",),
}
_LONGEST_SUMMARY = 139
_PAGED = "The record came in pages and only the first was read, so this risk may be wrong"


def _templates(scorer: Scorer) -> dict[str, str]:
    needed = {kind for table in scorer.tables for kind in _RESOURCES.get(table, ())}
    kinds = sorted(needed | {"Encounter"} if scorer.lab_places else needed)
    searches = {kind: f"{kind}?patient={{{{context.patientId}}}}" for kind in kinds}
    return {"Patient": "Patient/{{context.patientId}}"} | searches


def _prefetched(scorer: Scorer, call: dict[str, Any]) -> list[dict[str, Any]]:
    """A key that is null means `none on record`; one that is absent means `not fetched`."""
    prefetch = call.get("prefetch") or {}
    if not isinstance(prefetch, dict) or set(map(type, prefetch.values())) - {dict, type(None)}:
        raise InputError("prefetch must be an object of FHIR resources.")
    fetched = {
        key: value
        for key, value in prefetch.items()
        if not value or value.get("resourceType") != "OperationOutcome"
    }
    if absent := [key for key in _templates(scorer) if key not in fetched]:
        raise HTTPException(
            412, f"prefetch lacks {', '.join(absent)}. This service never queries a FHIR server."
        )
    return [value for value in fetched.values() if value]


def _in_view(scorer: Scorer, patient_id: str, frames: Frames) -> Frames:
    """That patient's records, and their latest operation among all that is called a Procedure."""
    frames = {
        name: frame.filter(patient_id=patient_id) if "patient_id" in frame.columns else frame
        for name, frame in frames.items()
    }
    if frames["patients"].is_empty():
        raise InputError("prefetch has no Patient whose id is context.patientId.")
    summary = scorer.model.manifest.profile.get("procedure")
    trained_on = pl.col("procedure").is_in((summary and summary.levels) or [])
    surgical = pl.col("category").fill_null(_SURGICAL) == _SURGICAL
    began = pl.col("start").str.to_datetime("%+", strict=False, time_zone="UTC")
    cases = frames["cases"].filter(surgical | trained_on).drop_nulls("start")
    cases = cases.sort(pl.col("start").str.head(10), began).tail(1)
    own = pl.col("case_id").is_in(cases["case_id"].implode())
    return {n: f.filter(own) if "case_id" in f.columns else f for n, f in frames.items()}


def _text(words: str) -> str:
    """Markdown that shows as written."""
    return re.sub(r"([\\`*_\[\]<>#|~!&])", r"\\\1", " ".join(words.split()))


def _card(scorer: Scorer, summary: str, paragraphs: list[str], indicator: str) -> dict[str, Any]:
    mark = "SYNTHETIC MODEL. " if scorer.model.manifest.synthetic else ""
    return {
        "uuid": str(uuid4()),
        "summary": (mark + summary)[:_LONGEST_SUMMARY],
        "detail": "\n\n".join(filter(None, paragraphs)),
        "indicator": indicator,
        "source": {"label": f"periop model {scorer.name}, version {scorer.model.version}"},
    }


def _risk_card(scorer: Scorer, answer: Answer, paged: bool) -> dict[str, Any]:
    moment = answer["predicted_at"]
    when = f" as of {moment:%Y-%m-%d %H:%M %Z}".rstrip() if moment else ""
    outcome = scorer.model.manifest.outcome_in_words(answer["outcome"])
    summary = (
        f"Risk of {outcome}: {percent(answer['risk'])} "
        f"(average {percent(answer['average_risk'])}){when}"
    )
    paragraphs = [
        _text(wording.comparison(answer)),
        "\n".join(f"- {_text(factor)}" for factor in wording.factors(answer)),
        *(f"**{_text(caution)}**" for caution in wording.cautions(answer) + [_PAGED] * paged),
        _text(scorer.model.manifest.outcomes[answer["outcome"]].definition),
    ]
    return _card(scorer, summary, paragraphs, "warning" if answer["flagged"] else "info")


def _is_paged(resource: dict[str, Any]) -> bool:
    links = resource.get("link")
    return isinstance(links, list) and any(
        isinstance(link, dict) and link.get("relation") == "next" for link in links
    )


def add_routes(app: FastAPI, service: Service) -> None:
    scorers = {scorer.name: scorer for scorer in service.scorers}

    @app.get("/cds-services")
    async def discover() -> Response:
        """CDS Hooks discovery."""
        services = [
            {
                "id": name,
                "hook": "patient-view",
                "title": f"periop: {name}",
                "description": f"Risk of {', '.join(scorer.model.manifest.outcomes)}."
                + f" {SYNTHETIC_WARNING}" * scorer.model.manifest.synthetic,
                "prefetch": _templates(scorer),
            }
            for name, scorer in scorers.items()
        ]
        return json_response({"services": services})

    schema = {"type": "object", "required": ["hook", "hookInstance", "context", "prefetch"]}

    @app.post(
        "/cds-services/{name}", openapi_extra={"requestBody": documented(schema)["requestBody"]}
    )
    async def view_patient(request: Request, name: str) -> Response:
        """A card for each outcome of the patient's latest operation or lab results."""
        if not (scorer := scorers.get(name)):
            raise HTTPException(404, "There is no such service. See /cds-services.")

        def work(body: bytes) -> dict[str, Any]:
            call = parse_json(body)
            if not isinstance(call, dict) or call.get("hook") != "patient-view":
                raise InputError("hook: this service answers patient-view.")
            context = call.get("context")
            if not isinstance(context, dict) or not isinstance(context.get("patientId"), str):
                raise InputError("context.patientId must be the patient's id.")
            resources = _prefetched(scorer, call)
            narrow = partial(_in_view, scorer, context["patientId"].removeprefix("Patient/"))
            try:
                job = partial(score_resources, documents=resources, narrow=narrow)
                answers = service.score(request, job, name)[0]
                paged = any(map(_is_paged, resources))
                cards = [_risk_card(scorer, answer, paged) for answer in answers]
            except NotGiven as error:
                cards = [
                    _card(scorer, "No risk: the record lacks an input", [_text(str(error))], "info")
                ]
            return {"cards": [] if service.silent else cards}

        return await answer_apart(request, work)
