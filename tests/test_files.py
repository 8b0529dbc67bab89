import csv

import polars as pl
import pytest

from periop import InputError
from periop.core.output_files import whole_file, whole_folder, write_table


def test_a_failed_job_leaves_the_earlier_folder(tmp_path):
    with whole_folder(tmp_path / "run") as folder:
        (folder / "result").write_text("first")
    with (
        pytest.raises(InputError, match="disk is full"),
        whole_folder(tmp_path / "run", overwrite=True) as folder,
    ):
        (folder / "result").write_text("second")
        raise OSError("No space left on device")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run" / "result").read_text() == "first"


def test_nothing_is_replaced_unasked(tmp_path):
    with whole_folder(tmp_path / "run"):
        pass
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"), whole_folder(tmp_path / "run"):
        pass
    with pytest.raises(InputError, match="--overwrite"), whole_file(tmp_path / "table.csv"):
        pass


def test_a_folder_of_the_users_own_is_never_replaced(tmp_path):
    (tmp_path / "thesis.docx").write_text("mine")
    with pytest.raises(InputError, match="not made by periop"), whole_folder(tmp_path, True):
        pass


def test_two_jobs_cannot_write_one_folder(tmp_path):
    with whole_folder(tmp_path / "run") as folder:
        (folder / "result").write_text("first")
        with pytest.raises(InputError, match="Another job"), whole_folder(tmp_path / "run", True):
            pass
    assert (tmp_path / "run" / "result").read_text() == "first"


def test_text_in_a_csv_cannot_run_as_a_formula(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3+cmd|x", "-12", "++", "<= 15.7"]
    write_table(pl.DataFrame({"=head": cells}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        read = [cell for [cell] in csv.reader(file)]
    assert read == ["'=head", "'=1+1", "'@SUM(A1)", "'-2+3+cmd|x", "-12", "++", "<= 15.7"]
