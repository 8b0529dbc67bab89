"""Users' SQL: one SELECT at a time, over the named data and nothing else."""

import atexit
import json
import re
import tempfile
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from periop.core.errors import InputError
from periop.extract.cleaning.comparisons import as_compared
from periop.extract.columns import CODED, resolve_column
from periop.extract.terms.words import UNKNOWN

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LONGEST_SQL = 200_000
DEEPEST_SQL = 200
LEAST_SECONDS, SECONDS_A_MB = 300, 10
EXPRESSION_SECONDS = 10  # in place of LEAST_SECONDS: a request may be waiting for it

_ARITHMETIC = {"+", "-", "*", "/", "//", "%"}
_SIGNS = {
    "COMPARE_GREATERTHANOREQUALTO": ">=", "COMPARE_GREATERTHAN": ">", "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=", "COMPARE_BETWEEN": "between",
}  # fmt: skip
_BEFORE_A_VALUE = {"case", "when", "then", "else", "and", "or", "not", "between", "from"}
# Chance, the clock, and what a reused connection keeps from one query to the next.
_UNREPEATABLE = re.compile(
    r"random|uuid(v[47])?|gen_random_uuid|now|today|ago|transaction_timestamp|(get_)?current_\w+"
    r"|txid_current|setseed|write_log"
)
_READING_QUERIES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
# Any other table function reaches files, settings or logs, or runs SQL that was not checked.
_TABLE_FUNCTIONS = {
    "range", "generate_series", "unnest", "json_each", "json_tree", "read_parquet", "read_csv",
    "read_json", "read_json_objects", "read_ndjson", "read_ndjson_objects", "read_text",
}  # fmt: skip


# Opening a connection takes many times as long as scoring a case, so `evaluate` reuses them.
_idle: list[tuple["DuckDBPyConnection", ExitStack]] = []


@atexit.register
def _close_idle() -> None:
    for _, closer in _idle:
        closer.close()


@contextmanager
def connect(
    files: Iterable[Path] = (), collation: str = "", input_bytes: float = 0
) -> Iterator["DuckDBPyConnection"]:
    """A locked connection that sees `files` and registered frames. Its errors are InputErrors.

    The lock lets COPY overwrite those files, so pass users' SQL through `single_select` first.
    """
    with _locked(files, collation) as connection, _guarded(connection, LEAST_SECONDS, input_bytes):
        yield connection


@contextmanager
def _borrowed(input_bytes: float = 0) -> Iterator["DuckDBPyConnection"]:
    """As `connect` with no files, on a connection that no other thread is using."""
    try:
        connection, closer = _idle.pop()
    except IndexError:
        connection = (closer := ExitStack()).enter_context(_locked((), "nocase"))
    with closer:  # after a failure it may be broken for good, so it is not used again
        with _guarded(connection, min(EXPRESSION_SECONDS, LEAST_SECONDS), input_bytes):
            yield connection
        connection.unregister("cases")
        _idle.append((connection, closer.pop_all()))


@contextmanager
def _locked(files: Iterable[Path], collation: str) -> Iterator["DuckDBPyConnection"]:
    import duckdb

    with tempfile.TemporaryDirectory(prefix="periop-") as spill:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "max_expression_depth": DEEPEST_SQL,
            "temp_directory": spill,
        }
        with duckdb.connect(config=settings) as connection:
            if paths := [str(path) for path in files]:
                connection.execute("SET allowed_paths = ?", [paths])
            connection.execute("SET default_collation = ?", [collation])
            connection.execute(
                "SET TimeZone = 'UTC'; SET enable_progress_bar = false;"
                "SET enable_external_access = false; SET lock_configuration = true"
            )
            yield connection


@contextmanager
def _guarded(connection: "DuckDBPyConnection", least: float, input_bytes: float) -> Iterator[None]:
    """A join without a key, or a recursion without an end, would run until the disk is full."""
    import duckdb

    seconds = least + SECONDS_A_MB * input_bytes / 1e6
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        connection.interrupt()

    timer = threading.Timer(seconds, expire)
    timer.daemon = True
    timer.start()
    try:
        yield
    except Exception as error:
        if not expired.is_set():
            if isinstance(error, duckdb.Error):
                raise InputError(str(error).split("\n\nLINE")[0].strip()) from None
            raise
        raise InputError(
            f"The SQL was stopped after {seconds:,.0f} seconds, the limit for data of this size. "
            "Look for a join without its key, or a recursion without an end."
        ) from None
    finally:
        timer.cancel()


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield node
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)


