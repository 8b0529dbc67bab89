"""A finished run, as Python and a notebook see it."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from periop.core.errors import InputError, suggestion
from periop.report.blocks import NOT_A_DEVICE
from periop.report.html import render
from periop.report.stored_tables import read_table
from periop.report.terminal import text_table
from periop.report.wording import estimate, file_stem, metric_name, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1  # of run.json and the figures' JSON files
_SHOWN = ("auroc", "auprc", "calibration_slope", "oe_ratio")
_PREVIEWED = ("_roc", "_calibration", "_decision_curve")
_NAMES = ["outcome", "model", "other", "variable", "level", "note"]  # text, whatever they hold


@dataclass(frozen=True, repr=False)
class Run:
    """What `run`, `validate`, `demo` and `load_run` return. A notebook shows it as a summary.

    Attributes:
        folder: The run folder.
        metrics: A row for each outcome, model and metric, with its 95% interval.
        synthetic: Whether the data was simulated.
        warnings: What went less than well while the models were fitted or scored.

    Example:
        >>> run = periop.load_run("periop-demo")
        >>> run.metrics.columns[:6]
        ['outcome', 'model', 'metric', 'value', 'low', 'high']
    """

    folder: Path
    metrics: pl.DataFrame
    synthetic: bool
    warnings: list[str]

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def predictions(self) -> pl.DataFrame:
        """The risk of each held-out patient, from `private/`."""
        if not (path := self.folder / "private" / "predictions.parquet").exists():
            raise InputError(f"{path} is not there. A run that was shared has no private/ folder.")
        return pl.read_parquet(path, glob=False)

    @property
    def figures(self) -> dict[str, str]:
        """The title of each name that `figure` takes."""
        return {name: each["title"] for name, each in self._about["figures"].items()}

    @property
    def tables(self) -> dict[str, str]:
        """The title of each name that `table` takes."""
        return {name: each["title"] for name, each in self._about["tables"].items()}

    def figure(self, name: str) -> "Figure":
        """One of the report's figures as a new Matplotlib figure, to change and to save.

        Args:
            name: One of `figures`, or its end if no other ends so: `roc` for `aki_roc`.

        Example:
            >>> figure = periop.load_run("periop-demo").figure("aki_roc")
            >>> axes = figure.axes[0]
            >>> axes.get_ylabel()
            'Sensitivity'
            >>> title = axes.set_title("Acute kidney injury")
            >>> figure.savefig("figure_1.pdf")
        """
        from periop.report.figure_files import open_figure

        path = self.folder / "figures" / _chosen(name, self.figures, "figure")
        try:
            if figure := open_figure(path):
                return figure
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"The data of {path} is damaged. Copy the run again.") from error
        reason = (
            "It has a dot for each patient, so its data is kept in private/, which is not here"
            if "format" in self._about
            else "An earlier release wrote this run, and kept no data for figures. Run it again"
        )
        raise InputError(f"{path.name} cannot be edited. {reason}. Its picture is {path}.svg.")

    def table(self, name: str) -> pl.DataFrame:
        """One of the report's tables, with numbers as numbers. A hidden count is null.

        Args:
            name: One of `tables`, or its end if no other ends so: `table_1` for `aki_table_1`.

        Example:
            >>> table = periop.load_run("periop-demo").table("aki_performance")
            >>> 0.7 < table.filter(model="default", metric="auroc")["value"].item() < 0.9
            True
        """
        return _table(self.folder, self._about, _chosen(name, self.tables, "table"))

    def moved_to(self, folder: str | Path) -> Self:
        return replace(self, folder=Path(folder).expanduser().resolve())

    @cached_property
    def _about(self) -> dict[str, Any]:
        return _read_about(self.folder)

    def _headline(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows of the main results."""
        shown, rows = self.metrics.filter(pl.col("metric").is_in(_SHOWN)), []
        for names, part in shown.group_by("outcome", "model", maintain_order=True):
            found = {row["metric"]: row for row in part.iter_rows(named=True)}
            rows.append([*map(str, names), *(estimate(found.get(m), gap=" ") for m in _SHOWN)])
        return ["Outcome", "Model", *map(metric_name, _SHOWN)], rows

    def __repr__(self) -> str:
        kind = "SYNTHETIC data: held-out" if self.synthetic else "Held-out"
        lines = [f"{kind} results (95% intervals)", text_table(*self._headline(), 170)]
        lines += [f"Note: {printable(warning)}" for warning in self.warnings]
        saved = [f"Model: {self.model}"] if self.model.exists() else []
        return "\n".join([*lines, *saved, f"Report: {self.report}"])

    def _repr_html_(self) -> str:
        firsts = (next((n for n in self.figures if n.endswith(end)), "") for end in _PREVIEWED)
        previews = {
            name: base64.b64encode(path.read_bytes()).decode()
            for name in firsts
            if (path := self.folder / "figures" / f"{file_stem(name)}.svg").exists()
        }
        return render(
            "run.html",
            run=self,
            about=self._about,
            headline=self._headline(),
            previews=previews,
            notice=NOT_A_DEVICE,
        )


