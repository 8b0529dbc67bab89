"""FHIR R4: a Bundle of records in, a Bundle of RiskAssessments out."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Any
from uuid import uuid4

import polars as pl
from fastapi import FastAPI, Request, Response

from periop import __version__
from periop.core.errors import InputError
from periop.extract.fhir.resources import fhir_tables
from periop.pipeline.derived import NotGiven
from periop.server import wording
from periop.server.rest import documented
from periop.server.scoring import Answer, Scorer, Stated
from periop.server.service import Service, answer_apart, json_response, stated_in
from periop.server.uploads import parse_json

FHIR_JSON = "application/fhir+json"

Frames = dict[str, pl.DataFrame]

_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_ISSUES = {
    401: "login", 403: "forbidden", 404: "not-found", 405: "not-supported", 413: "too-long",
    422: "invalid", 500: "exception",
}  # fmt: skip
_SYNTHETIC_LABEL = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}


def operation_outcome(status: int, message: str) -> Response:
    return json_response(_outcome("error", _ISSUES[status], [message]), status, FHIR_JSON)


def _outcome(severity: str, code: str, messages: list[str]) -> dict[str, Any]:
    issues = [{"severity": severity, "code": code, "diagnostics": text} for text in messages]
    return {"resourceType": "OperationOutcome", "issue": issues}


def score_resources(
    scorer: Scorer,
    documents: list[Any],
    narrow: Callable[[Frames], Frames] = dict,
    stated: Stated | None = None,
) -> list[Answer]:
    """Each Procedure's risks or, from a model that follows results, each patient's latest."""
    schedule, columns = scorer.schedule, scorer.model.readable_columns
    frames = narrow(fhir_tables(documents, columns, planned=schedule.before_start))
    del frames["encounters"]
    if frames["cases" if schedule.per_case else "labs"].is_empty():
        return []
    if schedule.per_case:  # a Patient who lacks these has them unknown, not absent
        frames["cases"] = frames["cases"].with_columns(age=None, sex=None)

    def wanted(rows: pl.DataFrame) -> pl.DataFrame:
        at = pl.col("predicted_at")
        return rows if schedule.per_case else rows.filter(at == at.max().over("patient_id"))

    try:
        return scorer.score(frames, stated, from_messages=True, choose=wanted)
    except NotGiven as error:
        raise NotGiven(
            f"{error} In FHIR, that is an Observation with this name as its code's text."
        ) from None


def _reference(kind: str, identifier: str, urls: dict[tuple[str, str], str]) -> dict[str, Any]:
    if url := urls.get((kind, identifier)):
        return {"reference": url}
    if _ID.fullmatch(identifier):
        return {"reference": f"{kind}/{identifier}"}
    return {"type": kind, "identifier": {"value": identifier}}


def _assessment(scorer: Scorer, answer: Answer, urls: dict[tuple[str, str], str]) -> dict[str, Any]:
    # R4 takes this element as a percentage.
    prediction = {
        "outcome": {"text": answer["outcome"]},
        "probabilityDecimal": 100 * answer["risk"],
    }
    if answer["average_risk"]:
        prediction["relativeRisk"] = answer["risk"] / answer["average_risk"]
    prediction["rationale"] = " ".join(
        [wording.comparison(answer), "; ".join(wording.factors(answer))]
    ).strip()
    moment = answer["predicted_at"]
    definition = scorer.model.manifest.outcomes[answer["outcome"]].definition
    resource = {
        "resourceType": "RiskAssessment",
        "id": str(uuid4()),
        "meta": answer["synthetic_model"] and {"security": [_SYNTHETIC_LABEL]},
        "status": "final",
        "method": {"text": f"periop model {scorer.name}, version {answer['model_version']}"},
        "subject": _reference("Patient", answer["patient_id"], urls),
        "occurrenceDateTime": moment and (moment if moment.tzinfo else moment.date()),
        "basis": scorer.schedule.per_case and [_reference("Procedure", answer["case_id"], urls)],
        "prediction": [prediction],
        "note": [{"text": text} for text in [*wording.cautions(answer), f"Outcome: {definition}"]],
    }
    return {name: element for name, element in resource.items() if element}


def _nameless(bundle: dict[str, Any]) -> dict[tuple[str, str], str]:
    """The urn:uuid addresses of entries that no server has given an id yet."""
    entries = bundle.get("entry")
    return {
        (str(resource.get("resourceType")), url.removeprefix("urn:uuid:")): url
        for entry in (entries if isinstance(entries, list) else [])
        if isinstance(entry, dict) and isinstance(resource := entry.get("resource"), dict)
        if (url := str(entry.get("fullUrl"))).startswith("urn:uuid:")
    }


def add_routes(app: FastAPI, service: Service) -> None:
    scorers = {scorer.name: scorer for scorer in service.scorers}
    schema = {"type": "object", "required": ["resourceType"], "description": "A FHIR R4 Bundle"}

    @app.post("/fhir/RiskAssessment/$predict", openapi_extra=documented(schema, FHIR_JSON))
    async def assess_bundle(request: Request) -> Response:
        """A RiskAssessment for each Procedure and outcome. Probabilities are percentages."""

        def work(body: bytes) -> dict[str, Any]:
            bundle = parse_json(body)
            if not isinstance(bundle, dict) or bundle.get("resourceType") != "Bundle":
                raise InputError("resourceType: the body must be a Bundle.")
            answers, skipped = service.score(
                request,
                lambda each: score_resources(
                    each, [bundle], stated=stated_in(request, service.scorers)
                ),
                request.query_params.get("model"),
            )
            if not answers:
                raise InputError(
                    " ".join(skipped.values())
                    or "Bundle.entry has nothing to score: a model needs a Procedure that took "
                    "place, or, if it follows results, a laboratory Observation with a value."
                )
            urls = _nameless(bundle)
            resources = [_assessment(scorers[each["model"]], each, urls) for each in answers]
            if skipped:
                reasons = [f"Model '{name}': {reason}" for name, reason in skipped.items()]
                resources.append(_outcome("warning", "incomplete", reasons) | {"id": str(uuid4())})
            return {
                "resourceType": "Bundle",
                "type": "collection",
                "timestamp": datetime.now(UTC),
                "entry": [{"fullUrl": f"urn:uuid:{r['id']}", "resource": r} for r in resources],
            }

        return await answer_apart(request, work, FHIR_JSON)

    @app.get("/fhir/metadata")
    async def capabilities() -> Response:
        """The FHIR CapabilityStatement."""
        statement = {
            "resourceType": "CapabilityStatement",
            "status": "active",
            "date": date.today(),
            "kind": "instance",
            "software": {"name": "periop", "version": __version__},
            "implementation": {"description": "Surgical risk models. It keeps no resources."},
            "fhirVersion": "4.0.1",
            "format": ["json"],
            "rest": [
                {"mode": "server", "documentation": "POST a Bundle to RiskAssessment/$predict."}
            ],
        }
        return json_response(statement, kind=FHIR_JSON)
