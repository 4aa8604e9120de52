"""The kernel's settings. Each feature declares its own in a subclass, and `app/settings.py` gathers them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, Self

from ... import __version__
from . import readers
from .flags import Flag, Life, Topic
from .headers import is_secret_header
from .needs import Needs
from .tuning import Tuning

USER_AGENT = f"bloom-crawler/{__version__}"
DEFAULT_BODY_BYTES = 10_000_000


def _chosen_or(default: object, name: str) -> property:
    return property(lambda settings: settings.chosen.get(name, default))


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a run has been told. A feature's subclass only declares more, and needs no decorator."""

    # fmt: off
    seeds: tuple[str, ...] = Topic.START(
        (), "A file of URLs to start from; - is standard input.", readers.path, "FILE", life=Life.RUN)
    column: str | None = Topic.START(
        None, "The column of --seeds, --known or --block files that has the URLs, by name or from 1.",
        lambda value: readers.text(str(value)), "NAME|N")
    base_url: str | None = Topic.START(
        None, "The address at which FOLDER will be published. [default: http://localhost/]",
        readers.url("https", "http"), "URL", life=Life.RUN)
    state: str | None = Topic.START(
        None, "The folder that holds the crawl; an existing crawl is resumed. [default: crawls/NAME]",
        readers.path, "DIR", life=Life.RUN)
    restart: bool = Topic.START(False, "Start over, keeping this crawl as the previous one.", life=Life.RUN)
    refresh: bool = Topic.START(False, "Crawl again, and download only what has changed.", life=Life.RUN)
    replay: bool = Topic.START(
        False, "Build the results again from the stored responses. A new script or a flag such as --extract "
        "does this by itself, unless you give --no-replay.", life=Life.RUN)
    retry_failed: bool = Topic.START(
        False, "Fetch the pages that failed or were cut short again.", life=Life.RUN)
    config: str | None = Topic.START(
        None, "Read flags from a TOML file, whose keys are their names.", readers.path, "FILE", life=Life.RUN)
    forget_settings: bool = Topic.START(
        False, "Drop the stored settings, and use the defaults.", life=Life.RUN)

    scope: str = Topic.REACH(
        "host", "How far from the seeds to go.", readers.choice("host", "domain", "prefix", "any"),
        "host|domain|prefix|any", judges=True)
    include: tuple[str, ...] = Topic.REACH(
        (), "Follow only URLs that match this regular expression.", readers.pattern, "RE", judges=True)
    exclude: tuple[str, ...] = Topic.REACH(
        (), "Skip URLs that match this regular expression.", readers.pattern, "RE", judges=True)
    strip_param: tuple[str, ...] = Topic.REACH(
        (), "Remove this query parameter from links; * is a wildcard.", readers.text, "NAME", judges=True)
    prefer: tuple[str, ...] = Topic.REACH(
        (), "Fetch URLs that match this regular expression first.", readers.pattern, "RE", judges=True)
    follow: Callable[[str], object] | None = Topic.REACH(
        None, "Whether to follow a link.", readers.function, life=Life.LIBRARY)
    known: tuple[str, ...] = Topic.REACH(
        (), "Skip the URLs in this list, export or crawl.", readers.stored_path, "FILE|DIR")
    block: tuple[str, ...] = Topic.REACH(
        (), "Add this list's hosts to the crawl's blocklist.", readers.path, "FILE", life=Life.RUN)
    sitemaps: bool = Topic.REACH(False, "Also read each site's sitemaps.", judges=True)
    ignore_robots: bool = Topic.REACH(False, "Ignore robots.txt and nofollow.", judges=True)
    private: str = Topic.REACH(
        "seeds", "Which hosts may be on this machine or a private network: the seeds', all or none.",
        readers.choice("seeds", "allow", "deny"), "seeds|allow|deny", judges=True)

    depth: int | None = Topic.LIMITS(
        None, "Go at most N links from a seed; 0 is the seeds alone.", readers.whole(0), "N", "-d",
        judges=True)
    max_pages: int | None = Topic.LIMITS(
        None, "Stop at this many pages, counting those of earlier runs.", readers.whole(1), "N")
    max_pages_per_host: int | None = Topic.LIMITS(
        None, "Take at most this many pages from one host.", readers.whole(1), "N", judges=True)
    max_time: float | None = Topic.LIMITS(
        None, "Stop this run after a time such as 90, 10m or 2h.", readers.positive_seconds, "T",
        life=Life.RUN)
    max_bytes: int = Topic.LIMITS(
        DEFAULT_BODY_BYTES, "Cut a body at this size, after decompression. An archive is cut only if you "
        "give this.", readers.size_or_none, "N")

    concurrency: int = Topic.PACE(
        100, "The most pages to fetch at once.", readers.whole(1, 100_000), "N", "-c", of_worker=True)
    per_host: int = Topic.PACE(2, "The most requests at once to one host.", readers.whole(1, 100_000), "N")
    delay: float | None = Topic.PACE(
        None, "Seconds between requests to a host, or its Crawl-delay if longer. "
        "[default: 0.25, or 0 on loopback]", readers.seconds, "S")
    timeout: float = Topic.PACE(30, "Seconds that a whole request may take.", readers.positive_seconds, "S")
    retries: int = Topic.PACE(2, "Times to try a failed request again.", readers.whole(0, 100), "N")
    parsers: int | None = Topic.PACE(
        None, "Processes that parse pages. [default: one for each core, up to 4]", readers.whole(1, 256), "N",
        of_worker=True)

    user_agent: str = Topic.ACCESS(
        USER_AGENT, "The User-Agent header. Its first word picks the rules in robots.txt.", readers.text,
        "TEXT", judges=True)
    header: tuple[str, ...] = Topic.ACCESS(
        (), "Send this header to the seeds' hosts. Never stored.", readers.header, "'NAME: VALUE'", "-H",
        life=Life.RUN, of_worker=True)
    cookies: str | None = Topic.ACCESS(
        None, "Send the cookies in this cookies.txt file. Never stored.", readers.cookie_file, "FILE",
        life=Life.RUN, of_worker=True)
    secrets_for: tuple[str, ...] = Topic.ACCESS(
        (), "Send -H and --cookies to this host, in place of the seeds'.", readers.text, "HOST")
    proxy: str | None = Topic.ACCESS(
        None, "An http://, https://, socks5:// or socks5h:// proxy. "
        "[default: from http_proxy and https_proxy]", readers.proxy, "URL", of_worker=True)
    http2: bool = Topic.ACCESS(False, "Use HTTP/2 with the https servers that offer it.")
    resolve: tuple[str, ...] = Topic.ACCESS(
        (), "Connect to this address for this host.", readers.resolution, "HOST:ADDRESS", judges=True)
    ca_file: str | None = Topic.ACCESS(
        None, "Also trust these certificates (PEM).", readers.stored_path, "FILE", of_worker=True)
    insecure: bool = Topic.ACCESS(False, "Accept any TLS certificate.")

    assets: bool = Topic.CHECKS(False, "Request images, scripts and style sheets too.", judges=True)
    recheck_after: float | None = Topic.CHECKS(
        None, "Check a working link to another site again only after a time such as 24h.",
        readers.positive_seconds, "T")

    bodies: bool = Topic.KEEP(True, "Do not store the responses, which replays, search and --refresh use.")
    links: bool = Topic.KEEP(True, "Do not keep which page links to which.")

    capacity: int = Topic.FILTER(
        100_000, "URLs that the filter holds before it first grows.", readers.whole(1, 10**10), "N")
    error_rate: float = Topic.FILTER(1e-6, "Its highest rate of false positives.", readers.rate, "P")
    verify: bool = Topic.FILTER(True, "Trust the filter alone, so that a false positive loses a page.")


    metrics_port: int | None = Topic.OUTPUT(
        None, "Serve Prometheus metrics on this port of 127.0.0.1.", readers.whole(1, 65_535), "N",
        life=Life.RUN)
    output: str | None = Topic.OUTPUT(
        None, "Export the pages, or a scrape's items, at the end (.jsonl, .csv or .parquet); - streams them "
        "to standard output.", readers.path, "FILE", "-o", life=Life.COMMAND)
    quiet: bool = Topic.OUTPUT(
        False, "Print only warnings and errors.", short="-q", life=Life.COMMAND, of_worker=True)
    verbose: bool = Topic.OUTPUT(False, "Print a line for each page.", short="-v", life=Life.COMMAND)
    # fmt: on

    explicit_max_bytes: int | None = None
    """The --max-bytes that the user gave, if any. `max_bytes` is what a body may take in memory."""
    tuning: Tuning = field(default=Tuning(), repr=False)
    needs: Needs = Needs()
    chosen: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """All that the user has set, for the kernel and for the features."""
    flags: Mapping[str, Flag] = field(default_factory=dict, repr=False)
    """All that can be set."""
    _declared: ClassVar[dict[str, Flag]] = {}

    def __init_subclass__(cls) -> None:
        """A feature's settings are read from `chosen`. A dataclass for each would slow every start."""
        cls._declared = cls.declared()
        for name in inspect.get_annotations(cls):
            if isinstance(default := getattr(cls, name), Field):
                cls._declared[name], default = default.metadata["flag"], default.default
            setattr(cls, name, _chosen_or(default, name))

    @classmethod
    def of(cls, settings: "Settings") -> Self:
        """These settings, as the feature that declares this class sees them."""
        view = object.__new__(cls)
        vars(view).update(vars(settings))
        return view

    @classmethod
    def declared(cls) -> dict[str, Flag]:
        return {
            each.name: each.metadata["flag"] for each in fields(Settings) if each.metadata
        } | cls._declared

    @property
    def headers(self) -> list[tuple[str, str]]:
        return [(name.strip(), value.strip()) for name, _, value in (h.partition(":") for h in self.header)]

    @property
    def secret_header(self) -> str | None:
        """The name of a header that must not go to just any seed."""
        return next((name for name, _ in self.headers if is_secret_header(name)), None)

    @property
    def has_credentials(self) -> bool:
        return self.secret_header is not None or self.cookies is not None or self.needs.signs_in

    @property
    def checks_links(self) -> bool:
        """Assets that are not kept are fetched only in order to be checked."""
        return self.needs.every_link or (self.assets and not self.needs.whole_bodies)

    @property
    def resolved(self) -> dict[str, str]:
        return {host: address for host, _, address in (entry.partition(":") for entry in self.resolve)}
