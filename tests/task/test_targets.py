"""The yes-or-no target, and that each layer knows every target."""

import json

import numpy as np
import polars as pl
import pytest

from periop.evaluation.targets import EVALUATIONS
from periop.models.fitted import FittedModel
from periop.models.targets import CALIBRATIONS
from periop.report.sections.targets import SECTIONS
from periop.task.targets.binary import BINARY
from periop.task.targets.registry import TARGETS
from tests.cohorts import developed, flat_cohort, flat_study


def labels(*values):
    reasons = [None if value is not None else "not recorded" for value in values]
    return pl.DataFrame({"label": values, "unknown_reason": pl.Series(reasons, dtype=pl.String)})


def test_every_layer_has_every_target():
    assert TARGETS.keys() == CALIBRATIONS.keys() == EVALUATIONS.keys() == SECTIONS.keys()


def test_the_link_and_the_loss():
    assert BINARY.predict(np.log([1, 3])) == pytest.approx([0.5, 0.75])
    assert BINARY.scores(np.array([0.5, 0.75])) == pytest.approx(np.log([1, 3]))
    assert BINARY.losses(np.array([1, 0]), np.array([0.75, 0.75])) == pytest.approx(
        np.log([4 / 3, 4])
    )


def test_an_unknown_label_is_neither_kind():
    assert BINARY.shortage(labels(1, 1, 0, 0)) is None
    assert "1 do not and 2 are unknown (mostly: not recorded)" in BINARY.shortage(
        labels(1, 1, 0, None, None)
    )
    assert not BINARY.can_fit(np.array([1, np.nan]))
    assert BINARY.strata(labels(1, 0, None)).tolist() == [[True], [False], [False]]
    assert BINARY.had_event(pl.Series([1, 0, None])).to_list() == [True, False, None]


def test_a_saved_model_names_its_target_and_one_that_does_not_is_yes_or_no(tmp_path):
    development = developed(flat_study(flat_cohort(200)))
    inputs, path = development.design.analysis.inputs, tmp_path / "fitted.json"
    development.model.save(tmp_path)
    document = json.loads(path.read_text())
    assert document["heads"]["bad"].pop("target") == "binary"
    path.write_text(json.dumps(document))
    expected = 1 / (1 + np.exp(-development.model.logits(inputs)["bad"]))
    assert FittedModel.load(tmp_path).predict(inputs)["bad"] == pytest.approx(expected)
