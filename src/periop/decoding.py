"""Bytes to text, for every file that a user writes or exports."""

import io


def encoding_of(sample: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252. Given every code page, the library mistakes short texts."""
    if sample.isascii() and b"\0" not in sample:
        return "utf_8"
    from charset_normalizer import from_bytes

    # UTF-16 fits almost any bytes, so it is offered only where a text begins as it would.
    wide = ["utf_16", "utf_16_le" if sample[0] else "utf_16_be"] if b"\0" in sample[:8] else []
    matches = from_bytes(
        sample[: len(sample) // 2 * 2] if wide else sample,
        cp_isolation=["utf_8", *wide, "cp1252"],
        threshold=1,
        preemptive_behaviour=False,
    )
    ranked = sorted(matches, key=lambda match: (match.encoding != "utf_8", match.chaos))
    return ranked[0].encoding if ranked else "cp1252"


def decode(content: bytes, encoding: str | None = None) -> str:
    """With no byte-order mark, and a line feed at the end of each line."""
    encoding = encoding or encoding_of(content)
    text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    return text.lstrip("\ufeff")
