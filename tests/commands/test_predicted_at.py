import polars as pl

import periop


def test_held_out_predictions_have_their_moments(tmp_path):
    study = {
        "data": periop.simulate(200, tmp_path / "extract"),
        "predict_at": "start + 1h",
        "outcomes": {"high": {"where": "asa > 2"}},
        "predictors": ["age"],
        "features": [],
        "models": ["logistic"],
        "validation": {"folds": 2, "repeats": 2},
    }
    run = periop.run(study, tmp_path / "run")
    moments = dict(periop.table(study).select("case_id", "predicted_at").iter_rows())
    for name in ("predictions", "repeats"):
        rows = pl.read_parquet(run.folder / "private" / f"{name}.parquet")
        assert rows.columns[:4] == ["case_id", "patient_id", "predicted_at", "outcome"]
        assert rows["predicted_at"].count() == rows.height > 150
        assert rows["predicted_at"].to_list() == [moments[case] for case in rows["case_id"]]
