"""What a run is asked to do: its seeds, its folder and its settings, checked before anything is written."""

import logging
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from os.path import isdir, isfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..inputs import known, lists, seeds
from ..model import UsageError
from ..policy import access, urls
from ..settings import DEFAULTS, FLAGS, Life, Settings, as_flags, flag_name, read_settings
from ..store.database import Store
from ..store.folder import CRAWLS, StateFolder

log = logging.getLogger(__name__)

_FOLDER_BASE = "http://localhost/"


@dataclass
class Plan:
    given: dict[str, Any]
    """The settings that this run was given, checked."""
    folder: StateFolder
    sources: list[seeds.Source]
    built_site: tuple[str, str] | None = None
    """A folder to serve, and its base URL."""
    passwords: seeds.Passwords = field(default_factory=dict)

    def seeds(self) -> Iterator[seeds.Seed]:
        return (seed for source in self.sources for seed in source.read())


def make_plan(targets: Sequence[str], given: Mapping[str, Any], cleanup: ExitStack) -> Plan:
    """With no seeds at all, the plan is to resume."""
    given = dict(given)
    if config := given.get("config"):
        listed, configured = _read_config(config)
        if targets or given.get("seeds"):
            listed, configured["seeds"] = [], ()
        targets, given = [*listed, *targets], configured | given
    _take_user_agent(given)
    if any(_is_folder(target, given) for target in targets):
        return _plan_for_folder(targets, given)
    if given.get("base_url"):
        raise UsageError("--base-url needs a FOLDER to crawl")
    for target in filter(isfile, targets):
        if target.lower().endswith((".html", ".htm")):
            raise UsageError(
                f"{target} is a file: to crawl a built site, give its folder, {Path(target).parent}/"
            )
        raise UsageError(f"{target} is a file: for a list of URLs use --seeds {target}")
    sources = [seeds.from_urls(targets)] if targets else []
    sources += [seeds.from_file(name, cleanup) for name in given.get("seeds", ())]
    if not sources:
        if config and not _has_crawl(given.get("state")):
            raise UsageError(f"--config {config} has no urls or seeds, and there is no crawl to resume")
        return Plan(given, StateFolder.existing(given.get("state")), [])
    first, *_ = [seeds.first_seed(source) for source in sources]
    stems = [Path(name).stem for name in given.get("seeds", ()) if isfile(name)]  # noqa: PTH113
    return Plan(
        given, _folder(given, stems[0] if stems else first.url.partition("//")[2].partition("?")[0]), sources
    )


def _has_crawl(state: str | None) -> bool:
    return any(StateFolder(path).exists() for path in ([Path(state)] if state else CRAWLS.glob("*")))


def _take_user_agent(given: dict[str, Any]) -> None:
    """As a header it is no secret, and robots.txt must be read for the name that is sent."""
    for header in given.get("header", ()):
        name, _, value = header.partition(":")
        if name.strip().lower() == "user-agent" and value.strip():
            given["user_agent"] = value.strip()
            given["header"] = tuple(it for it in given["header"] if it != header)


def _folder(given: Mapping[str, Any], name: str) -> StateFolder:
    safe = re.sub(r"[^\w.-]+", "-", name).strip("-.")[:80] or "crawl"
    return StateFolder(Path(given.get("state") or CRAWLS / safe))


def _is_folder(target: str, given: Mapping[str, Any]) -> bool:
    if re.match(r"\.{1,2}(/|$)|/(?!/)|(?!localhost/)[\w-]+/", target) and not Path(target).exists():
        raise UsageError(f"there is no folder {target}, and it is not a URL")
    # A folder named like a host is more likely a mirror of it. ./example.org says otherwise.
    return isdir(target) and (bool(given.get("base_url")) or not lists.looks_like_url(target))  # noqa: PTH112


def _plan_for_folder(targets: Sequence[str], given: dict[str, Any]) -> Plan:
    if len(targets) > 1 or given.get("seeds"):
        raise UsageError("a FOLDER is crawled alone, without other seeds")
    site = Path(targets[0]).resolve()
    source = seeds.from_urls([given.get("base_url") or _FOLDER_BASE]).storable()
    base = source.urls[0].partition("?")[0].removesuffix("/") + "/"
    pages = [base]
    if not any(site.glob("index.htm*")):
        pages = [base + quote(bytes(page.relative_to(site))) for page in sorted(site.rglob("*.htm*"))]
    if not pages:
        raise UsageError(f"{targets[0]} holds no HTML file")
    name = str(site.relative_to(Path.cwd())) if Path.cwd() in site.parents else site.name
    return Plan(given | {"restart": True}, _folder(given, name), [seeds.from_urls(pages)], (str(site), base))


