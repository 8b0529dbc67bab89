import re

import pytest

import periop
from periop.core.errors import InputError


def test_physionet_lab_days_show_no_date_and_no_calls_a_day(real_data, tmp_path):
    study = {
        "data": real_data / "physionet2012",
        "source": "physionet2012",
        "recipe": "lab-day",
        "cohort": {"where": "patient_id % 8 = 0"},
        "features": [{"labs": {"tests": ["bun", "lactate"], "statistics": ["last"]}}],
        "models": ["logistic"],
        "validation": {"test": "subset = 'b'"},
    }
    run = periop.run(study, tmp_path / "run")
    assert periop.load_model(run.model).manifest.period is None
    monitor = periop.monitor(run.model, study, tmp_path / "monitor")
    for report in (run.report, monitor.report):
        assert not re.search(r"January 2000|2000-01|Calls a day", report.read_text())
    with pytest.raises(InputError, match="thresholds: calls a day need the calendar"):
        periop.run(study | {"thresholds": [{"calls_a_day": 5}]}, tmp_path / "other")
