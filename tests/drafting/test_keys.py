import numpy as np
import polars as pl
import pytest

from periop.drafting.layout import propose_layout

SIZE = 240
ROWS = np.arange(SIZE)
PERSON = ROWS // 2
RANDOM = np.random.default_rng(0)
FACTS = {
    "age": RANDOM.integers(20, 90, SIZE)[PERSON] + ROWS % 2,
    "sex": RANDOM.choice(["F", "M"], SIZE)[PERSON],
}


def codes(prefix, numbers):
    return [f"{prefix}{number:04}" for number in numbers]


def patient_column(folder, **columns):
    pl.DataFrame(columns).write_csv(folder / "export.csv")
    return propose_layout(folder / "export.csv", None).columns.get("cases", {}).get("patient_id")


@pytest.mark.parametrize("hospitals", [4, 100])
@pytest.mark.parametrize("name", ["uniquepid", "PseudoID", "NHS number", "kennung"])
def test_a_hospitals_number_is_not_the_patients(tmp_path, name, hospitals):
    sites = RANDOM.integers(0, hospitals, SIZE)
    assert patient_column(tmp_path, hospitalid=sites, **{name: codes("P", PERSON)}, **FACTS) == name


@pytest.mark.parametrize("facts", [FACTS, {}])
def test_a_few_hospitals_are_no_patients_at_all(tmp_path, facts):
    assert patient_column(tmp_path, hospital_no=ROWS % 6, ebl=ROWS * 7 % 50, **facts) is None


@pytest.mark.parametrize("facts", [FACTS, {}])
def test_a_hospital_number_can_be_the_patients(tmp_path, facts):
    assert patient_column(tmp_path, hospital_no=codes("H", PERSON), **facts) == "hospital_no"


def test_the_widest_key_of_one_person_wins(tmp_path):
    person = ROWS // 4
    facts = {name: values[2 * person] for name, values in FACTS.items()}
    stays, people = codes("V", ROWS // 2), codes("M", person)
    assert patient_column(tmp_path, patient_no=stays, mrn=people, **facts) == "mrn"


def test_a_measurement_or_a_surgeon_is_no_key(tmp_path):
    columns = {"months": FACTS["age"] * 12, "surgeon_id": codes("S", RANDOM.integers(0, 90, SIZE))}
    assert patient_column(tmp_path, **columns, **FACTS) is None


def test_another_tables_key_is_the_column_whose_values_match(tmp_path):
    times = ["2021-03-14 08:00"] * SIZE
    cases = {"op_no": codes("O", ROWS), "mrn": codes("P", PERSON), "start": times, **FACTS}
    pl.DataFrame(cases).write_csv(tmp_path / "cases.csv")
    labs = {"hospital_id": ROWS % 3, "who": codes("P", PERSON), "time": times}
    pl.DataFrame(labs | {"test": "sodium", "value": 140}).write_csv(tmp_path / "labs.csv")
    assert propose_layout(tmp_path, None).columns["labs"] == {"patient_id": "who"}