@lru_cache(maxsize=1024)
def _parse(text: str) -> str:
    """The checked syntax tree of one SELECT, as JSON."""
    if len(text) > LONGEST_SQL:
        raise InputError(f"SQL may be at most {LONGEST_SQL:,} characters long.")
    with _borrowed() as connection:
        [(serialized,)] = connection.execute("SELECT json_serialize_sql(?)", [text]).fetchall()
    try:
        tree = json.loads(serialized)
    except RecursionError:
        raise InputError(f"SQL may be nested at most {DEEPEST_SQL} deep.") from None
    if tree["error"] and tree["error_type"] == "parser":
        raise InputError(f"This is not valid SQL: {tree['error_message']}")
    # A WITH clause can hold COPY, INSERT and the like.
    kinds = {kind for node in _nodes(tree) if isinstance(kind := node.get("type"), str)}
    writes = any(kind.endswith("_NODE") for kind in kinds - _READING_QUERIES)
    if tree["error"] or len(tree["statements"]) != 1 or writes:
        raise InputError("A study's SQL must be exactly one SELECT: it can read, and nothing else.")
    for node in _nodes(tree):
        if node.get("type") == "TABLE_FUNCTION":
            name = node["function"].get("function_name", "")
            if name.lower() not in _TABLE_FUNCTIONS:
                raise InputError(f"A study's SQL may read its own tables only, not {name}().")
    return serialized


def single_select(text: str) -> None:
    """Refuse anything but exactly one SELECT."""
    _parse(text)


def _expression(sql: str) -> dict[str, Any]:
    """The syntax tree of `SELECT sql`, where `sql` is one expression."""
    sql = unicodedata.normalize("NFKC", sql)  # as the text that it is compared with has been
    try:
        tree = json.loads(_parse(f"SELECT ({_quote_end(sql)}\n)"))
    except InputError as error:
        raise InputError(
            f"In `{sql[:200]}`: {error} Put names with spaces in double quotes."
        ) from None
    query = tree["statements"][0]["node"]
    if len(query.get("select_list", ())) != 1 or query["from_table"]["type"] != "EMPTY":
        raise InputError(f"`{sql}` must be one SQL expression, such as age >= 18.")
    for node in _nodes(query):
        if _UNREPEATABLE.fullmatch(node.get("function_name", "")):
            raise InputError(
                f"`{sql}` would give another result on each run: remove {node['function_name']}()."
            )
    return tree


def _quote_end(sql: str) -> str:
    """`end` is a column of cases and a word of SQL: it is the word only where it closes a CASE."""
    open_cases = 0
    previous = ""

    def respell(match: re.Match[str]) -> str:
        nonlocal open_cases, previous
        word, before, previous = match[0].lower(), previous, match[0].lower()
        open_cases += word == "case"
        if word != "end":
            return match[0]
        after_value = re.match(r"""[\w'")\]]""", before) and before not in _BEFORE_A_VALUE
        if open_cases and after_value:
            open_cases -= 1
            return match[0]
        return '"end"'

    return re.sub(r"""'[^']*'|"[^"]*"|\w+|\S""", respell, sql)


def _references(tree: dict[str, Any]) -> list[dict[str, Any]]:
    return [node for node in _nodes(tree) if node.get("class") == "COLUMN_REF"]


def columns_in(sql: str) -> set[str]:
    """The columns that an expression reads, as it spells them."""
    return {node["column_names"][0] for node in _references(_expression(sql))}


def reads_other_rows(sql: str) -> bool:
    """Whether a row's value depends on the rows that come with it, as a mean over them does."""
    return any(
        node.get("class") == "WINDOW" or node.get("type") == "BASE_TABLE"
        for node in _nodes(_expression(sql))
    )


def is_conjunction(sql: str) -> bool:
    """Whether an expression is some conditions joined by AND."""
    return _expression(sql)["statements"][0]["node"]["select_list"][0]["type"] == "CONJUNCTION_AND"


def literals_in(sql: str) -> Iterator[tuple[float | str, bool]]:
    """Each number and text in an expression, and whether it may be sought among the values.

    A bound, a term of arithmetic and the result of a CASE are not sought.
    """
    nodes, plain = list(_nodes(_expression(sql))), []
    for node in nodes:
        if node.get("function_name") in _ARITHMETIC or re.search(
            "THAN|BETWEEN", str(node.get("type"))
        ):
            plain += [each.get("child", each) for each in _operands(node)]
        plain += [node.get("then_expr"), node.get("else_expr")]
    places = set(map(id, plain))
    for node in nodes:
        if "literal" in node and (value := _literal(node)) is not None:
            yield value, id(node) not in places


def _operands(node: dict[str, Any]) -> list[dict[str, Any]]:
    if node.get("function_name") in _ARITHMETIC:
        return [argument["expression"] for argument in node["arguments"]]
    if node.get("class") == "COMPARISON":
        return [node["left"], node["right"]]
    if node.get("class") == "BETWEEN":
        return [node["input"], node["lower"], node["upper"]]
    return node["children"] if node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN") else []


