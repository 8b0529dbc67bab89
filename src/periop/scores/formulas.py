"""Published scores as plain functions of single values or columns. A missing input gives NaN."""

import numpy as np

from periop.core.errors import InputError, suggestion
from periop.scores.arguments import Values, asa_class, band, flag, level, look_up, number

_SORT_URGENCY = {"elective": 0.0, "expedited": 1.236, "urgent": 1.657, "immediate": 2.452}
_ARISCAT_INCISION = {"peripheral": 0, "upper_abdominal": 15, "intrathoracic": 24}
_SMPM_PROCEDURE = {"low": 0, "intermediate": 1, "high": 2}

POSPOM_COMORBIDITIES = {
    "ischemic_heart_disease": 1, "arrhythmia": 1, "peripheral_vascular_disease": 1,
    "cerebrovascular_disease": 1, "copd": 1, "diabetes": 1, "chronic_hemodialysis": 1,
    "dementia": 2, "transplanted_organ": 2, "chronic_renal_failure": 2,
    "chronic_respiratory_failure": 3,
    "heart_failure": 4, "hemiplegia": 4, "alcohol_abuse": 4, "cancer": 4,
}  # fmt: skip
_POSPOM_SURGERY = {
    "digestive_endoscopy": 0, "ophthalmic": 0, "gynecological": 6, "other_orthopedic": 6,
    "interventional_cardiac_rhythm": 8,
    "arthroplasty_and_spine": 9, "ear_nose_and_throat": 9, "minor_urological": 9, "plastic": 9,
    "major_urological": 12, "minor_hepatic": 12, "other": 12,
    "minor_gastrointestinal": 13, "renal_transplant": 13, "minor_vascular": 13,
    "orthopedic_trauma": 14, "major_hepatic": 15, "thoracic": 15, "neurosurgery": 15,
    "major_vascular": 16, "major_gastrointestinal": 16,
    "interventional_neuroradiology": 17, "cardiac": 17, "transplant": 22, "multiple_trauma": 22,
}  # fmt: skip
# From 0 points (printed as under 0.001) to 51 and over (printed as at least 97.865).
_POSPOM_PERCENT = (
    0.001,
    0.001, 0.002, 0.002, 0.003, 0.004, 0.006, 0.008, 0.010, 0.014, 0.019,
    0.026, 0.035, 0.047, 0.063, 0.086, 0.116, 0.157, 0.212, 0.286, 0.387,
    0.523, 0.706, 0.953, 1.286, 1.732, 2.329, 3.126, 4.184, 5.579, 7.403,
    9.763, 12.771, 16.535, 21.140, 26.619, 32.925, 39.912, 47.336, 54.879, 62.205,
    69.012, 75.085, 80.307, 84.659, 88.190, 90.995, 93.185, 94.872, 96.159, 97.133,
    97.865,
)  # fmt: skip


def asa(value: Values) -> Values:
    """The ASA class, 1 to 6, from `3`, `III`, `ASA IIIE` and the like.

    Args:
        value: One class, or a list, array or series of them.

    Example:
        >>> float(periop.scores.asa("ASA IIIE"))
        3.0
    """
    return asa_class(value)[()]


def surgical_apgar(*, blood_loss: Values, lowest_map: Values, lowest_heart_rate: Values) -> Values:
    """Surgical Apgar, 0 to 10; lower is worse. Gawande et al., J Am Coll Surg 2007;204:201-8.

    Args:
        blood_loss: Estimated, in mL.
        lowest_map: The lowest mean arterial pressure during surgery, in mmHg.
        lowest_heart_rate: The lowest during surgery, in beats a minute.

    Example:
        >>> float(periop.scores.surgical_apgar(blood_loss=200, lowest_map=60, lowest_heart_rate=80))
        5.0
    """
    loss = number("blood_loss", blood_loss, 0, np.inf, "mL")
    pressure = number("lowest_map", lowest_map, 0, 250, "mmHg")
    rate = number("lowest_heart_rate", lowest_heart_rate, 0, 300, "beats a minute")
    return (
        band(loss, (100, 600, 1000), (3, 2, 1, 0))
        + band(pressure, (40, 55, 70), (0, 1, 2, 3), edge_goes_up=True)
        + band(rate, (55, 65, 75, 85), (4, 3, 2, 1, 0))
    )


