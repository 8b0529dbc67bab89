import pandas as pd
import pyreadstat
import pytest

from periop.core.errors import InputError
from tests.extract.support import issues, read_all

WORDS = {
    "cp1252": [
        "Zürich", "Genève", "µmol/L", "µg/kg/min", "°C", "kg/m²", "10³/µL", "Sí", "Sí não", "año",
        "Décédé", "élevé", "décès", "Cirugía", "Größe", "Århus", "Søren", "Città", "Crohn’s", "–",
        "männlich Notfall Übergewicht", "São Cesárea Ação", "É", "½", "€", "Ação", "é à", "Å Ö",
    ],
    "cp1251": ["да нет", "мужской женский", "Креатинин мкмоль/л", "плановая экстренная"],
    "gbk": ["男 女", "是 否", "急诊 择期", "男 女 全麻", "肌酐 血红蛋白", "阑尾切除术"],
}  # fmt: skip


def written(folder, words, encoding, rows=3, width=1):
    cells = [words[row % len(words)] for row in range(rows)]
    names = "".join(f",x{number}" for number in range(width))
    text = "".join(f"{row:03},{cell}{',25' * width}\n" for row, cell in enumerate(cells))
    (folder / "cases.csv").write_bytes(f"case_id,note{names}\n{text}".encode(encoding))
    return cells


def notes_in(folder, **settings):
    return read_all(folder, **settings)[0]["cases"]["note"].to_list()


@pytest.mark.parametrize(("rows", "width"), [(3, 1), (200, 30)])
@pytest.mark.parametrize(("encoding", "words"), [(e, w) for e in WORDS for w in WORDS[e]])
def test_ordinary_files_need_no_setting(tmp_path, encoding, words, rows, width):
    written(tmp_path, words.split(), "utf-8", rows, width)
    expected = notes_in(tmp_path)
    written(tmp_path, words.split(), encoding, rows, width)
    tables, quality = read_all(tmp_path)
    assert tables["cases"]["note"].to_list() == expected
    told = [issue for _, _, issue in issues(quality) if issue.startswith("read as")]
    assert len(told) == (encoding != "cp1252")


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("windows-1250", "Łódź żółć"), ("shift_jis", "男性 女性"), ("cp1253", "ναι όχι"),
     ("gbk", "女"), ("cp1251", "М Ж"), ("latin-1", "É")],
)  # fmt: skip
def test_the_setting_reaches_files_sources_and_the_cache(tmp_path, encoding, words):
    (cache := tmp_path / ".cache").mkdir()
    cells = written(tmp_path, words.split(), encoding)
    for source in ({}, {"source_tables": {"cases": "FROM cases"}}):
        assert notes_in(tmp_path, cache=cache, encoding="cp866", **source) != cells
        assert notes_in(tmp_path, cache=cache, encoding=encoding, **source) == cells


@pytest.mark.parametrize("unicode", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_setting_leaves_unicode_files_alone(tmp_path, unicode):
    cells = written(tmp_path, ["мужской", "женский"], unicode)
    assert notes_in(tmp_path, encoding="windows-1251") == cells


def test_a_wrong_setting_stops_the_job(tmp_path):
    written(tmp_path, ["Zürich", "é"], "cp1252")
    with pytest.raises(InputError, match=r"is not gbk text.*encoding: NAME"):
        read_all(tmp_path, encoding="gbk")


@pytest.mark.parametrize(
    ("suffix", "writer"), [("sav", "write_sav"), ("dta", "write_dta"), ("xpt", "write_xport")]
)
def test_the_setting_reaches_statistical_files(tmp_path, suffix, writer):
    path, write = tmp_path / f"cases.{suffix}", getattr(pyreadstat, writer)
    write(pd.DataFrame({"note": ["WORD"]}), str(path))
    path.write_bytes(path.read_bytes().replace(b"WORD", "急诊".encode("gbk")))
    assert notes_in(tmp_path, encoding="gbk") == ["急诊"]
    with pytest.raises(InputError, match="encoding: NAME"):
        read_all(tmp_path)
    write(pd.DataFrame({"note": ["急诊"]}), str(path))
    assert notes_in(tmp_path, encoding="gbk") == ["急诊"]


def test_a_garbled_sex_stops_the_job(tmp_path):
    (tmp_path / "cases.csv").write_bytes("case_id,sex\n1,М\n2,Ж\n".encode("cp1251"))
    with pytest.raises(InputError, match="encoding: NAME"):
        read_all(tmp_path)
    assert read_all(tmp_path, encoding="cp1251")[0]["cases"]["sex"].to_list() == ["male", "female"]
