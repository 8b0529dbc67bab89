"""From a YAML file or a Python mapping to a checked study."""

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from periop.core.decoding import decode
from periop.core.errors import InputError, suggestion
from periop.core.options import parse_options
from periop.core.yaml_text import parse_yaml
from periop.features.function import source_of
from periop.study.schema import Study

StudyLike = str | Path | Mapping[str, Any] | Study

RECIPES = Path(__file__).parent / "recipes"
LARGEST_BYTES = 2_000_000


def load_study(given: StudyLike, *, needs_outcomes: bool = True) -> Study:
    """A mapping has the keys of a study file, and its `data` may be pandas or Polars frames."""
    if isinstance(given, Study):
        study = given
    elif isinstance(given, Mapping):
        study = _checked(given, None)
        written = {key: value for key, value in given.items() if key != "data"}
        study._text = yaml.safe_dump(
            to_jsonable_python(written, fallback=_as_text), sort_keys=False
        )
    elif isinstance(given, str | Path):
        study = _read(Path(given).expanduser())
    else:
        raise InputError(
            f"A study is a YAML file or a dictionary, not a {type(given).__name__}. Give data as "
            "{'data': frame, 'outcomes': ...}."
        )
    if study.data is None:
        raise InputError("The study needs `data`: a folder, a file or a database.")
    if needs_outcomes and not study.outcomes:
        raise InputError("The study needs `outcomes`, such as: outcomes: {icu: {column: icu}}")
    return study


def _as_text(given: Any) -> str:
    """A function or an estimator for the report, without its address in memory."""
    return source_of(given) if inspect.isfunction(given) else re.sub(r" at 0x\w+", "", str(given))


def study_for_data(given: Any) -> Study:
    """New data for a saved model, given as a study or as the data itself."""
    return load_study(given if _is_study(given) else {"data": given}, needs_outcomes=False)


def _is_study(given: Any) -> bool:
    if isinstance(given, str | Path):
        return Path(given).suffix.lower() in (".yaml", ".yml")
    return isinstance(given, Study) or (isinstance(given, Mapping) and "data" in given)


def _read(path: Path) -> Study:
    if not path.is_file():
        raise InputError(f"There is no study file {path}. `periop init DATA` drafts one.")
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is over 2 MB, so it is not a study. `periop init` drafts one.")
    try:
        text = decode(path.read_bytes())
        study = _checked(parse_yaml(text), path.resolve().parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    study._path, study._text = path.resolve(), text
    return study


def _checked(keys: Any, folder: Path | None) -> Study:
    if not isinstance(keys, Mapping):
        raise InputError("a study is YAML with the keys `data` and `outcomes`.")
    # A key with nothing after it, as when all its items are commented out, takes its default.
    given = {
        key: value
        for key, value in keys.items()
        if value is not None or key not in Study.model_fields
    }
    return parse_options(Study, _recipe(given.get("recipe")) | given, folder)


def _recipe(name: Any) -> dict[str, Any]:
    if name is None:
        return {}
    files = {path.stem: path for path in RECIPES.glob("*.yaml")}
    if str(name) not in files:
        raise InputError(f"recipe: there is no '{name}'. {suggestion(str(name), files)}")
    return parse_yaml(files[name].read_text(encoding="utf-8"))
