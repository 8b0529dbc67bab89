"""What the routes share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from periop.core.errors import InputError, suggestion
from periop.extract.columns import find_column
from periop.pipeline.derived import NotGiven
from periop.server.access import Tokens
from periop.server.feed.worklist import Worklist
from periop.server.observation import Metrics, audit
from periop.server.scoring import Answer, Scorer, Stated, choose

LARGEST_BODY = 16 << 20


@dataclass(frozen=True)
class Service:
    scorers: list[Scorer]
    folder: Path
    tokens: Tokens
    worklist: Worklist | None = None
    silent: bool = False
    metrics: Metrics = field(default_factory=Metrics)

    @property
    def synthetic(self) -> bool:
        return any(scorer.model.manifest.synthetic for scorer in self.scorers)

    def audit(self, request: Request, action: str, **details: Any) -> None:
        address = request.client and request.client.host
        audit(self.folder, request.scope.get("who"), action, address=address, **details)

    def score(
        self, request: Request, job: Callable[[Scorer], list[Answer]], name: str | None
    ) -> tuple[list[Answer], dict[str, str]]:
        """From the named model, else from each that was given enough; and why others were not."""
        answers, skipped = [], {}
        scorers = choose(self.scorers, name)
        for scorer in scorers:
            try:
                answers += job(scorer)
            except NotGiven as error:
                skipped[scorer.name] = str(error)
        if len(skipped) == len(scorers):
            reasons = [f"Model '{model}': {reason}" for model, reason in skipped.items()]
            raise NotGiven(" ".join(reasons if len(reasons) > 1 else skipped.values()))
        self.audit(
            request,
            "score",
            route=request.scope["path"],
            patients=sorted({answer["patient_id"] for answer in answers}),
            models=sorted({answer["model_version"] for answer in answers}),
        )
        for each in answers:
            self.metrics.predictions.labels(each["model"], each["outcome"], each["flagged"]).inc()
        return answers, skipped


def stated_in(request: Request, scorers: list[Scorer]) -> Stated:
    """`?raw=weight`, `?ready_made=weight` and the page's `?uploaded=`, repeated or with commas."""
    manifests = [scorer.model.manifest for scorer in scorers]
    derived = {name for each in manifests for name in (*each.derive.columns, *each.rewritten)}
    raw = {name for each in manifests for name in each.derive.raw}
    stated = {}
    for key, known in {"raw": raw, "ready_made": derived, "uploaded": derived}.items():
        names = ",".join(request.query_params.getlist(key)).split(",")
        stated[key] = [name.strip() for name in names if name.strip()]
        for name in stated[key]:
            if not find_column(name, known):
                hint = suggestion(name[:60], sorted(known)) if known else ""
                raise InputError(f"{key}: no served model takes '{name[:60]}' that way. {hint}")
    if both := [name for name in stated["raw"] if find_column(name, stated["ready_made"])]:
        raise InputError(f"'{both[0]}' is given as both raw and ready_made. Say only one.")
    return stated


def json_response(document: Any, status: int = 200, kind: str = "application/json") -> Response:
    return Response(to_json(document, inf_nan_mode="null"), status, media_type=kind)


async def answer_apart(
    request: Request, work: Callable[[bytes], Any], kind: str = "application/json"
) -> Response:
    """Work on the body in a thread, so that other requests and the feed go on."""
    body = await request.body()
    return await asyncio.to_thread(lambda: json_response(work(body), kind=kind))
