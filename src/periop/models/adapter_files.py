"""A fitted scikit-learn estimator on disk: by skops, and only from a fixed list of types."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.core.errors import InputError

# The estimators that are known to keep no training rows.
_ROW_FREE = re.compile(
    r"sklearn\.(calibration|compose|discriminant_analysis|dummy|ensemble|feature_selection|isotonic"
    r"|linear_model|multiclass|naive_bayes|neural_network|pipeline|tree)\..*"
    r"|sklearn\.preprocessing\.(?!.*QuantileTransformer).*"
    r"|sklearn\..*\.(SimpleImputer|MissingIndicator|IterativeImputer|PCA|TruncatedSVD|LinearSVC)"
)
# What they hold of each row is not needed to predict.
_ROW_BY_ROW = ("_sample_weight", "oob_decision_function_", "oob_prediction_", "cv_results_")
# Besides what skops trusts by itself: scikit-learn's estimators, and NumPy's arrays and functions.
_TRUSTED = [
    "builtins.object",
    "numpy.dtype",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.impute._iterative._ImputerTriplet",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
]


def why_not_saved(estimator: Any) -> str | None:
    import skops.io

    for kind in (type(part) for part in _parts(estimator) if hasattr(part, "fit")):
        if not kind.__module__.startswith("sklearn."):
            return f"{kind.__name__} is not scikit-learn's own, so opening it would run other code"
        if not _ROW_FREE.fullmatch(f"{kind.__module__}.{kind.__name__}"):
            return f"{kind.__name__} may keep patients' training rows"
    try:
        skops.io.loads(skops.io.dumps(estimator), trusted=_TRUSTED)
    except Exception as error:
        return f"it cannot be stored as plain data ({str(error).splitlines()[0].rstrip('.')})"
    return None


def small_leaves(estimator: Any) -> str | None:
    for tree in (part.tree_ for part in _parts(estimator) if hasattr(part, "tree_")):
        if tree.n_node_samples.min() < SMALLEST_SHOWN_COUNT:
            return (
                f"its trees have leaves of fewer than {SMALLEST_SHOWN_COUNT} rows, which describe "
                f"single patients. Before you share it, set min_samples_leaf={SMALLEST_SHOWN_COUNT}"
            )
    return None


def write(estimator: Any, folder: Path) -> None:
    import skops.io

    for part in _parts(estimator := deepcopy(estimator)):
        for name in _ROW_BY_ROW:
            if name in getattr(part, "__dict__", ()):
                setattr(part, name, None)
    skops.io.dump(estimator, folder / "estimator.skops")
    (folder / "library.json").write_text(json.dumps({"scikit-learn": version("scikit-learn")}))


def read(folder: Path) -> Any:
    import skops.io

    wanted = json.loads((folder / "library.json").read_text())["scikit-learn"]
    # scikit-learn's objects change between releases, and could then give other risks unnoticed.
    if wanted.split(".")[:2] != (found := version("scikit-learn")).split(".")[:2]:
        raise InputError(
            f"This model needs scikit-learn {wanted}, and {found} is installed. Install that "
            "release, or run the study again."
        )
    try:
        return skops.io.load(folder / "estimator.skops", trusted=_TRUSTED)
    except skops.io.exceptions.UntrustedTypesFoundException as error:
        raise InputError(f"The model holds code that periop will not open. {error}") from None


def _parts(value: Any) -> Iterator[Any]:
    """The estimator, and every object inside it."""
    if isinstance(value, dict):
        value = list(value.values())
    elif isinstance(value, np.ndarray):
        value = value.ravel().tolist() if value.dtype == object else []
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)
    elif not isinstance(value, type):
        yield value
        if type(value).__module__.startswith("sklearn."):
            yield from _parts(getattr(value, "__dict__", {}))
