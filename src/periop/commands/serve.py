"""`periop serve`: saved models behind an API, two pages and an HL7 feed."""

import asyncio
import gc
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, closing
from datetime import timedelta
from pathlib import Path
from socket import socket
from types import FrameType
from typing import Any

import uvicorn
from filelock import FileLock, Timeout

from periop.core.errors import InputError, count_of
from periop.core.options import parse_duration, parse_options
from periop.core.progress import note, working
from periop.extract.options import ReadingOptions
from periop.features.function import FunctionFeature
from periop.pipeline.manifest import SYNTHETIC_WARNING
from periop.pipeline.model import Model
from periop.pipeline.storage import load_model
from periop.scores.critical_values import critical_limits
from periop.server import network
from periop.server.access import TOKEN_VARIABLE, Tokens, private_folder
from periop.server.app import make_app
from periop.server.feed import mllp
from periop.server.feed.assessor import Assessor
from periop.server.feed.history import load_history
from periop.server.feed.intake import Intake
from periop.server.feed.receiver import Receiver
from periop.server.feed.worklist import Worklist
from periop.server.form import as_asked, typical_case
from periop.server.scoring import Scorer
from periop.server.service import Service
from periop.server.store import STORE_FILE, Store
from periop.server.uploads import json_frames

_SHORTEST_EXPOSED_TOKEN = 16


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, announce: Callable[[], None]) -> None:
        super().__init__(config)
        self._announce = announce

    async def startup(self, sockets: list[socket] | None = None) -> None:
        """Say so only now, when a signal would stop it cleanly."""
        await super().startup(sockets)
        self._announce()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A stop that was asked for is a success; Uvicorn would raise the signal again."""
        self.should_exit = True


def serve(
    *models: str | Path | Model,
    host: str = "127.0.0.1",
    port: int = 8000,
    folder: str | Path = "periop-server",
    timezone: str | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    mllp_port: int | None = None,
    mllp_host: str | None = None,
    mllp_allow: Sequence[str] = (),
    mllp_tls: bool = False,
    mllp_client_ca: Path | None = None,
    history: Any = None,
    critical_values: Path | None = None,
    quiet_after: str = "30min",
    silent: bool = False,
) -> None:
    """Serve saved models until Ctrl-C or SIGTERM.

    Args:
        models: Run folders, their `model/` folders, or what `load_model` gave.
        host: The address to listen on.
        port: The port of the API and the pages.
        folder: Holds the tokens, the audit trail and the feed's store.
        timezone: Where days begin, and of times without an offset; by default the model's.
        tls_cert: A certificate file, for HTTPS.
        tls_key: Its key.
        mllp_port: The port of a laboratory's HL7 v2 feed. Without it there is no feed.
        mllp_host: The feed's address, if not `host`.
        mllp_allow: The addresses or networks that may send messages.
        mllp_tls: Whether the feed uses the certificate too.
        mllp_client_ca: The authority whose certificates the senders must show.
        history: An extract or a study of earlier results, for the first risks to look back on.
        critical_values: The laboratory's own limits, as a CSV file.
        quiet_after: How long the feed may be silent before the worklist says so.
        silent: Whether to store the feed's risks without showing them, for a trial.

    Example:
        `periop.serve("run", port=8000)` runs until it is stopped. It checks its options first:

        >>> periop.serve("run", history="extract")
        Traceback (most recent call last):
        periop.core.errors.InputError: The options for the HL7 feed need --mllp-port.
    """
    if mllp_port is None and (
        history is not None
        or critical_values
        or mllp_allow
        or mllp_tls
        or mllp_client_ca
        or mllp_host
    ):
        raise InputError("The options for the HL7 feed need --mllp-port.")
    parse_options(ReadingOptions, {"timezone": timezone})
    tls = network.tls_context(tls_cert, tls_key) if tls_cert or tls_key else None
    feed_tls = (
        network.tls_context(tls_cert, tls_key, mllp_client_ca)
        if mllp_tls or mllp_client_ca
        else None
    )
    allowed, pause = network.allowed_networks(mllp_allow), parse_duration(quiet_after)
    given_token = os.environ.get(TOKEN_VARIABLE, "").strip()
    with ExitStack() as held:
        web = held.enter_context(network.bind(host, port, "--host or --port"))
        if not network.is_loopback(web) and 0 < len(given_token) < _SHORTEST_EXPOSED_TOKEN:
            raise InputError(
                f"Beyond this machine, {TOKEN_VARIABLE} needs {_SHORTEST_EXPOSED_TOKEN} characters "
                "or more. Unset it, and a token is made."
            )
        feed = None
        if mllp_port is not None:
            feed = held.enter_context(network.bind(mllp_host or host, mllp_port, "--mllp-port"))
            if not (network.is_loopback(feed) or allowed or mllp_client_ca):
                raise InputError(
                    "MLLP has no token. Beyond this machine it needs --mllp-allow with the "
                    "senders' addresses, or --mllp-client-ca for their certificates."
                )
        scorers = load_scorers(models, timezone)
        home, worklist = private_folder(folder), None
        if feed:
            worklist = open_worklist(held, scorers, home, critical_values, pause, silent)
            if history is not None:
                _add_history(worklist.assessor, history)
        service = Service(scorers, home, Tokens(home, given_token), worklist, silent)
        config = uvicorn.Config(
            make_app(service),
            ssl_context_factory=(lambda *_: tls) if tls else None,
            access_log=False,  # addresses may hold identifiers
            log_level="warning",
            server_header=False,
            ws="none",
            lifespan="off",
            timeout_keep_alive=120,  # longer than clients', or a request can meet the closing
            timeout_graceful_shutdown=10,
        )
        url = f"{'https' if tls else 'http'}://{network.address(web)}"

        async def run() -> None:
            async with AsyncExitStack() as running:
                if worklist and feed:
                    assessor = worklist.assessor
                    running.enter_context(assessor.running())
                    receiver = Receiver(assessor.store, Intake(assessor.options), service.metrics)
                    await running.enter_async_context(
                        mllp.listening(receiver, feed, feed_tls, allowed)
                    )
                    note(f"HL7 v2 over MLLP at {network.address(feed)}; worklist at {url}/worklist")
                exposed = not (tls or network.is_loopback(web))
                await _Server(config, lambda: _announce(service, url, exposed)).serve([web])

        gc.freeze()  # or each full collection walks every library, and stalls a request
        sys.setswitchinterval(0.0005)  # or each acknowledgment waits its turn behind scoring
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            runner.run(run())


def load_scorers(models: Sequence[str | Path | Model], timezone: str | None = None) -> list[Scorer]:
    """Named after their folders, and warmed up so that the first request is as quick as any."""
    if not models:
        raise InputError("Name at least one model to serve.")
    scorers: dict[str, Scorer] = {}
    for given in models:
        model = load_model(given)
        path = (
            Path(given.manifest.name)
            if isinstance(given, Model)
            else Path(given).expanduser().resolve()
        )
        name = path.parent.name if path.name == "model" else path.name
        name = re.sub(r"[^\w.-]+", "-", name) or "model"
        name = f"{name}-{model.version}" if name in scorers else name
        scorers[name] = scorer = Scorer(name, model, timezone)
        _warm_up(scorer)
    return list(scorers.values())


def _warm_up(scorer: Scorer) -> None:
    try:
        with working(f"Warming up {scorer.name}"):
            scorer.score(json_frames(typical_case(scorer)), as_asked(scorer))
    except InputError as error:
        # A user's function may count on rows that every real case has, and the example lacks.
        if not any(isinstance(b, FunctionFeature) for b in scorer.model.manifest.plan.blocks):
            raise
        note(f"{scorer.name} cannot score its made-up example, and will refuse the like. {error}")


def open_worklist(
    held: ExitStack,
    scorers: list[Scorer],
    folder: Path,
    critical_values: Path | None = None,
    quiet_after: timedelta = timedelta(minutes=30),
    silent: bool = False,
) -> Worklist:
    """On the first model that follows results. `held` closes its store."""
    scorer = next((each for each in scorers if each.schedule.follows_results), None)
    try:
        held.enter_context(FileLock(folder / "store.lock", blocking=False))
    except Timeout:
        raise InputError(
            f"Another server is using {folder}. Stop it, or change --folder."
        ) from None
    store = held.enter_context(closing(Store(folder / STORE_FILE)))
    options = (scorer or scorers[0]).message_reading
    limits = critical_limits(critical_values, options)
    if limits.unrecognized:
        note(f"Limits that apply only to results spelled alike: {', '.join(limits.unrecognized)}.")
    assessor = Assessor(store, scorer, options, limits, silent)
    return Worklist(assessor, quiet_after)


def _add_history(assessor: Assessor, history: Any) -> None:
    if assessor.scorer is None:
        raise InputError("--history needs a model with `predict_at: lab_day`.")
    loaded = load_history(assessor.store, assessor.scorer.model, history, assessor.options.timezone)
    note(f"Loaded {count_of(loaded, 'earlier result')}.")


def _announce(service: Service, url: str, exposed: bool) -> None:
    if service.synthetic:
        note(SYNTHETIC_WARNING)
    if service.worklist and not (scorer := service.worklist.assessor.scorer):
        note("No model predicts at lab_day, so the worklist holds critical values alone.")
    elif service.worklist and scorer and not scorer.schedule.several_moments:
        note(f"{scorer.name} was validated on whole days, but the feed scores each new result.")
    if exposed:
        note(
            "Tokens and patient data cross the network unencrypted: add --tls-cert, or a TLS proxy."
        )
    if not service.tokens.names():
        print(f"Token (shown once): {service.tokens.add('admin')}", flush=True)
    print(f"Serving {', '.join(each.name for each in service.scorers)} at {url}", flush=True)
