"""SAS, SPSS and Stata files, with the labels, missing values and dates that they declare."""

import codecs
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from periop.core.problems import Problem, ProblemError
from periop.extract.cleaning.body import quantity_in
from periop.extract.columns import CODED, loose
from periop.extract.formats.cache import Note
from periop.extract.parsing.values import is_unknown, tidy
from periop.extract.quality import MISSING_CODE
from periop.extract.terms.words import means

READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
}


_DAY = 86_400
# By the name of a display format: the seconds in one unit of the stored number, and what it is.
_Formats = list[tuple[str, float, str]]
_SPSS_FORMATS: _Formats = [
    (r"DATETIME|YMDHMS", 1, "moment"),
    (r"[AEJS]?DATE|MOYR|QYR|WKYR", 1, "date"),
    (r"[DM]?TIME", 1, "time"),
]
_SAS_FORMATS: _Formats = [
    (r"DATETIME|DATEAMPM|MDYAMPM|(E|B|IS)8601(D[TXZ]|LX)|NLDATM\w*|EURDFDT", 1, "moment"),
    (r"DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(E|B|IS)8601DN", 1, "date"),
    (r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(E|B|IS)8601(T[MXZ]|LZ)|NLTIM(E|AP)", 1, "time"),
    (
        r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]"
        r"|(E|B|IS)8601DA|NLDATE\w*|EURDF(DD|DE|MY|WDX|WKX)|JULIAN|MINGUO|NENGO|WEEK[UVW]",
        _DAY,
        "date",
    ),
]
_STATA_CLOCK = r"%-?t[cC][hH][hHmMsSaApP:._]*"
_STATA_FORMATS: _Formats = [
    (_STATA_CLOCK, 0.001, "time"),
    (r"%-?t[cC].*", 0.001, "moment"),
    (r"%-?t?d.*", _DAY, "date"),
]
_STATA_PERIODS = {"w": 52, "m": 12, "q": 4, "h": 2}  # in a year


def read_statistical(
    path: Path, origin: str, encoding: str | None, notes: list[Note]
) -> pl.DataFrame:
    """Its columns as they are meant; and, after those that this changes, as they are coded."""
    frame, about = _read(path, origin, encoding)
    columns, coded = [], []
    for column in frame:
        labels = about.variable_value_labels.get(column.name, {})
        meant = _labelled(column, labels, about.missing_ranges.get(column.name, []))
        if lost := meant.null_count() - column.null_count():
            notes.append((column.name, MISSING_CODE, "missing", lost))
        display = about.original_variable_types.get(column.name) or ""
        timed = _timed(meant, display, path.suffix.lower()) if meant.dtype.is_numeric() else meant
        columns.append(timed)
        if meant is not column and timed is meant:
            coded.append(column.alias(CODED + column.name))
        # The variable `weight`, labeled "Weight (lbs)".
        label, beside = about.column_names_to_labels.get(column.name), f"{column.name}_unit"
        if (own := quantity_in(label or "")) and own[0] == loose(column.name):
            coded += [] if beside in frame else [pl.Series(beside, [own[1]] * len(frame))]
    return pl.DataFrame(columns + coded)


def _read(path: Path, origin: str, encoding: str | None) -> tuple[pl.DataFrame, Any]:
    import pyreadstat

    name = READERS[path.suffix.lower()]
    # The library knows only some date formats. SAS's and Stata's .a to .z are missing as they are.
    settings = {"output_format": "polars", "disable_datetime_conversion": True}
    settings |= {"user_missing": True} if name == "read_sav" else {}
    read = getattr(pyreadstat, name)
    try:
        if encoding is None:
            return read(str(path), **settings)
        with suppress(UnicodeError, pyreadstat.ReadstatError):
            frame, about = read(str(path), **settings)
            if (about.file_encoding or "UTF-8").upper() == "UTF-8" and _is_unicode(path):
                return frame, about
        return read(str(path), encoding=codecs.lookup(encoding).name.replace("_", "-"), **settings)
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if not isinstance(error, UnicodeError) and not re.search("encod|character", str(error)):
            raise
        issue = f"The text in {origin} is not in {encoding or 'the encoding that the file states'}."
        setting = "encoding: NAME  # such as gbk or windows-1252"
        raise ProblemError(Problem("", "", issue, setting=setting)) from None


