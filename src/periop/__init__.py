"""Validated, explained and deployable risk models for surgery."""

import os
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

__version__ = "0.1.0"

# Numba keeps kernels beside the source or in the home folder, and fails where it can write neither.
_home = os.path.expanduser("~")  # noqa: PTH111 - Path.home() raises for an account without one
if not (os.access(Path(__file__).parent, os.W_OK) or os.access(_home, os.W_OK)):
    _kernels = TemporaryDirectory(prefix="periop-kernels-")
    os.environ.setdefault("NUMBA_CACHE_DIR", _kernels.name)

_COMMANDS = (
    "check", "demo", "fetch", "init", "monitor", "predict", "run", "serve", "simulate", "table",
    "token", "validate",
)  # fmt: skip
_HOMES = {name: f"periop.commands.{name}" for name in _COMMANDS} | {
    "InputError": "periop.core.errors",
    "load_model": "periop.pipeline.storage",
    "load_run": "periop.report.run",
    "soft_dtw_matrix": "periop.features.soft_dtw",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `periop --help` loads no numerical library.
    if name not in _HOMES:
        raise AttributeError(f"module 'periop' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
