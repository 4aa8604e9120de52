"""What a request to an origin is allowed: to reach a private address, and to carry the user's secrets."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from .settings import Settings
from .urls import Origin, without_www

Access = Callable[[Origin], tuple[bool, bool]]
"""Whether an origin may be at a non-public address, and whether it gets the user's secrets."""


class SeedSite(NamedTuple):
    trusted: bool
    """It may be at a non-public address."""
    plain: bool
    """One of its seeds is http, not https."""


class SeedSites(Protocol):
    def get(self, site: str, /) -> SeedSite | None: ...

    def any_is_plain(self) -> bool: ...


class NamedSites(dict[str, SeedSite]):
    """The seeds' sites, for a process that has no store."""

    def add(self, sites: Iterable[tuple[str, bool, bool]]) -> None:
        for site, trusted, plain in sites:
            old = self.get(site, SeedSite(trusted=False, plain=False))
            self[site] = SeedSite(trusted or old.trusted, plain or old.plain)

    def any_is_plain(self) -> bool:
        return any(site.plain for site in self.values())


def allowed(sites: SeedSites, settings: Settings, origin: Origin) -> tuple[bool, bool]:
    """The one `Access`, once it is given the first two."""
    site = sites.get(origin.site)
    trusted = is_trusted(origin, bool(site and site.trusted), settings)
    # Secrets go over http only where the user has sent them that way, by an http seed.
    if not (origin.secure or (site.plain if site else settings.secrets_for and sites.any_is_plain())):
        return trusted, False
    return trusted, is_named(origin, settings) if settings.secrets_for else site is not None


def is_trusted(origin: Origin, seed_is_trusted: bool, settings: Settings) -> bool:
    if settings.private == "seeds":
        return seed_is_trusted or origin.host in settings.resolved
    return settings.private == "allow"


def is_named(origin: Origin, settings: Settings) -> bool:
    """By --secrets-for."""
    named = {without_www(host.lower().rpartition("//")[2].partition("/")[0]) for host in settings.secrets_for}
    return origin.site in named or without_www(origin.host) in named