def _literal(node: dict[str, Any]) -> float | str | None:
    if node.get("function_name") == "-" and len(node["arguments"]) == 1:
        number = _literal(node["arguments"][0]["expression"])
        return -number if isinstance(number, float) else None
    kind = node.get("literal", {}).get("kind")
    if kind in ("INTEGER", "NUMERIC"):
        return float(node["literal"]["text"])
    return node["literal"]["text"] if kind == "STRING" else None


def _bind(sql: str, frame: pl.DataFrame) -> tuple[str, list[pl.Series]]:
    """The tree with each name resolved, and the columns that it needs."""
    tree, columns = _expression(sql), {}
    for node in _references(tree):
        try:
            name = node["column_names"][0] = resolve_column(node["column_names"][0], frame.columns)
        except InputError as error:
            raise InputError(f"In `{sql}`: {error} Text goes in 'single quotes'.") from None
        columns[name] = frame[name]
    for node in list(_nodes(tree)):
        operands, is_arithmetic = _operands(node), node.get("function_name") in _ARITHMETIC
        literals = [each for each in map(_literal, operands) if each is not None]
        for operand in (each for each in operands if "column_names" in each):
            name = operand["column_names"][0]
            seen = column = frame[name]
            if literals and not is_arithmetic:
                coded = frame.get_column(CODED + name, default=None)
                sign = _SIGNS.get(node["type"], "") if operand is operands[0] else ""
                seen, spellings = as_compared(column, coded, sign, literals)
                for literal in (each["literal"] for each in operands if "literal" in each):
                    if literal.get("text") in spellings:
                        literal["text"] = spellings[literal["text"]]
            if seen is not column:
                operand["column_names"][0] = f"{CODED}{len(columns)}"
                columns[operand["column_names"][0]] = seen
            counts = is_arithmetic or any(isinstance(each, float) for each in literals)
            if counts and seen.dtype == pl.String:
                # Identifiers are text, yet `patient_id % 10 < 3` is how people split them.
                number = "HUGEINT" if name.endswith("_id") else "DOUBLE"
                query = _expression(f"CAST(x AS {number})")["statements"][0]["node"]
                [cast] = query["select_list"]
                cast["child"] = dict(operand)
                operand.clear()
                operand.update(cast)
    return json.dumps(tree), [column.alias(name) for name, column in columns.items()]


@lru_cache(maxsize=1024)
def _spelled(tree: str) -> str:
    with _borrowed() as connection:
        [(select,)] = connection.execute("SELECT json_deserialize_sql(?)", [tree]).fetchall()
    return select


def _without_unknowns(rows: pl.DataFrame, sql: str) -> pl.DataFrame:
    """`Unknown` is not `No`: it leaves a condition undecided, unless the SQL names the word."""
    if pl.String not in rows.dtypes:
        return rows
    words = [word for word in UNKNOWN if not re.search(rf"'%?{re.escape(word)}%?'", sql, re.I)]
    text = pl.col(pl.String)
    return rows.with_columns(pl.when(~text.str.to_lowercase().is_in(words)).then(text))


def evaluate(frame: pl.DataFrame, expressions: Mapping[str, str]) -> pl.DataFrame:
    """One column for each expression, row by row. Each may use the ones before it.

    Names, and text in comparisons, match in any letter case.
    """
    results: list[pl.Series] = []
    if not expressions:
        return pl.DataFrame()
    for name, sql in expressions.items():
        tree, used = _bind(sql, frame)
        select = _spelled(tree)
        rows = frame.select(pl.int_range(pl.len()).alias("__position"), *used)
        with _borrowed(frame.estimated_size()) as connection:
            connection.register("cases", _without_unknowns(rows, sql).to_arrow())
            results.append(_run(connection, select, sql).alias(name))
        if len(results[-1]) != len(frame) or results[-1].dtype.is_nested():
            raise InputError(f"`{sql}` must give one value for each case.")
        frame = frame.with_columns(results[-1])
    return pl.DataFrame(results)


def meets(frame: pl.DataFrame, condition: str, key: str) -> pl.Series:
    """Whether each row meets the condition that a study gives under `key`; null if undecided."""
    met = evaluate(frame, {key: condition}).to_series()
    if met.dtype != pl.Boolean:
        raise InputError(
            f"{key}: '{condition}' is not true or false. Write a comparison, such as 'age >= 18'."
        )
    return met


def _run(connection: "DuckDBPyConnection", select: str, sql: str) -> pl.Series:
    import duckdb

    try:
        result = connection.sql(f"{select} AS result, __position FROM cases").pl()
    except duckdb.Error as error:
        raise InputError(f"In `{sql}`: {str(error).splitlines()[0]}") from None
    return result.sort("__position")["result"]
