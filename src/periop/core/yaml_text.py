"""YAML read strictly: no repeated key, and no nesting or aliases without end."""

import re
from typing import Any

import yaml

from periop.core.errors import InputError

MOST_VALUES = 200_000
DEEPEST = 30
_BASE_8_OR_60 = re.compile(r"0\d|.*:")


def parse_yaml(text: str | bytes) -> Any:
    try:
        if root := yaml.compose(text, yaml.SafeLoader):
            _check(root)
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(
            f"{line}not valid YAML ({error.problem}). Indent with spaces, and put text that holds "
            "any of : # @ \\ , [ { in single quotes."
        ) from None
    except RecursionError:
        raise InputError(f"nested more than {DEEPEST} deep.") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"not valid YAML ({error}).") from None


def _check(root: yaml.Node) -> None:
    waiting, seen = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        seen += 1
        if depth > DEEPEST or seen > MOST_VALUES:
            raise InputError(f"nested more than {DEEPEST} deep, or over {MOST_VALUES:,} values.")
        if node.tag.endswith(":int") and _BASE_8_OR_60.match(str(node.value)):
            line = node.start_mark.line + 1
            raise InputError(f"line {line}: put {node.value} in quotes, or it is another number.")
        if isinstance(node, yaml.SequenceNode):
            waiting += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            keys = set()
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode):
                    if key.value in keys:
                        line = key.start_mark.line + 1
                        raise InputError(f"line {line}: '{key.value}' is given twice. Keep one.")
                    keys.add(key.value)
                waiting += [(key, depth + 1), (value, depth + 1)]
