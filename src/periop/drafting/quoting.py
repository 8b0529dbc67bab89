"""Text from the data, made safe for YAML, for SQL and for comments."""

import re
from typing import Any

import yaml


def _reads_back(text: str) -> bool:
    """Not `no`, `007` or `2021-03-04`, which YAML would take for something else."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))
    return tag.endswith(":str") and not text.startswith("...")


def yaml_text(text: str) -> str:
    if re.fullmatch(r"[\w./][\w./-]*( [\w.-]+)*", text, re.ASCII) and _reads_back(text):
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).strip()


def yaml_value(value: Any) -> str:
    """Text, a number, or a list or mapping of them, on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{yaml_text(k)}: {yaml_value(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(yaml_value, value))}]"
    return yaml_text(value) if isinstance(value, str) else str(value).lower()


def comment(text: str) -> str:
    """One printable line."""
    return "# " + " ".join("".join(c if c.isprintable() else " " for c in text).split())


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