def sort(
    *,
    age: Values,
    asa: Values,
    urgency: Values,
    high_risk_specialty: Values,
    major_complex: Values,
    cancer: Values,
) -> Values:
    """SORT's risk of death in 30 days. Protopapa et al., Br J Surg 2014;101:1774-83.

    Args:
        age: In years.
        asa: The ASA class, in any spelling that `asa` reads.
        urgency: One of elective, expedited, urgent and immediate.
        high_risk_specialty: Whether the surgery is gastrointestinal, thoracic or vascular.
        major_complex: Whether the operation is extra-major or complex.
        cancer: Whether the patient has cancer.

    Example:
        >>> risk = periop.scores.sort(
        ...     age=70, asa=3, urgency="urgent",
        ...     high_risk_specialty=True, major_complex=True, cancer=True,
        ... )
        >>> round(float(risk), 4)
        0.1467
    """
    logit = (
        -7.366
        + band(_years(age), (65, 80), (0, 0.777, 1.591), edge_goes_up=True)
        + look_up(asa_class(asa) - 1, (0, 0, 1.411, 2.388, 4.081))
        + level("urgency", urgency, _SORT_URGENCY)
        + 0.712 * flag("high_risk_specialty", high_risk_specialty)
        + 0.381 * flag("major_complex", major_complex)
        + 0.667 * flag("cancer", cancer)
    )
    return 1 / (1 + np.exp(-logit))


def pospom(*, age: Values, surgery: Values, **comorbidities: Values) -> Values:
    """POSPOM points, for adults. Le Manach et al., Anesthesiology 2016;124:570-9.

    Args:
        age: In years.
        surgery: One of the paper's 25 groups, such as cardiac or major_vascular.
        **comorbidities: Each by name, such as `cancer=True`. One that is left out is absent.

    Example:
        >>> float(periop.scores.pospom(age=70, surgery="major gastrointestinal", cancer=True))
        30.0
    """
    years = _years(age)
    points = np.where(years >= 18, np.clip(np.ceil((years - 20) / 5), 0, 16), np.nan)
    for name, present in comorbidities.items():
        if name not in POSPOM_COMORBIDITIES:
            hint = suggestion(name, POSPOM_COMORBIDITIES)
            raise InputError(f"POSPOM has no comorbidity '{name}'. {hint}")
        points = points + POSPOM_COMORBIDITIES[name] * flag(name, present)
    return points + level("surgery", surgery, _POSPOM_SURGERY)


def pospom_risk(points: Values) -> Values:
    """The risk of death in hospital, from one unconfirmed transcription of the paper's table.

    Args:
        points: What `pospom` gave.

    Example:
        >>> round(float(periop.scores.pospom_risk(30)), 3)
        0.074
    """
    return (
        look_up(np.minimum(number("points", points, 0, 100, "points"), 51), _POSPOM_PERCENT) / 100
    )


