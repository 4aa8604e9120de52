"""Merging a run's settings with those that earlier runs have stored."""

import logging
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from ..core.model import UsageError
from ..core.settings import DEFAULTS, FLAGS, Life, Settings, as_flags, read_settings

log = logging.getLogger(__name__)


def with_implied(given: Mapping[str, Any]) -> dict[str, Any]:
    implied = {"sitemaps": True, "assets": True, "check_anchors": True} if given.get("audit") else {}
    return {**implied, **given}


def merge(
    given: Mapping[str, Any], stored: Mapping[str, Any], base_url: str | None
) -> tuple[Settings, dict[str, Any]]:
    """The settings of this run, and the part of them to store. A crawl of a folder has a `base_url`."""
    inherited = {name: value for name, value in read_settings(stored).items() if name not in given}
    chosen = {**inherited, **given}
    settings = Settings.of(chosen)
    if inherited:
        log.info("Stored settings: %s (--forget-settings drops them)", shlex.join(as_flags(inherited)))
    if base_url:
        settings = replace(settings, base_url=base_url, scope=chosen.get("scope", "prefix"))
    _check_together(settings)
    if given.get("revisits") and not settings.warc:
        raise UsageError("--revisits is about archives: give --warc too")
    if given.get("wait_for") and not (settings.renders or settings.handle):
        raise UsageError("--wait-for is about rendered pages: give --render auto or --render always too")
    if settings.proxy:
        parts = urlsplit(settings.proxy)
        chosen["proxy"] = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    kept = (name for name in chosen if name in FLAGS and FLAGS[name].life is Life.STORED)
    # Given by name, even the default --max-bytes cuts an archive.
    return settings, {it: chosen[it] for it in kept if chosen[it] != DEFAULTS[it] or it == "max_bytes"}


def _check_together(settings: Settings) -> None:
    if settings.checks_links and not settings.links:
        raise UsageError("a link check needs the link graph, which --no-links drops: give --links")
    if settings.each and settings.handle:
        raise UsageError(
            "--each cannot be used with a script, whose handlers make the items (--each none drops it)"
        )
    if settings.each and not settings.extract:
        raise UsageError("--each needs the fields of an item: --extract NAME=CSS")
    if settings.part:
        whole = {"--audit": settings.audit, "--fail-on-broken": settings.fail_on_broken}
        for name in (name for name, it in {**whole, "--junit": settings.junit}.items() if it):
            raise UsageError(f"{name} cannot be used with --part, since no part sees the whole crawl")
        if settings.base_url:
            raise UsageError("a FOLDER cannot be used with --part, since it is one site")
    if settings.redis:
        warc = settings.warc and not settings.part
        refused = {"--warc": warc, "--no-verify": not settings.verify, "a FOLDER": settings.base_url}
        for name in filter(refused.get, refused):
            raise UsageError(f"{name} cannot be used with --redis")
