"""Something wrong with the data or the study: where it is, what it does, and how to fix it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, get_args

from periop.core.errors import InputError

# Worst first: the job stops; a file or column is not read; rows are dropped; values are left
# missing; or the values are used, and the reader should know how.
Effect = Literal["stops", "unread", "dropped", "missing", "kept"]


@dataclass(frozen=True)
class Problem:
    """One problem, however many rows have it.

    Attributes:
        table: One of periop's tables, or "" where the problem belongs to none.
        column: The column, test, signal or drug; for an unread file, its name.
        issue: What is wrong. For a problem that stops the job it is a whole sentence, which may
            quote a value. For any other it is a few words that hold no patient's data.
        rows: How many rows have it, or 0 where they were not counted.
        effect: What periop does about it.
        fix: A sentence on how to correct the data.
        setting: A line for the study that would settle it, such as `missing: [-99]`.
    """

    table: str
    column: str
    issue: str
    rows: int = 0
    effect: Effect = "stops"
    fix: str = ""
    setting: str = ""

    @property
    def without_setting(self) -> str:
        """For someone who can correct the data but not the study, such as a server's client."""
        if self.effect == "stops":
            return f"{self.issue} {self.fix}".strip()
        place = ".".join(filter(None, (self.table, self.column)))
        count = f"{self.rows:,} " if self.rows else ""
        return f"{place}: {count}{self.effect} ({self.issue}). {self.fix}".strip()

    def __str__(self) -> str:
        if not self.setting:
            return self.without_setting
        lead = "Or, in the study," if self.fix else "In the study,"
        return f"{self.without_setting} {lead} write {self.setting}"


class ProblemError(InputError):
    """The problems that stop a job, one to a line."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    @property
    def without_setting(self) -> str:
        return "\n".join(problem.without_setting for problem in self.problems)


def worst_first(problems: Iterable[Problem]) -> list[Problem]:
    """Each problem once: by its effect, and then by how many rows have it."""
    effects = get_args(Effect)
    return sorted(
        dict.fromkeys(problems), key=lambda each: (effects.index(each.effect), -each.rows)
    )


@contextmanager
def collected(problems: list[Problem], table: str = "", column: str = "") -> Iterator[None]:
    """Add whatever stops the block to `problems` and go on, so that one pass finds them all."""
    try:
        yield
    except ProblemError as error:
        problems += error.problems
    except InputError as error:
        problems.append(Problem(table, column, str(error)))


def raise_all(problems: Iterable[Problem]) -> None:
    """Stop if any of the problems stops a job."""
    if stops := [each for each in worst_first(problems) if each.effect == "stops"]:
        raise ProblemError(*stops)
