"""Every setting, declared once. Flags, their help, config keys and keywords all derive from here."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from importlib.util import find_spec
from typing import Any

from ... import __version__
from ..model import UsageError
from . import readers
from .headers import is_secret_header
from .tuning import Tuning

USER_AGENT = f"bloom-crawler/{__version__}"
DEFAULT_BODY_BYTES = 10_000_000
_LIFTED_BODY_BYTES = 100_000_000  # About the largest page that fits in a parser's memory.
_MAX_BODY_BYTES = 10**9


class Life(Enum):
    STORED = auto()  # Kept in the state folder for later runs.
    RUN = auto()
    COMMAND = auto()  # For one run, and only on the command line.
    LIBRARY = auto()  # For one run, and only from Python.


@dataclass(frozen=True)
class Flag:
    topic: str
    help: str
    read: readers.Reader = readers.switch
    metavar: str | None = None
    short: str | None = None
    life: Life = Life.STORED
    judges: bool = False
    """A change can alter which URLs are skipped."""
    of_worker: bool = False
    """A worker takes it from its own command line, not from the lead."""


def _topic(topic: str) -> Callable[..., Any]:
    def declare(default: Any, *details: Any, **more: Any) -> Any:
        return field(default=default, metadata={"flag": Flag(topic, *details, **more)})

    return declare


_start = _topic("Seeds and state")
_reach = _topic("What to crawl")
_limit = _topic("Limits")
_pace = _topic("Speed and politeness")
_entry = _topic("Getting in")
_check = _topic("Audits and link checks")
_script = _topic("Sites that need JavaScript")
_keep = _topic("What to keep")
_seen = _topic("The Bloom filter")
_many = _topic("Many machines")
_show = _topic("Output")
_RUN, _COMMAND = Life.RUN, Life.COMMAND


@dataclass(frozen=True, kw_only=True)
class Settings:
    # fmt: off
    seeds: tuple[str, ...] = _start(
        (), "A file of URLs to start from; - is standard input.", readers.path, "FILE", life=_RUN)
    column: str | None = _start(
        None, "The column of --seeds, --known or --block files that has the URLs, by name or from 1.",
        lambda value: readers.text(str(value)), "NAME|N")
    base_url: str | None = _start(
        None, "Where FOLDER will be published. [default: http://localhost/]",
        readers.url("https", "http"), "URL", life=_RUN)
    state: str | None = _start(
        None, "The folder that holds the crawl; an existing crawl is resumed. [default: crawls/NAME]",
        readers.path, "DIR", life=_RUN)
    restart: bool = _start(False, "Start over, keeping this crawl as the previous one.", life=_RUN)
    refresh: bool = _start(False, "Crawl again, asking only for what has changed.", life=_RUN)
    retry_failed: bool = _start(
        False, "Queue again the pages that ended in an error, 429 or 5xx.", life=_RUN)
    config: str | None = _start(
        None, "A TOML file with these flags' names as keys.", readers.path, "FILE", life=_RUN)
    forget_settings: bool = _start(False, "Drop the stored settings, and use the defaults.", life=_RUN)

    scope: str = _reach(
        "host", "How far from the seeds to go.", readers.choice("host", "domain", "prefix", "any"),
        "host|domain|prefix|any", judges=True)
    include: tuple[str, ...] = _reach(
        (), "Follow only URLs that match this regular expression.", readers.pattern, "RE", judges=True)
    exclude: tuple[str, ...] = _reach(
        (), "Skip URLs that match this regular expression.", readers.pattern, "RE", judges=True)
    follow_traps: bool = _reach(False, "Keep following URL patterns that look endless.", judges=True)
    strip_param: tuple[str, ...] = _reach(
        (), "Take this parameter off links; * stands for any text.", readers.text, "NAME", judges=True)
    prefer: tuple[str, ...] = _reach(
        (), "Fetch URLs that match this regular expression first.", readers.pattern, "RE", judges=True)
    follow: Callable[[str], object] | None = _reach(
        None, "Whether to follow a link.", readers.function, life=Life.LIBRARY)
    known: tuple[str, ...] = _reach(
        (), "Skip the URLs in this list, export or crawl.", readers.stored_path, "FILE|DIR")
    block: tuple[str, ...] = _reach(
        (), "Add this list's hosts to the crawl's blocklist.", readers.path, "FILE", life=_RUN)
    sitemaps: bool = _reach(False, "Also read each site's sitemaps.", judges=True)
    ignore_robots: bool = _reach(False, "Ignore robots.txt and nofollow.", judges=True)
    private: str = _reach(
        "seeds", "Which hosts may be at a non-public address.", readers.choice("seeds", "allow", "deny"),
        "seeds|allow|deny", judges=True)

    depth: int | None = _limit(
        None, "Follow links this far; 0 is the seeds alone.", readers.whole(0), "N", "-d", judges=True)
    max_pages: int | None = _limit(None, "Stop at this many pages, over all runs.", readers.whole(1), "N")
    max_pages_per_host: int | None = _limit(
        None, "Take at most this many pages from one host.", readers.whole(1), "N", judges=True)
    max_time: float | None = _limit(
        None, "Stop this run after a time such as 90, 10m or 2h.", readers.positive_seconds, "T", life=_RUN)
    max_bytes: int = _limit(
        DEFAULT_BODY_BYTES, "Cut a body at this size, after decompression. An archive is cut only if you "
        "give this.", readers.size_or_none, "N")

    concurrency: int = _pace(
        100, "Pages in flight at once.", readers.whole(1, 100_000), "N", "-c", of_worker=True)
    per_host: int = _pace(2, "Requests at once to one host.", readers.whole(1, 100_000), "N")
    delay: float | None = _pace(
        None, "Seconds between requests to a host, or its Crawl-delay if longer. "
        "[default: 0.25, or 0 on loopback]", readers.seconds, "S")
    timeout: float = _pace(30, "Seconds for a whole request.", readers.positive_seconds, "S")
    retries: int = _pace(2, "Further tries after a failure.", readers.whole(0, 100), "N")
    parsers: int | None = _pace(
        None, "Parser processes. [default: one a core, at most 4]", readers.whole(1, 256), "N",
        of_worker=True)

    user_agent: str = _entry(
        USER_AGENT, "The User-Agent header. Its first word picks the rules in robots.txt.", readers.text,
        "TEXT", judges=True)
    header: tuple[str, ...] = _entry(
        (), "Send this header to the seeds' hosts. Never stored.", readers.header, "'NAME: VALUE'", "-H",
        life=_RUN, of_worker=True)
    cookies: str | None = _entry(
        None, "A cookie file in Netscape's format. Never stored.", readers.cookie_file, "FILE",
        life=_RUN, of_worker=True)
    secrets_for: tuple[str, ...] = _entry(
        (), "Send headers and cookies to this host, and no other.", readers.text, "HOST")
    proxy: str | None = _entry(
        None, "An HTTP proxy. [default: from http_proxy and https_proxy]", readers.url("http", "https"),
        "URL", of_worker=True)
    resolve: tuple[str, ...] = _entry(
        (), "Connect to this address for this host.", readers.resolution, "HOST:ADDRESS", judges=True)
    ca_file: str | None = _entry(
        None, "Also trust these certificates (PEM).", readers.stored_path, "FILE", of_worker=True)
    insecure: bool = _entry(False, "Accept any TLS certificate.")

    audit: bool = _check(
        False, "Find what is wrong with the site, and write the report. Turns on --sitemaps, --assets and "
        "--check-anchors.", judges=True)
    skip_rule: tuple[str, ...] = _check((), "Leave out the findings of this rule.", readers.text, "ID")
    check_external: bool = _check(False, "Request each link that leaves the scope.", judges=True)
    assets: bool = _check(False, "Request images, scripts and style sheets too.", judges=True)
    check_anchors: bool = _check(False, "Check that each #fragment has a target.", judges=True)
    fail_on_broken: bool = _check(
        False, "List broken links and exit 3; exit 4 if the check is incomplete.", life=_COMMAND, judges=True)
    accept: tuple[int, ...] = _check(
        (), "Do not count this HTTP status as broken.", readers.whole(100, 999), "STATUS")
    recheck_after: float | None = _check(
        None, "Reuse another site's good answer from the previous crawl, for a time such as 24h.",
        readers.positive_seconds, "T")
    junit: str | None = _check(
        None, "Write the link check's result as JUnit XML.", readers.path, "FILE", life=_COMMAND, judges=True)

    render: str = _script(
        "never", "Run pages' scripts in a browser; auto does so only where that changes the page.",
        readers.choice("never", "auto", "always"), "never|auto|always")
    browser: str | None = _script(
        None, "Chromium, Chrome or Edge. Never stored. [default: the one that is installed]", readers.path,
        "PATH", life=_RUN, of_worker=True)
    sandbox: bool = _script(
        True, "Render even where the browser's sandbox cannot start. Only for sites that you trust. "
        "Never stored.", life=_RUN, of_worker=True)
    tabs: int = _script(4, "Pages that are rendered at once.", readers.whole(1, 256), "N", of_worker=True)
    wait_for: str | None = _script(
        None, "Wait until a rendered page has a match for this.", readers.text, "CSS")
    scroll: int = _script(
        5, "Times to scroll to the end of a rendered page, while it grows.", readers.whole(0, 10_000), "N")

    content: str | None = _keep(
        None, "Keep each page's content.", readers.choice("text", "markdown", "html"), "text|markdown|html")
    content_links: bool = _keep(True, "In Markdown, keep the text of links without their URLs.")
    content_selector: str | None = _keep(None, "The part of a page that is content.", readers.text, "CSS")
    extract: tuple[str, ...] = _keep(
        (), "Keep the text, or an attribute, of what matches.", readers.extraction, "NAME=CSS[@ATTR]")
    each: str | None = _keep(
        None, "Make an item of each match, from the --extract fields inside it.", readers.text, "CSS")
    script: str | None = _keep(
        None, "A Python file whose handle() gets each response, and yields items and requests. Never stored.",
        readers.path, "FILE", life=_RUN, of_worker=True)
    warc: bool = _keep(False, "Archive requests and responses in the state folder.", judges=True)
    revisits: bool = _keep(False, "With --warc, refer to a body that is archived already, with no copy.")
    links: bool = _keep(True, "Do not keep which page links to which.")

    capacity: int = _seen(100_000, "URLs that it holds before it first grows.", readers.whole(1, 10**10), "N")
    error_rate: float = _seen(1e-6, "The bound on false positives.", readers.rate, "P")
    verify: bool = _seen(True, "Let the filter alone decide: a false positive then loses its page.")

    redis: str | None = _many(
        None, "The Redis or Valkey server through which the crawl is shared. Never stored.",
        readers.url("redis", "rediss"), "URL", life=_RUN, of_worker=True)
    job: str = _many(
        "default", "The crawl's name on that server.", readers.text, "NAME", life=_RUN, of_worker=True)
    part: str | None = _many(
        None, "Be number K of N crawls that split the sites between them. With --redis, they pass links to "
        "each other.", readers.part, "K/N")

    metrics_port: int | None = _show(
        None, "Serve Prometheus metrics on this port of 127.0.0.1.", readers.whole(1, 65_535), "N", life=_RUN)
    output: str | None = _show(
        None, "Export the pages, or a scrape's items, at the end (.jsonl, .csv or .parquet); - streams them "
        "to standard output.", readers.path, "FILE", "-o", life=_COMMAND)
    quiet: bool = _show(False, "Print only warnings and errors.", short="-q", life=_COMMAND, of_worker=True)
    verbose: bool = _show(False, "Print a line for each page.", short="-v", life=_COMMAND)
    # fmt: on

    # A script's functions, from --script or from `scrape`.
    handle: Callable[..., Any] | None = None
    login: Callable[..., Any] | None = None

    archive_limit: int | None = None
    """The --max-bytes that the user gave, if any. `max_bytes` is what a body may take in memory."""

    tuning: Tuning = field(default=Tuning(), repr=False)

    @classmethod
    def of(cls, chosen: Mapping[str, Any]) -> "Settings":
        """From what `read_settings` gives."""
        limits: dict[str, Any] = {}
        if (given := chosen.get("max_bytes")) == "none":
            limits = {"max_bytes": _LIFTED_BODY_BYTES}
        elif given:
            limits = {"max_bytes": min(given, _MAX_BODY_BYTES), "archive_limit": given}
        return cls(**{**chosen, **limits})

    @property
    def headers(self) -> list[tuple[str, str]]:
        return [(name.strip(), value.strip()) for name, _, value in (h.partition(":") for h in self.header)]

    @property
    def has_credentials(self) -> bool:
        return self.secret_header is not None or self.cookies is not None or self.login is not None

    @property
    def secret_header(self) -> str | None:
        """The name of a header that must not go to just any seed."""
        return next((name for name, _ in self.headers if is_secret_header(name)), None)

    @property
    def renders(self) -> bool:
        """A handler's request may ask for rendering even if this is false."""
        return self.render != "never"

    @property
    def makes_items(self) -> bool:
        return self.handle is not None or self.each is not None

    @property
    def reads_pdfs(self) -> bool:
        return self.content in ("text", "markdown") and find_spec("pypdfium2") is not None

    @property
    def closes_traps(self) -> bool:
        """A folder has an end, and a script chooses its own requests."""
        return not (self.follow_traps or self.base_url or self.handle)

    @property
    def finds_near_duplicates(self) -> bool:
        return bool(self.content or self.content_selector or self.audit)

    @property
    def judges_links(self) -> bool:
        return self.audit or self.fail_on_broken or self.junit is not None

    @property
    def checks_every_link(self) -> bool:
        """Then nofollow does not apply, since a reader may follow such a link too."""
        return self.check_external or self.check_anchors or self.judges_links

    @property
    def checks_links(self) -> bool:
        return self.checks_every_link or (self.assets and not self.warc)

    @property
    def resolved(self) -> dict[str, str]:
        return {host: address for host, _, address in (entry.partition(":") for entry in self.resolve)}


_DECLARED = [setting for setting in fields(Settings) if setting.metadata]
FLAGS: dict[str, Flag] = {setting.name: setting.metadata["flag"] for setting in _DECLARED}
DEFAULTS: dict[str, Any] = {setting.name: setting.default for setting in _DECLARED}


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_settings(given: Mapping[str, Any], label: Callable[[str], str] = flag_name) -> dict[str, Any]:
    """Check names and values, as flags, config keys or keywords spell them. `label` names one at fault."""
    checked = {}
    for spelling, value in given.items():
        name = spelling.lstrip("-").replace("-", "_").lower()
        negated = name.startswith("no_") and isinstance(DEFAULTS.get(name[3:]), bool)
        name = name[3:] if negated else {"headers": "header", "h": "header"}.get(name, name)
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
