"""List the files and sheets of an extract that no table is read from."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from periop.extract.formats.parts import InputFile, is_hidden
from periop.extract.quality import Quality

UNREAD_FILE = "holds none of the tables that periop reads"

# Studies, programs, documents and pictures.
_NO_TABLES = (
    ".yaml", ".yml", ".toml", ".ini", ".cfg", ".sql", ".py", ".ipynb", ".r", ".rmd", ".qmd", ".do",
    ".sas", ".sps", ".sh", ".bat", ".ps1", ".md", ".rst", ".html", ".htm", ".pdf", ".doc", ".docx",
    ".rtf", ".pptx", ".png", ".jpg", ".jpeg", ".svg", ".log", ".lock", ".crc", ".md5", ".sha256",
)  # fmt: skip
_NO_TABLE_NAMES = ("synthetic.txt", "thumbs.db", "makefile", "sha256sums.txt", "requirements.txt")
# Columns that only the analysis table, and only the risks, have.
_OWN_OUTPUTS = ({"patient_id", "predicted_at"}, {"patient_id", "outcome", "risk"})
_MOST_NAMED = 20  # in one folder; more are listed as the folder


def could_hold_data(part: InputFile) -> bool:
    name = PurePosixPath(part.name).name.lower()
    return not (is_hidden(name) or name.endswith(_NO_TABLES) or name in _NO_TABLE_NAMES)


def is_own_output(part: InputFile) -> bool:
    """Whether `periop table` or `periop predict` wrote it."""
    if part.is_packed or part.suffix not in (".csv", ".parquet"):
        return False
    columns = set(part.columns(None))
    return any(own <= columns for own in _OWN_OUTPUTS)


def label(part: InputFile, data: Path) -> str:
    is_inside = data in part.path.parents
    return (part.path.relative_to(data).as_posix() if is_inside else part.path.name) + part.within


def list_unread(parts: Iterable[InputFile], data: Path, quality: Quality, fix: str) -> None:
    """Under no table, since the name of a file may identify a patient."""
    folders: dict[Path, list[InputFile]] = defaultdict(list)
    for part in filter(could_hold_data, parts):
        folders[part.path.parent].append(part)
    for folder, found in folders.items():
        if len(found) > _MOST_NAMED and folder != data and folder.is_relative_to(data):
            name = f"{folder.relative_to(data).as_posix()}/"
            quality.count("", name, UNREAD_FILE, "unread", len(found), fix=fix)
            continue
        for part in found:
            if not is_own_output(part):
                quality.count("", label(part, data), UNREAD_FILE, "unread", 1, fix=fix)
