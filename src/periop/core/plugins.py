"""Names that a study can use: periop's own, and those that installed packages register.

A plug-in is imported only when its name is asked for, and only from an installed package's entry
points. So a broken one harms no other study, and no file can choose a module to import.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import EntryPoint, distributions
from pathlib import Path
from typing import Any, Generic, TypeVar

from periop.core.errors import InputError, suggestion
from periop.core.progress import note

Item = TypeVar("Item")


@dataclass(frozen=True)
class Plugin:
    """A registered name, and the package that it comes from. `kind` is such as "model"."""

    kind: str
    name: str
    package: str
    version: str

    def check_installed(self) -> None:
        """For a saved model: stop unless the same package still registers this name."""
        versions = [found.version for found, _ in _installed(self.kind) if self._is(found)]
        needs = f"the {self.kind} '{self.name}' from the package {self.package} {self.version}"
        if not versions:
            raise InputError(f"This model needs {needs}, which is not installed. Install it.")
        if self.version not in versions:
            note(f"This model was made with {needs}. Version {versions[0]} may give other risks.")

    def code_state(self) -> list[Any]:
        """Changes when its files do, so that a cache is not fooled while it is being written."""
        root = sys.modules[_modules[self].partition(".")[0]]
        files = [
            path for folder in getattr(root, "__path__", []) for path in Path(folder).rglob("*")
        ]
        files = [path for path in files if path.is_file() and "__pycache__" not in path.parts]
        changed = [path.stat().st_mtime_ns for path in sorted(files) or [Path(str(root.__file__))]]
        return [self.name, self.version, changed]

    def _is(self, other: "Plugin") -> bool:
        return (self.name, self.package) == (other.name, other.package)


_modules: dict[Plugin, str] = {}


class Registry(Generic[Item]):
    """One kind of name. Packages add to it under the entry-point group `periop.<kind>s`.

    Args:
        kind: What it holds, such as "model".
        built_in: periop's own, which no plug-in can replace.
        adopt: Makes an item of a plug-in's name and object, or raises to say what is wrong.
    """

    def __init__(
        self, kind: str, built_in: Mapping[str, Item], adopt: Callable[[str, Any], Item]
    ) -> None:
        self.kind, self.built_in, self._adopt = kind, built_in, adopt
        self._loaded: dict[str, tuple[Plugin, Item]] = {}

    def names(self) -> list[str]:
        return [*self.built_in, *(plugin.name for plugin, _ in _installed(self.kind))]

    def get(self, name: str) -> Item | None:
        if name in self.built_in:
            return self.built_in[name]
        if name not in self._loaded:
            found = {each: point for each, point in _installed(self.kind) if each.name == name}
            if not found:
                return None
            if len(packages := sorted({each.package for each in found})) > 1:
                raise InputError(
                    f"The packages {' and '.join(packages)} each register the {self.kind} "
                    f"'{name}'. Uninstall all but one."
                )
            self._load(*next(iter(found.items())))
        return self._loaded[name][1]

    def named(self, name: str, noun: str = "") -> Item:
        """The item, or an error that suggests another name."""
        if (item := self.get(name)) is None:
            raise InputError(
                f"unknown {noun or self.kind} '{name}'. {suggestion(name, self.names())}"
            )
        return item

    def plugins(self, names: Iterable[str]) -> list[Plugin]:
        """Those of the names that came from plug-ins."""
        return [self._loaded[name][0] for name in dict.fromkeys(names) if name in self._loaded]

    def _load(self, plugin: Plugin, point: EntryPoint) -> None:
        try:
            self._loaded[plugin.name] = plugin, self._adopt(plugin.name, point.load())
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The {self.kind} '{plugin.name}' of the package {plugin.package} cannot be used "
                f"({type(error).__name__}: {error}). Fix or reinstall that package."
            ) from error
        _modules[plugin] = point.module


def subclass_of(base: Any, given: Any) -> Any:
    if not (isinstance(given, type) and issubclass(given, base)):
        raise TypeError(f"it must be a subclass of periop.plugins.{base.__name__}")
    return given


def _installed(kind: str) -> list[tuple[Plugin, EntryPoint]]:
    found = []
    for package in distributions():
        with suppress(ValueError, TypeError, KeyError):  # one package's metadata may be damaged
            for point in package.entry_points.select(group=f"periop.{kind}s"):
                found.append((Plugin(kind, point.name, package.name, package.version), point))
    return found
