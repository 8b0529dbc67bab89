"""What a draft says for a built-in source, beyond what the data shows."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Preset:
    """Whatever is left empty is drafted as for any other data."""

    remark: str = "recognized from the files"
    moment: str = ""
    cohort: dict[str, str] = field(default_factory=dict)  # by whom each condition leaves out
    outcomes: dict[str, dict[str, str]] = field(default_factory=dict)
    predictors: str = ""  # a pattern for the names of the columns that are known by the moment
    lookback: dict[str, str] = field(default_factory=dict)
    risks: dict[str, str] = field(default_factory=dict)  # published risks: column, and its label


_PRESETS = {
    "mimic-iv": Preset("A case is the first 24 hours of an admission."),
    "meds": Preset("A case is the first 24 hours after a hospital admission."),
    "omop": Preset("Every procedure is a case: narrow them to operations under `cohort`."),
    "fhir": Preset("Every Procedure is a case: narrow them to operations under `cohort`."),
    "eicu": Preset(
        "A case is the first 24 hours of a stay in a unit.",
        moment="start + 24h",
        cohort={
            "Left the unit or died before the moment": "unit_discharged > predicted_at "
            "and discharged > predicted_at"
        },
        outcomes={"death": {"kind": "death"}},
        # APACHE's inputs are on; its score and its risk are what the model is compared with.
        predictors="age|sex|height|weight|unit_type|stay_type|admitted_from|hours_before_unit"
        "|apache_(?!score|iva).*",
        lookback={"own_diagnoses": "dated"},
        risks={"apache_iva": "APACHE IVa"},
    ),
}


def preset_for(source: str | None) -> Preset:
    """An empty one for data that no built-in source reads."""
    return _PRESETS.get(source or "", Preset())
