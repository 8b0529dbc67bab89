"""The command line: a thin shell over the Python functions of the same names."""

import atexit
import gc
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated, Any

import typer

import periop
from periop.core.errors import InputError, count_of

app = typer.Typer(
    help="Validated, explained and deployable risk models for surgery.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,  # Rich doubles the time that --help takes
    pretty_exceptions_enable=False,  # they print local variables, which hold patient data
    context_settings={"help_option_names": ["-h", "--help"]},
)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's YAML file.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A run folder or its model/.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
OutputTable = Annotated[Path, typer.Option("--output", "-o", help="A .csv or .parquet file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier output.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
]
ServerFolder = Annotated[Path, typer.Option(help="For the tokens, the audit trail and the store.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"periop {periop.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(output: OutputFolder = Path("periop-demo"), overwrite: Overwrite = False) -> None:
    """Simulate a hospital and run a study on it."""
    print(periop.demo(output, overwrite=overwrite))


@app.command()
def init(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A file or a folder.")],
    outcome: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A yes/no column to predict.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The study to write.")] = Path(
        "study.yaml"
    ),
    date_order: Annotated[str | None, typer.Option(help="day_first or month_first.")] = None,
    decimal: Annotated[str | None, typer.Option(help="point or comma.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Paris.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as gbk or windows-1251.")] = None,
    offsets: Annotated[
        str | None, typer.Option(help="Times are numbers of: s, min, h or d; or 'min from start'.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draft a commented study from the data."""
    reading = {"date_order": date_order, "decimal": decimal, "timezone": timezone}
    reading |= {"encoding": encoding, "offsets": offsets}
    path = periop.init(data, outcome, output, overwrite=overwrite, **reading)
    print(f"Wrote {path}. Read it through, then run `periop check` or `periop run` on it.")


@app.command()
def check(
    study: StudyFile,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Also write this private .html page of the data."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """List every problem with its fix; report event counts and sample size."""
    result = periop.check(study, output, overwrite=overwrite)
    print(result)
    result.raise_problems()


@app.command()
def table(
    study: StudyFile,
    output: OutputTable,
    meds_labels: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each outcome as MEDS labels.")
    ] = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """Write the analysis table: outcomes and features."""
    from periop.commands.table import stream_table

    rows, columns = stream_table(
        study, output, meds_labels=meds_labels, overwrite=overwrite, scheduler=scheduler
    )
    print(f"Wrote {count_of(rows, 'row')} and {columns:,} columns to {output}")


@app.command()
def run(
    study: StudyFile,
    output: OutputFolder,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """Fit and validate models; write the report and the model."""
    print(periop.run(study, output, overwrite=overwrite, scheduler=scheduler))


@app.command()
def predict(
    model: ModelFolder,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A file, a folder or a study.")],
    output: OutputTable,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each risk's range and main factors.")
    ] = False,
    anyway: Annotated[
        bool, typer.Option("--anyway", help="Score even if a whole column is unlike training.")
    ] = False,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """Write the risks of new cases."""
    risks = periop.predict(
        model,
        data,
        output,
        explain=explain,
        anyway=anyway,
        overwrite=overwrite,
        scheduler=scheduler,
    )
    print(f"Wrote {count_of(risks.height, 'risk')} to {output}")


@app.command()
def validate(
    model: ModelFolder,
    study: StudyFile,
    output: OutputFolder,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Also save a model updated to this data.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Test a frozen model on another hospital or period."""
    print(periop.validate(model, study, output, recalibrate=recalibrate, overwrite=overwrite))


def _file(purpose: str) -> Any:
    return typer.Option(metavar="FILE", help=purpose)


@app.command()
def serve(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="Run folders.")],
    host: Annotated[str, typer.Option(help="0.0.0.0 opens it to the network.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="For HTTP.")] = 8000,
    folder: ServerFolder = Path("periop-server"),
    timezone: Annotated[str | None, typer.Option(help="Of times without an offset.")] = None,
    tls_cert: Annotated[Path | None, _file("Serve HTTPS with this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, _file("The certificate's key.")] = None,
    mllp_port: Annotated[int | None, typer.Option(metavar="N", help="Take HL7 v2 here.")] = None,
    mllp_host: Annotated[str | None, typer.Option(help="By default, --host.")] = None,
    mllp_allow: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="A sender, or a network of them.")
    ] = None,
    mllp_tls: Annotated[bool, typer.Option("--mllp-tls", help="Use TLS for the feed.")] = False,
    mllp_client_ca: Annotated[Path | None, _file("Require this authority's certificates.")] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Earlier results: a folder or a study.")
    ] = None,
    critical_values: Annotated[Path | None, _file("The laboratory's own limits.")] = None,
    quiet_after: Annotated[
        str, typer.Option(metavar="TIME", help="Warn after this long without a result.")
    ] = "30min",
    silent: Annotated[
        bool, typer.Option("--silent", help="Record risks, but alert on critical values alone.")
    ] = False,
) -> None:
    """Serve models: API, web pages, FHIR, CDS Hooks and HL7 v2."""
    periop.serve(
        *models, host=host, port=port, folder=folder, timezone=timezone,
        tls_cert=tls_cert, tls_key=tls_key, mllp_port=mllp_port, mllp_host=mllp_host,
        mllp_allow=mllp_allow or (), mllp_tls=mllp_tls, mllp_client_ca=mllp_client_ca,
        history=history, critical_values=critical_values, quiet_after=quiet_after, silent=silent,
    )  # fmt: skip


@app.command()
def token(
    name: Annotated[str, typer.Argument(help="Who holds it, as the audit trail will say.")],
    folder: ServerFolder = Path("periop-server"),
    revoke: Annotated[bool, typer.Option("--revoke", help="Remove the name's token.")] = False,
) -> None:
    """Make or revoke a named token for the server."""
    print(periop.token(name, folder=folder, revoke=revoke) or f"Revoked the token of {name}.")


@app.command()
def monitor(
    model: ModelFolder,
    study: Annotated[
        Path, typer.Argument(metavar="STUDY", help="A study, an extract or a server's store.")
    ],
    output: OutputFolder,
    overwrite: Overwrite = False,
) -> None:
    """Look for drift and decline over time; exit 1 when action is due."""
    result = periop.monitor(model, study, output, overwrite=overwrite)
    print(result)
    raise typer.Exit(int(result.action_due))


@app.command()
def simulate(
    cases: Annotated[int, typer.Option(metavar="N", help="How many cases.")],
    output: OutputFolder,
    seed: int = 0,
    population: Annotated[
        str, typer.Option(help="hospital, adults, gynecology, children or laboratory.")
    ] = "hospital",
    drift_from: Annotated[str | None, typer.Option(metavar="DATE", help="Plant a drift.")] = None,
    unit_change_from: Annotated[
        str | None, typer.Option(metavar="DATE", help="Plant a change of units.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a synthetic extract with known true risks."""
    planted = {"drift_from": drift_from, "unit_change_from": unit_change_from}
    folder = periop.simulate(
        cases, output, seed=seed, population=population, overwrite=overwrite, **planted
    )
    print(f"Wrote a SYNTHETIC extract to {folder}")


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="vitaldb, physionet2012 or mimic-iv-demo.")],
    output: OutputFolder,
    recordings: Annotated[int, typer.Option(metavar="N", help="Also N VitalDB recordings.")] = 0,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="A server with the publisher's folders.")
    ] = None,
) -> None:
    """Download an open data set from its publisher."""
    elsewhere = {"mirror": mirror} if mirror else {}
    print(f"Fetched {name} to {periop.fetch(name, output, recordings=recordings, **elsewhere)}")


def _interrupt(signal_number: int, frame: object) -> None:
    raise _Stopped(signal_number)


class _Stopped(BaseException):
    """Ctrl-C or a termination request; unwinding removes unfinished output."""


def _repeat_lost_stop(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what a finalizer or a library's callback raises, and the job would go on."""
    if isinstance(lost.exc_value, _Stopped):
        again = threading.Timer(0.02, os.kill, [os.getpid(), lost.exc_value.args[0]])
        again.daemon = True
        again.start()
    else:
        sys.__unraisablehook__(lost)


def _exit_stopped(stop: _Stopped) -> None:
    print("Stopped.", file=sys.stderr, flush=True)
    os._exit(128 + stop.args[0])  # without waiting for fits in other threads


def main() -> None:
    sys.unraisablehook = _repeat_lost_stop
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    # Walking the libraries' objects, while they load and again at exit, costs a second a run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except _Stopped as stop:
        _exit_stopped(stop)
    except Exception as error:
        cause = error.__cause__
        while cause and not isinstance(cause, _Stopped):  # compiled code wraps it in SystemError
            cause = cause.__cause__
        if isinstance(cause, _Stopped):
            _exit_stopped(cause)
        sys.excepthook(*sys.exc_info())
        sys.exit(70)  # a fault of ours; Python's own 1 would read as the monitor's "action is due"
