import subprocess
import sys

import polars as pl


def test_the_demo_predicts_four_outcomes_beside_two_scores(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "periop", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "SYNTHETIC" in done.stdout
    assert done.stdout.strip().endswith("report.html")
    areas = pl.read_csv(tmp_path / "periop-demo" / "metrics.csv").filter(metric="auroc")
    for outcome in ("aki", "reintubation", "pulmonary", "death"):
        area = dict(areas.filter(outcome=outcome).select("model", "value").rows())
        assert area["default"] > max(area["asa"], area["surgical_apgar"])


def test_help_loads_no_numerical_library():
    script = "import sys, periop.cli; print(sorted({'numpy', 'polars'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
