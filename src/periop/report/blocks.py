"""What a page is made of. Every string is plain text, and is escaped wherever it is written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

NOT_A_DEVICE = (
    "periop is research software, not an approved medical device. "
    "Do not use its output alone to decide a patient's care."
)
SYNTHETIC = "Synthetic data"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # set in bold before the text


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Concerns:
    """A box that asks for attention."""

    title: str
    items: list[Paragraph]


@dataclass(frozen=True)
class Table:
    """Saved as tables/NAME.csv: `data` if given (unrounded), else what is shown."""

    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the rest hold numbers
    data: pl.DataFrame | None = None
    folded: bool = False


@dataclass(frozen=True)
class Figure:
    """Saved as figures/NAME.svg and .png."""

    name: str
    title: str
    caption: str
    draw: "Callable[[Canvas], object]"


@dataclass(frozen=True)
class Bar:
    """A labeled stretch of a scale from 0 to 1, with a mark at `point`."""

    label: str
    text: str
    start: float | None = None
    end: float | None = None
    point: float | None = None
    style: str = ""


@dataclass(frozen=True)
class Card:
    """Bars drawn by the page itself, so they stay legible on a phone."""

    title: str
    subtitle: str
    bars: list[Bar]
    scale: tuple[str, str]  # the words at its two ends
    verdict: str


Block = Heading | Paragraph | Code | Concerns | Table | Figure | Card


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    in_word: bool = False  # its text too goes into the Word document, not only its tables


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    synthetic: bool
    sections: list[Section]

    def blocks(self) -> Iterator[Block]:
        for section in self.sections:
            yield from section.blocks