def load_run(path: str | Path) -> Run:
    """Open the folder that `run`, `validate` or `demo` wrote. This runs no code from it.

    Args:
        path: The run folder. One that was shared without `private/` opens too.

    Returns:
        The run, with its `metrics`, `figure(name)` and `table(name)`.

    Example:
        >>> run = periop.load_run("periop-demo")  # written by periop.demo()
        >>> run.figures["aki_roc"]
        'ROC curves: aki'
        >>> run.table("splits").columns
        ['Split', 'Training cases', 'Test cases', 'Dropped']
    """
    folder = Path(path).expanduser().resolve()
    if not (metrics := folder / "metrics.csv").is_file():
        raise InputError(
            f"{folder} is not a run: it has no metrics.csv. Name the folder that `periop run` or "
            "`periop validate` wrote."
        )
    about = _read_about(folder)
    frame = _table(folder, about, "metrics")
    if lacking := {"outcome", "model", "metric", "value"} - set(frame.columns):
        raise InputError(f"{metrics} is not periop's: it has no {', '.join(sorted(lacking))}.")
    synthetic = "synthetic_data" in pl.read_csv(metrics, n_rows=0, glob=False).columns
    return Run(folder, frame, synthetic, about["warnings"])


def _read_about(folder: Path) -> dict[str, Any]:
    """run.json; or for a run of release 0.1, which has none, what the names of its files say."""
    if not (path := folder / "run.json").exists():
        figures, tables = (sorted(folder.glob(each)) for each in ("figures/*.svg", "tables/*.csv"))
        names = [*(each.stem for each in tables), "metrics"]
        return {
            "title": folder.name,
            "subtitle": "An earlier release wrote this run. Its cautions are in the report.",
            "warnings": [],
            "concerns": {},
            "figures": {each.stem: {"title": ""} for each in figures},
            "tables": {name: {"title": "", "text": []} for name in names},
        }
    try:
        about = json.loads(path.read_text(encoding="utf-8"))
        is_newer = about["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Copy the run again.") from None
    if is_newer:
        raise InputError(f"A newer periop wrote {folder}. Upgrade periop to open it.")
    return about


def _table(folder: Path, about: dict[str, Any], name: str) -> pl.DataFrame:
    path = folder / ("metrics.csv" if name == "metrics" else f"tables/{name}.csv")
    try:
        return read_table(path, [*_NAMES, *about["tables"][name]["text"]])
    except (OSError, pl.exceptions.PolarsError):
        raise InputError(f"{path} is missing or damaged. Copy the run again.") from None


def _chosen(name: str, known: Mapping[str, str], kind: str) -> str:
    stem = file_stem(str(name))
    found = [stem] if stem in known else [each for each in known if each.endswith(f"_{stem}")]
    if len(found) == 1:
        return file_stem(found[0])
    if found:
        raise InputError(f"Several {kind}s end in '{name}'. Choose from: {', '.join(found)}.")
    raise InputError(
        f"This run has no {kind} '{name}'. {suggestion(stem, known)} `run.{kind}s` lists them all."
    )
