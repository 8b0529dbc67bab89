"""Bytes to text, for every file that a user writes or exports."""

import io
import re

WESTERN = "cp1252"
# The code pages that are told apart without help, by the names that users know. Given every one,
# the library mistakes short texts.
CODE_PAGES = {WESTERN: "windows-1252", "gb18030": "gbk", "cp1251": "windows-1251"}

_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][A-Za-z\x80-\xff]*")
_ENOUGH = 256  # bytes; the library takes fewer for noise


def encoding_of(sample: bytes, stated: str | None = None) -> str:
    """UTF-8, UTF-16 or one of `CODE_PAGES`; a `stated` encoding takes the place of the last."""
    if sample.isascii() and b"\0" not in sample:
        return stated or "utf_8"
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import iana_name

    # UTF-16 fits almost any bytes, so it is offered only where a text begins as it would.
    wide = ["utf_16", "utf_16_le" if sample[0] else "utf_16_be"] if b"\0" in sample[:8] else []
    words = dict.fromkeys(_WORD.findall(sample))
    pages = [iana_name(stated, strict=False)] if stated else [WESTERN]
    # Western accents stand among plain letters. Other scripts make whole words without any.
    foreign = [word for word in words if min(word) > 127 and len(word) > 1]
    if not (stated or wide) and 2 * len(foreign) > len(words) and len(b"".join(foreign)) > 3:
        pages = [*CODE_PAGES]
    text = b" ".join(words) + b" "  # the library reads a few stretches, and might see none
    matches = from_bytes(
        sample[: len(sample) // 2 * 2] if wide else text * (1 + _ENOUGH // len(text)),
        cp_isolation=["utf_8", *wide, *pages],
        threshold=100,
        preemptive_behaviour=False,
    )
    mess = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    # Few texts are UTF-8 by chance, and the library finds even "Sí" a little messy.
    weights = {"utf_8": 1 if wide else 0.25 if stated else 0, **dict.fromkeys([*wide, pages[0]], 1)}
    return min(
        (name for name in ("utf_8", *wide, *pages) if name in mess),
        key=lambda name: (mess[name] + 0.15) * weights.get(name, 4),
        default=pages[0],
    )


def decode(content: bytes, encoding: str | None = None) -> str:
    """With no byte-order mark, and a line feed at the end of each line."""
    encoding = encoding or encoding_of(content)
    text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    return text.lstrip("\ufeff")