def _read_config(path: str) -> tuple[list[str], dict[str, Any]]:
    """The URLs and the settings in a TOML file. Paths in it are relative to the file."""
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read --config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"--config {path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"--config {path} is not valid TOML: {error}") from None

    def beside(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(beside, value))
        is_relative = isinstance(value, str) and value not in ("", "-", "none") and value[0] != "~"
        return str(Path(path).parent / value) if is_relative else value

    listed = [str(url) for key in ("url", "urls") for url in _as_list(table.pop(key, []))]
    listed = [beside(it) if isdir(beside(it)) and not lists.looks_like_url(it) else it for it in listed]  # noqa: PTH112
    if "seeds" in table:
        listed += [seed for seed in _as_list(table["seeds"]) if "://" in str(seed)]
        table["seeds"] = [seed for seed in _as_list(table["seeds"]) if seed not in listed]
    for key, value in table.items():
        if (flag := FLAGS.get(key.replace("-", "_"))) and (flag.metavar or "").startswith(("FILE", "DIR")):
            table[key] = beside(value)
    return listed, read_settings(table, lambda name: f"{path}: {flag_name(name)[2:]}")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def inherit(plan: Plan, store: Store) -> dict[str, Any]:
    """The stored settings that still hold. Takes up the stored FOLDER too, for a resume."""
    if not plan.sources and (built_site := store.meta.get("built_site")):
        plan.built_site = tuple(built_site)
    if plan.given.get("forget_settings"):
        return {}
    stored = read_settings(store.meta.get("settings", {}))
    if has_reached_page_limit(store):
        del stored["max_pages"]
    return {name: value for name, value in stored.items() if name not in plan.given}


def has_reached_page_limit(store: Store) -> bool:
    limit = store.meta.get("settings", {}).get("max_pages")
    return limit is not None and store.hosts.totals()[2] >= limit


def settle(plan: Plan, inherited: Mapping[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """The settings of this run, and the part of them to store."""
    chosen = {**inherited, **plan.given}
    settings = Settings(**chosen)
    if inherited:
        log.info("Stored settings: %s (--forget-settings drops them)", shlex.join(as_flags(inherited)))
    if plan.built_site:
        settings = replace(settings, base_url=plan.built_site[1], scope=chosen.get("scope", "prefix"))
    if settings.checks_links and not settings.links:
        raise UsageError("a link check needs the link graph, which --no-links drops: give --links")
    if settings.redis:
        refused = {"--warc": settings.warc, "--no-verify": not settings.verify, "a FOLDER": plan.built_site}
        for name in filter(refused.get, refused):
            raise UsageError(f"{name} cannot be used with --redis")
    if settings.proxy:
        chosen["proxy"] = urls.without_credentials(settings.proxy)
    return settings, {
        k: v for k, v in chosen.items() if k in FLAGS and FLAGS[k].life is Life.STORED and v != DEFAULTS[k]
    }


def check_lists(plan: Plan) -> None:
    known.check(
        [it for it in plan.given.get("known", ()) if Path(it).resolve() != plan.folder.path.resolve()]
    )
    for path in plan.given.get("block", ()):
        if not isfile(path):  # noqa: PTH113
            raise UsageError(f"cannot read --block {path}: there is no such file")


def check_same_crawl(plan: Plan, store: Store) -> None:
    """New seeds must have something to do with the stored ones."""
    stamps = {*store.meta.get("loaded_seeds", []), *(source.stamp for source in seeds.pending(store))}
    if not plan.sources or not store.sites.first(1) or stamps & {source.stamp for source in plan.sources}:
        return
    if not any(store.sites.has_host(urls.without_www(urls.origin(seed.url).host)) for seed in plan.seeds()):
        raise UsageError(
            f"{plan.folder.path} holds a crawl of {', '.join(store.sites.first(3))}, and these seeds "
            "share no host with it: use --state for another folder, or --restart to replace it"
        )


def check_secrets_given(plan: Plan, store: Store) -> None:
    """Secrets are never stored, and a crawl that went on without them would record the wrong pages."""
    given = plan.given
    if store.meta.get("used_secrets"):
        for seed in plan.seeds():
            seeds.note_password(seed, plan.passwords)
    if given.get("forget_settings"):
        return
    if store.meta.get("used_secrets") and not (plan.passwords or given.get("header") or given.get("cookies")):
        raise UsageError(
            "this crawl used secrets, which are never stored: give its -H, --cookies or passwords again "
            "(or --forget-settings, to go on without)"
        )
    if store.meta.get("used_proxy_password") and "proxy" not in given:
        raise UsageError("this crawl's proxy has a password, which is never stored: give --proxy again")


def check_secrets_aimed(plan: Plan, settings: Settings, stored_sites: list[str]) -> None:
    origins = (urls.origin(seed.url) for seed in plan.seeds())
    if settings.secrets_for and plan.sources and not any(access.is_named(it, settings) for it in origins):
        log.warning("--secrets-for names none of the seeds' hosts, so they get no headers or cookies")
    if settings.login_header and not settings.secrets_for:
        sites = dict.fromkeys(stored_sites)
        for seed in plan.seeds():
            sites[urls.origin(seed.url).site] = None
            if len(sites) > 1:
                break
        if len(sites) > 1:
            raise UsageError(
                f"the seeds span several sites ({', '.join(islice(sites, 2))}): say with --secrets-for HOST "
                f"which of them gets the {settings.login_header} header"
            )
