"""Merging a run's settings with those that earlier runs have stored."""

import logging
import shlex
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from ..core.settings import Settings
from ..core.settings.flags import Life
from .settings import DEFAULTS, FLAGS, as_flags, build_settings, read_settings

log = logging.getLogger(__name__)


def with_implied(given: Mapping[str, Any]) -> dict[str, Any]:
    implied = {other: True for name, flag in FLAGS.items() if given.get(name) for other in flag.implies}
    return {**implied, **given}


def merge(
    given: Mapping[str, Any], stored: Mapping[str, Any], base_url: str | None
) -> tuple[Settings, dict[str, Any]]:
    """The settings of this run, and the part of them to store. A crawl of a folder has a `base_url`."""
    inherited = {name: value for name, value in read_settings(stored).items() if name not in given}
    chosen = {**inherited, **given}
    settings = build_settings(chosen)
    if inherited:
        log.info("Stored settings: %s (--forget-settings drops them)", shlex.join(as_flags(inherited)))
    if base_url:
        settings = build_settings({"scope": "prefix", **chosen, "base_url": base_url})
    if settings.proxy:
        parts = urlsplit(settings.proxy)
        chosen = chosen | {"proxy": parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()}
    kept = (name for name in chosen if name in FLAGS and FLAGS[name].life is Life.STORED)
    # Given by name, even the default --max-bytes cuts an archive.
    return settings, {
        name: chosen[name] for name in kept if chosen[name] != DEFAULTS[name] or name == "max_bytes"
    }
