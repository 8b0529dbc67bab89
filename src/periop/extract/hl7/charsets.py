"""Bytes to text, where each message may name its own character set in MSH-18."""

import codecs
import re

from periop.core.decoding import WESTERN, decode, encoding_of

# HL7 table 0211, apart from its 8859/N. ASCII and UNICODE say nothing that the bytes do not.
_CHARACTER_SETS = {
    "8859/1": WESTERN,  # which is what its senders mostly mean
    "UNICODE UTF-8": "utf-8",
    "GB 18030-2000": "gb18030",
    "BIG-5": "cp950",
    "KS X 1001": "cp949",
    "ISO IR14": "iso2022_jp_ext",
    "ISO IR87": "iso2022_jp_ext",
    "ISO IR159": "iso2022_jp_ext",
}
# Senders also write names such as windows-1251, but not every codec is a character set.
_CODE_PAGE = re.compile(
    r"utf-8$|iso8859|iso2022|cp(125\d|9\d\d|8[56]\d|874)$|gb|big5|euc|shift|koi8"
)
_MESSAGE_START = re.compile(rb"(?<=[\r\n\x0b])(?=MSH\W)")
_HEADER = re.compile(rb"MSH(\W)[^\r\n]*")
_CHARACTER_SET_FIELD = 17  # MSH-18, as MSH-1 is the separator itself


def decode_messages(content: bytes, encoding: str | None = None) -> str:
    """The text of one message or of a file of them.

    Args:
        content: The bytes as they came.
        encoding: The study's `encoding`. It overrules MSH-18, which senders do get wrong.
    """
    if b"\0" in content[:8] or (content.isascii() and b"\x1b" not in content):
        return decode(content)  # UTF-16, or nothing to decide
    pieces = _MESSAGE_START.split(content)
    declared = [encoding or _declared(piece) for piece in pieces]
    # One short message says too little about its encoding, so the rest are judged together.
    others = encoding_of(b"".join(p for p, own in zip(pieces, declared, strict=True) if not own))
    return "".join(
        decode(piece, "utf-8" if _is_utf8(piece) and not _is_wide(own) else own or others)
        for piece, own in zip(pieces, declared, strict=True)
    )


def _declared(message: bytes) -> str | None:
    if not (header := _HEADER.search(message)):
        return None
    # A two-byte character earlier in the header can hold the separator, and so shift the fields.
    for field in header[0].split(header[1])[_CHARACTER_SET_FIELD:][:3]:
        for name in field.decode("ascii", "replace").strip().upper().split("~"):
            try:
                codec = codecs.lookup(_CHARACTER_SETS.get(name, name.replace("8859/", "iso8859-")))
            except (LookupError, ValueError):
                continue
            if _CODE_PAGE.match(codec.name) and (codec.name != "utf-8" or _is_utf8(message)):
                return codec.name
    return None


def _is_wide(encoding: str | None) -> bool:
    """Whether its text can be valid UTF-8 by chance: one of single bytes hardly can."""
    name = codecs.lookup(encoding).name if encoding else ""
    return bool(re.match(r"gb|big5|euc|shift|cp9|iso2022", name))


def _is_utf8(content: bytes) -> bool:
    """Interface engines often turn a message into UTF-8 and leave its MSH-18 as it was."""
    try:
        content.decode("utf-8")
    except UnicodeDecodeError:
        return False
    return True
