"""What whole columns showed about their coding, which a single new case could not."""

from dataclasses import dataclass, field

import polars as pl

from periop.extract.options import AS_GIVEN, ReadingOptions, Term


@dataclass
class Learned:
    """A saved model keeps it as settings, so that new data is read as its own was."""

    missing: dict[str, list[str]] = field(default_factory=dict)  # codes, by column
    sex: dict[str, list[str]] = field(default_factory=dict)  # letters that others decided
    as_given: list[str] = field(default_factory=list)  # weight or height, in no unit of periop's
    # The columns that `derive` replaced, as they were, beside patient_id.
    before_derive: pl.DataFrame = field(default_factory=pl.DataFrame)
    converted: dict[str, float] = field(default_factory=dict)  # weight or height: by what factor

    def added_to(self, options: ReadingOptions) -> dict[str, object]:
        """The settings that change, for `model_copy`."""
        missing = {
            name: [*options.missing.get(name, []), *codes] for name, codes in self.missing.items()
        }
        terms = {level: Term(synonyms=letters) for level, letters in self.sex.items()}
        terminology = dict(options.terminology)
        if terms:
            terminology["sex"] = terms | terminology.get("sex", {})
        return {
            "missing": options.missing | missing,
            "terminology": terminology,
            "units": options.units | dict.fromkeys(self.as_given, AS_GIVEN),
        }
