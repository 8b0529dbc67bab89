"""`periop fetch`: an open data set, from its publisher."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import httpx
from rich.progress import DownloadColumn, Progress

from periop.core.errors import InputError, suggestion
from periop.core.progress import console, note

PUBLISHER = "https://physionet.org/files"

_CHECKSUMS = "SHA256SUMS.txt"
_ATTEMPTS = 3
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class DataSet:
    folder: str  # at the publisher
    credit: str
    license: str
    files: tuple[str, ...]


_MIMIC_TABLES = (
    "hosp/admissions", "hosp/d_labitems", "hosp/diagnoses_icd", "hosp/labevents", "hosp/patients",
    "hosp/procedures_icd", "hosp/services", "hosp/transfers", "icu/chartevents", "icu/d_items",
    "icu/icustays", "icu/inputevents", "icu/outputevents", "icu/procedureevents",
)  # fmt: skip
DATA_SETS = {
    "mimic-iv-demo": DataSet(
        "mimic-iv-demo/2.2",
        "Johnson et al., MIMIC-IV Clinical Database Demo, 2023; doi:10.13026/dp1f-ex47",
        "Open Data Commons Open Database License 1.0",
        ("LICENSE.txt", *(f"{table}.csv.gz" for table in _MIMIC_TABLES)),
    ),
    "physionet2012": DataSet(
        "challenge-2012/1.0.0",
        "Silva et al., Comput Cardiol 2012;39:245",
        "Open Data Commons Attribution License 1.0",
        tuple(name for x in "abc" for name in (f"Outcomes-{x}.txt", f"set-{x}.tar.gz")),
    ),
    "vitaldb": DataSet(
        "vitaldb/1.0.0",
        "Lee et al., Sci Data 2022;9:279; doi:10.13026/czw8-9p62",
        "Creative Commons Attribution 4.0 International",
        (
            "LICENSE.txt", "clinical_data.csv", "clinical_parameters.csv", "lab_data.csv",
            "lab_parameters.csv", "track_names.csv",
        ),
    ),
}  # fmt: skip
_VITALDB_CASES = 6388


def fetch(name: str, output: str | Path, *, recordings: int = 0, mirror: str = PUBLISHER) -> Path:
    """Download an open data set from its publisher. Run it again to resume.

    Args:
        name: `vitaldb`, `physionet2012` or `mimic-iv-demo`. Using one accepts its license.
        output: The folder to download into.
        recordings: How many of VitalDB's .vital files to add. All 6,388 are about 95 GB.
        mirror: The address of a server that holds the publisher's folders.

    Returns:
        The folder, which a study can name as its `data`.

    Example:
        >>> folder = periop.fetch("vitaldb", "vitaldb")
        >>> (folder / "clinical_data.csv").exists()
        True
    """
    if name not in DATA_SETS:
        raise InputError(f"There is no data set '{name}'. {suggestion(name, DATA_SETS)}")
    if not 0 <= recordings <= (_VITALDB_CASES if name == "vitaldb" else 0):
        raise InputError(f"--recordings is for vitaldb, and at most {_VITALDB_CASES}.")
    data_set, folder = DATA_SETS[name], Path(output).expanduser().resolve()
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder to download into.")
    base = f"{mirror.rstrip('/')}/{data_set.folder}"
    note(
        f"{data_set.credit}\nLicense: {data_set.license}. Using the data accepts its terms.\n"
        f"From {base}/"
    )
    files = [*data_set.files, *(f"vital_files/{case + 1:04}.vital" for case in range(recordings))]
    # Ranges count the bytes of the file itself, so it must not be compressed on the way.
    headers = {"Accept-Encoding": "identity"}
    try:
        with (
            httpx.Client(
                base_url=base, headers=headers, timeout=_TIMEOUT_SECONDS, follow_redirects=True
            ) as client,
            Progress(
                *Progress.get_default_columns(),
                DownloadColumn(),
                console=console,
                transient=True,
                disable=not console.is_terminal,
            ) as progress,
        ):
            checksums = _checksums(client)
            for file in files:
                _get(client, file, folder / file, checksums.get(file), progress)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        problem = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"The download from {base} failed: {problem}. Run it again to resume."
        ) from None
    checked = sum(file in checksums for file in files)
    note(f"{len(files)} files are in {folder}; {checked} have a published checksum, and match it.")
    return folder


def _checksums(client: httpx.Client) -> dict[str, str]:
    response = client.get(_CHECKSUMS)
    if response.status_code == httpx.codes.NOT_FOUND:
        return {}
    lines = re.findall(r"^([0-9a-f]{64}) +\*?(?:\./)?(\S+)", response.raise_for_status().text, re.M)
    return {file: checksum for checksum, file in lines}


def _matches(path: Path, checksum: str | None) -> bool:
    with path.open("rb") as file:
        return checksum is None or hashlib.file_digest(file, "sha256").hexdigest() == checksum


def _get(
    client: httpx.Client, file: str, target: Path, checksum: str | None, progress: Progress
) -> None:
    if target.exists():
        if not _matches(target, checksum):
            raise InputError(
                f"{target} differs from the publisher's file. Move it away, and try again."
            )
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.partial")
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            _download(client, file, partial, progress)
        except httpx.TransportError:
            if not attempts_left:
                raise
            continue
        if _matches(partial, checksum):
            partial.replace(target)
            return
        partial.unlink()
    raise InputError(
        f"{file} does not match its published checksum, and was not kept. Try again later."
    )


def _download(client: httpx.Client, file: str, partial: Path, progress: Progress) -> None:
    """Add to `partial` what it lacks."""
    have = partial.stat().st_size if partial.exists() else 0
    with client.stream(
        "GET", file, headers={"Range": f"bytes={have}-"} if have else {}
    ) as response:
        if have and response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.unlink()
            return _download(client, file, partial, progress)
        if response.raise_for_status().status_code != httpx.codes.PARTIAL_CONTENT:
            have = 0
        length = response.headers.get("Content-Length")
        task = progress.add_task(file, total=length and have + int(length), completed=have)
        with partial.open("ab" if have else "wb") as copy:
            for chunk in response.iter_bytes():
                progress.advance(task, copy.write(chunk))
        return progress.remove_task(task)
