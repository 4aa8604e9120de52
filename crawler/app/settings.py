"""Every setting of the kernel and of the features: reading them, and building `Settings` from them."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import reduce
from operator import or_
from typing import Any

from ..core.errors import UsageError
from ..core.settings import Settings, readers
from ..core.settings.flags import Life, Topic, flag_name
from ..features.registry import FEATURES

_LIFTED_BODY_BYTES = 100_000_000  # About the largest page that fits in a parser's memory.
_MAX_BODY_BYTES = 10**9

_DECLARED = {name: flag for feature in FEATURES for name, flag in feature.settings.declared().items()}
FLAGS = dict(sorted(_DECLARED.items(), key=lambda item: list(Topic).index(item[1].topic)))
DEFAULTS = {name: flag.default for name, flag in FLAGS.items()}


def build_settings(chosen: Mapping[str, Any]) -> Settings:
    """From what `read_settings` gives, or a store holds."""
    own = {each.name: chosen[each.name] for each in fields(Settings) if each.name in chosen}
    if (given := own.get("max_bytes")) == "none":
        own["max_bytes"] = _LIFTED_BODY_BYTES
    elif given:
        own |= {"max_bytes": min(given, _MAX_BODY_BYTES), "explicit_max_bytes": given}
    settings = Settings(**own, chosen=chosen, flags=FLAGS)
    needs = reduce(or_, (feature.needs(settings) for feature in FEATURES))
    return replace(settings, needs=needs, assets=settings.assets or needs.assets)


def read_settings(given: Mapping[str, Any], label: Callable[[str], str] = flag_name) -> dict[str, Any]:
    """Check names and values, as flags, config keys or keywords spell them. `label` names one at fault."""
    checked = {}
    for spelling, value in given.items():
        name = spelling.lstrip("-").replace("-", "_").lower()
        negated = name.startswith("no_") and isinstance(DEFAULTS.get(name[3:]), bool)
        name = name[3:] if negated else name
        if name not in FLAGS:
            hints = [f" (did you mean {hint}?)" for hint in difflib.get_close_matches(name, FLAGS, 1)]
            raise UsageError(f"{label(name)} is not a setting{''.join(hints)}")
        try:
            checked[name] = not readers.switch(value) if negated else _read(name, value)
        except ValueError as error:
            raise UsageError(f"{label(name)} {error}") from None
    return checked


def _read(name: str, value: Any) -> Any:
    default, read = DEFAULTS[name], FLAGS[name].read
    if isinstance(default, tuple):
        if isinstance(value, Mapping) and name in _PAIRED:
            value = [f"{key}{_PAIRED[name]}{item}" for key, item in value.items()]
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return tuple(read(item) for item in items if item != "")  # An empty value clears a stored list.
    if name == "max_bytes" and value is None:
        return "none"
    if value is None or (default is None and value == "none" and FLAGS[name].life is Life.STORED):
        return default
    return read(value)


_PAIRED = {"header": ": ", "extract": "=", "resolve": ":"}
"""Repeatable settings that TOML and Python may also give as a table."""


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    """The words that would give these settings on the command line."""
    words = []
    for name, value in settings.items():
        if isinstance(value, bool):
            words.append(flag_name(name if value else f"no_{name}"))
            continue
        for item in value if isinstance(value, tuple) else [value]:
            words += [flag_name(name), f"{item:g}" if isinstance(item, float) else str(item)]
    return words
