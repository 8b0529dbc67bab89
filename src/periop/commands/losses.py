"""Tell the terminal, briefly, what a job dropped or left unread."""

from periop.core.errors import count_of
from periop.core.progress import note
from periop.extract.quality import DATE_ONLY, Quality
from periop.report.wording import printable
from periop.review.grouping import grouped

_MOST_LINES = 4  # of each effect, so that unread columns never crowd out dropped rows
_MOST_NAMES = 5


def note_losses(quality: Quality) -> None:
    """Worst first, on standard error. Dates without a time are told too: they hold values back."""
    groups = grouped(p for p in quality.problems() if p.effect != "kept" or p.issue == DATE_ONLY)
    effects = [group.effect for group in groups]
    shown = [g for place, g in enumerate(groups) if place - effects.index(g.effect) < _MOST_LINES]
    for group in shown:
        note(printable(group.sentence(_MOST_NAMES)))
    if rest := len(groups) - len(shown):
        note(f"And {count_of(rest, 'more problem')}. `periop check` lists all, with fixes.")
