"""Checking a study's settings for an estimator against the estimator's own signature."""

import inspect
from functools import cache
from typing import Any, get_type_hints

from pydantic import create_model

from periop.core.options import Options, parse_options


def checked_settings(estimator: type, given: dict[str, Any]) -> dict[str, Any]:
    """The settings in their declared types: YAML reads `1e-4` as text."""
    if not given:
        return {}
    if own_check := getattr(estimator, "checked_settings", None):
        return own_check(given)
    options = parse_options(_options_of(estimator), given)
    return {name: getattr(options, name) for name in given}


@cache
def _options_of(estimator: Any) -> type[Options]:
    types = get_type_hints(estimator.__init__, include_extras=True)
    fields: dict[str, Any] = {
        name: (types.get(name, Any), parameter.default)
        for name, parameter in inspect.signature(estimator).parameters.items()
        if name != "random_state"
    }
    return create_model(estimator.__name__, __base__=Options, **fields)
