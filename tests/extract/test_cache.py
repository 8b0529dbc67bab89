import subprocess
import sys

import polars as pl
import pytest

from periop.core.cache import caching, is_cached, write_frames
from tests.extract.support import read_all

DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "changed": lambda content: content.replace(b"north", b"narth").replace(b"notes", b"nates"),
}
SOURCE = {"source_tables": {"cases": "FROM cases"}}


@pytest.fixture
def cache(tmp_path):
    (tmp_path / "cases.csv").write_text("case_id,site\n1,north\n")
    (tmp_path / ".cache").mkdir()
    return tmp_path / ".cache"


def site(cache, **settings):
    return read_all(cache.parent, cache=cache, **settings)[0]["cases"]["site"].item()


@pytest.mark.parametrize("settings", [{}, SOURCE])
@pytest.mark.parametrize("files", ["*.parquet", "*.about"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_copy_is_made_again(cache, damage, files, settings):
    site(cache, **settings)
    for path in cache.glob(files):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert site(cache, **settings) == "north"


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["0.parquet", "index.json"])
def test_damaged_work_is_forgotten(tmp_path, damage, name):
    with caching(folder := tmp_path / "fit") as draft:
        write_frames(draft, {"rows": pl.DataFrame({"site": ["north"]})}, None)
    assert is_cached(folder)
    (folder / name).write_bytes(DAMAGE[damage]((folder / name).read_bytes()))
    assert not is_cached(folder) and not folder.exists()


@pytest.mark.parametrize("settings", [{}, SOURCE])
def test_copies_of_a_changed_file_are_deleted_once_no_other_job_runs(cache, settings):
    site(cache, **settings)
    old = set(cache.glob("read-*"))
    script = (
        "import sys, pathlib; from periop.extract.formats.cache import delete_stale_copies;"
        "delete_stale_copies(pathlib.Path(sys.argv[1])); print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, cache]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        (cache.parent / "cases.csv").write_text("case_id,site\n1,south\n")
        assert site(cache, **settings) == "south" and old < set(cache.glob("read-*"))
        other.kill()
    new = set(cache.glob("read-*")) - old
    assert site(cache, **settings) == "south" and set(cache.glob("read-*")) == new
