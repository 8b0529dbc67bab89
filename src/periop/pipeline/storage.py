"""A model on disk: a versioned manifest and plain files, each checked by its hash."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from periop.core.errors import InputError
from periop.core.options import parse_options
from periop.core.plugins import Plugin
from periop.extract.formats.cache import hash_file
from periop.features.registry import FEATURES, supply_functions
from periop.models.fitted import FittedModel
from periop.models.registry import MODELS
from periop.pipeline.manifest import Manifest
from periop.pipeline.migrations import from_format_1
from periop.pipeline.model import Model

FORMAT_VERSION = 2
MANIFEST = "manifest.json"


def save_model(model: Model, folder: Path) -> Model:
    """Write the model, and give it back with its version."""
    model.fitted.save(folder / "fitted")
    document = {
        "format_version": FORMAT_VERSION,
        **model.manifest.model_dump(mode="json"),
        "plugins": [asdict(each) for each in _plugins(model)],
        "files": _file_hashes(folder),
    }
    version = _version(document)
    (folder / MANIFEST).write_text(json.dumps({"version": version, **document}, indent=1))
    return Model(model.manifest, model.fitted, version)


def load_model(
    path: str | Path | Model, *, functions: Sequence[Callable] | Mapping[str, Callable] = ()
) -> Model:
    """Open a saved model once, for many calls. This runs no code from it.

    Args:
        path: A run folder, or its `model/` folder.
        functions: The Python functions that the study listed under `features`, if any.

    Example:
        >>> model = periop.load_model("periop-demo")
        >>> "aki" in model.manifest.outcomes
        True
    """
    if isinstance(path, Model):
        return path
    if not isinstance(path, str | Path):
        raise InputError(f"A model is its folder, such as run.model, not a {type(path).__name__}.")
    given = Path(path).expanduser()
    folder = given / "model" if (given / "model" / MANIFEST).is_file() else given
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{given} is not a model: it has no {MANIFEST}. `periop run` makes one.")
    damaged = f"The model in {folder} is damaged: {{}}. Copy it again from its run."
    try:
        document = json.loads((folder / MANIFEST).read_bytes())
        version, newer = document.pop("version"), document["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(damaged.format(f"{MANIFEST} cannot be read")) from None
    if newer:
        raise InputError(
            f"The model in {folder} has format {document['format_version']}, and this periop opens "
            f"formats up to {FORMAT_VERSION}. Upgrade periop."
        )
    if version != _version(document):
        raise InputError(damaged.format(f"{MANIFEST} was changed"))
    found = _file_hashes(folder)
    for name, digest in document.pop("files").items():
        if found.get(name) != digest:
            raise InputError(damaged.format(f"{name} is missing or was changed"))
    for needed in document.pop("plugins", ()):
        Plugin(**needed).check_installed()
    supply_functions(document["plan"]["blocks"], functions)
    if document.pop("format_version") == 1:
        document = from_format_1(document)
    return Model(parse_options(Manifest, document), FittedModel.load(folder / "fitted"), version)


def _plugins(model: Model) -> list[Plugin]:
    features = (each.name for each in (*model.manifest.plan.blocks, *model.manifest.plan.steps))
    return FEATURES.plugins(features) + MODELS.plugins([model.fitted.kind])


def _file_hashes(folder: Path) -> dict[str, str]:
    files = sorted(path for path in (folder / "fitted").rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): hash_file(path) for path in files}


def _version(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document).encode()).hexdigest()[:12]
