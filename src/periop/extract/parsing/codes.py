"""Diagnosis and procedure codes, however they are written."""

import re


def normalize_code(code: str) -> str:
    """Upper case, with no dot or space; leading zeros stay."""
    return re.sub(r"[.\s]", "", code).upper()


def normalize_system(system: str) -> str:
    """`icd9`, `icd10`, or the name as it stands, in lower case."""
    text = system.casefold()
    match = re.fullmatch(r"(?:.*icd)?[ _-]*(9|10)(?:\.0)?[ _-]*(?:cm|pcs|gm|am|ca|proc)?", text)
    return f"icd{match[1]}" if match else text