def _is_unicode(path: Path) -> bool:
    """Stata's files state no encoding, and are Unicode from format 118 on."""
    with path.open("rb") as file:
        start = file.read(64)
    return path.suffix.lower() != ".dta" or bool(re.search(rb"<release>1(1[89]|2)", start))


def _says_missing(label: str, among_measurements: bool) -> bool:
    """`Unknown`, `9 = Refused` and `Don't know / not recorded`; not `Unknown primary`."""
    text = tidy(label).casefold().replace("’", "'")
    text = re.sub(r"^-?\d+ ?[=:.)-]? ?(?=[^\W\d])", "", text).strip(" .()[]<>")

    def says(words: str) -> bool:
        untested = among_measurements and means("not_measured", words)
        return untested or means("missing_label", words) or is_unknown(words)

    pieces = [piece.strip() for piece in re.split(r"[/,;()]| or | - ", text) if piece.strip()]
    # A label such as "-" is a negative result.
    return any(map(str.isalpha, text)) and (says(text) or all(map(says, pieces)))


def _labelled(column: pl.Series, labels: dict[Any, Any], ranges: list[Any]) -> pl.Series:
    """Codes become their labels where each has one: `1 = Male`, but not a lone `10 = Worst`."""
    if not labels and not ranges:
        return column
    values = column.drop_nulls().unique().to_list()
    declared = {x for x in values if any(each["lo"] <= x <= each["hi"] for each in ranges)}
    is_measured = any(value not in labels and value not in declared for value in values)
    missing = declared | {
        x for x in values if x in labels and _says_missing(str(labels[x]), is_measured)
    }
    if (kept := [value for value in values if value not in missing]) and not is_measured:
        texts = [str(labels[value]) for value in kept]
        return column.replace_strict(kept, texts, default=None, return_dtype=pl.String)
    return column.replace(list(missing), None) if missing else column


def _timed(numbers: pl.Series, display: str, suffix: str) -> pl.Series:
    """The dates or times that the numbers are shown as, if they are."""
    origin, formats = datetime(1960, 1, 1), _STATA_FORMATS
    if suffix != ".dta":
        display, formats = re.sub(r"[\d.]*$", "", display.upper()), _SAS_FORMATS
        if READERS[suffix] == "read_sav":
            origin, formats = datetime(1582, 10, 14), _SPSS_FORMATS
    elif period := re.match(r"%-?t([wmqh])", display):
        # No day of a month or quarter is the right one, so it stays as Stata shows it: 2021q1.
        whole, each = numbers.cast(pl.Int64), _STATA_PERIODS[period[1]]
        year, within = (whole // each + 1960).cast(pl.String), (whole % each + 1).cast(pl.String)
        return year + period[1] + within
    for pattern, seconds, kind in formats:
        if re.fullmatch(pattern, display):
            return _from_seconds(numbers.cast(pl.Float64) * seconds, kind, origin)
    return numbers


def _from_seconds(seconds: pl.Series, kind: str, origin: datetime) -> pl.Series:
    # Whole seconds apart, since microseconds from 1582 are more than a float holds.
    whole = seconds.floor().cast(pl.Int64, strict=False)
    elapsed = whole * 1_000_000 + (seconds % 1 * 1e3).round().cast(pl.Int64, strict=False) * 1000
    if kind == "time" and whole.is_between(0, _DAY - 1).all():
        return (elapsed * 1000).cast(pl.Time)
    # Stata shows only the clock of a whole date and time; the others count hours beyond a day.
    if kind == "time" and (whole.abs() < 365 * _DAY).all():
        return elapsed.cast(pl.Duration("us"))
    since = round((origin - datetime(1970, 1, 1)).total_seconds()) * 1_000_000
    moments = (elapsed + since).cast(pl.Datetime("us"))
    return moments.dt.date() if kind == "date" and (whole % _DAY == 0).all() else moments