def rcri(
    *,
    high_risk_surgery: Values,
    ischemic_heart_disease: Values,
    heart_failure: Values,
    cerebrovascular_disease: Values,
    insulin: Values,
    creatinine: Values,
) -> Values:
    """The Revised Cardiac Risk Index, 0 to 6. Lee et al., Circulation 1999;100:1043-9.

    Args:
        high_risk_surgery: Whether it is intraperitoneal, intrathoracic or suprainguinal vascular.
        ischemic_heart_disease: Whether the patient has a history of it.
        heart_failure: Whether the patient has a history of it.
        cerebrovascular_disease: Whether the patient has a history of it.
        insulin: Whether the patient is treated with insulin before surgery.
        creatinine: Before surgery, in mg/dL.

    Example:
        >>> points = periop.scores.rcri(
        ...     high_risk_surgery=True, ischemic_heart_disease=False, heart_failure=False,
        ...     cerebrovascular_disease=False, insulin=False, creatinine=2.4,
        ... )
        >>> float(points)
        2.0
    """
    return (
        flag("high_risk_surgery", high_risk_surgery)
        + flag("ischemic_heart_disease", ischemic_heart_disease)
        + flag("heart_failure", heart_failure)
        + flag("cerebrovascular_disease", cerebrovascular_disease)
        + flag("insulin", insulin)
        + band(number("creatinine", creatinine, 0, 30, "mg/dL"), (2.0,), (0, 1))
    )


def rcri_risk(points: Values) -> Values:
    """The published rate of major cardiac complications.

    Args:
        points: What `rcri` gave.

    Example:
        >>> float(periop.scores.rcri_risk(2))
        0.066
    """
    total = number("points", points, 0, 6, "points")
    return band(total, (0, 1, 2), (0.004, 0.009, 0.066, 0.11))[()]


def ariscat(
    *,
    age: Values,
    spo2: Values,
    respiratory_infection: Values,
    hemoglobin: Values,
    incision: Values,
    hours: Values,
    emergency: Values,
) -> Values:
    """ARISCAT points. Canet et al., Anesthesiology 2010;113:1338-50.

    Args:
        age: In years.
        spo2: On air and before surgery, in percent.
        respiratory_infection: Whether there was one in the past month.
        hemoglobin: Before surgery, in g/dL.
        incision: One of peripheral, upper_abdominal and intrathoracic.
        hours: The length of surgery; exactly 2 scores nothing.
        emergency: Whether the operation is one.

    Example:
        >>> points = periop.scores.ariscat(
        ...     age=70, spo2=97, respiratory_infection=False, hemoglobin=13,
        ...     incision="upper abdominal", hours=2.5, emergency=False,
        ... )
        >>> float(points)
        34.0
    """
    return (
        band(_years(age), (50, 80), (0, 3, 16))
        + band(number("spo2", spo2, 20, 100, "percent"), (91, 96), (24, 8, 0), edge_goes_up=True)
        + 17 * flag("respiratory_infection", respiratory_infection)
        + band(number("hemoglobin", hemoglobin, 2, 25, "g/dL"), (10,), (11, 0))
        + level("incision", incision, _ARISCAT_INCISION)
        + band(number("hours", hours, 0, 30, "hours"), (2, 3), (0, 16, 23))
        + 8 * flag("emergency", emergency)
    )


def ariscat_risk(points: Values) -> Values:
    """The rounded rate of pulmonary complications in the low, intermediate and high bands.

    Args:
        points: What `ariscat` gave.

    Example:
        >>> float(periop.scores.ariscat_risk(34))
        0.13
    """
    total = number("points", points, 0, 123, "points")
    return band(total, (26, 45), (0.016, 0.13, 0.42), edge_goes_up=True)[()]


def smpm(*, asa: Values, procedure_risk: Values, emergency: Values) -> Values:
    """S-MPM points, 0 to 9. Glance et al., Ann Surg 2012;255:696-702.

    Args:
        asa: The ASA class, in any spelling that `asa` reads.
        procedure_risk: One of low, intermediate and high.
        emergency: Whether the operation is one.

    Example:
        >>> periop.scores.smpm(asa=[3, 1], procedure_risk="high", emergency=[True, False]).tolist()
        [7.0, 2.0]
    """
    return (
        look_up(asa_class(asa) - 1, (0, 2, 4, 5, 6))
        + level("procedure_risk", procedure_risk, _SMPM_PROCEDURE)
        + flag("emergency", emergency)
    )


def _years(age: Values) -> np.ndarray:
    return np.floor(number("age", age, 0, 130, "years"))
