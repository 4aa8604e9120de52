"""What a request to an origin is allowed: to reach a private address, and to carry the user's secrets."""

from .settings import Settings
from .urls import Origin, without_www


def is_trusted(origin: Origin, seed_is_trusted: bool, settings: Settings) -> bool:
    if settings.private == "seeds":
        return seed_is_trusted or origin.host in settings.resolved
    return settings.private == "allow"


def gets_secrets(origin: Origin, is_seed_site: bool, plain_allowed: bool, settings: Settings) -> bool:
    """Secrets go over http only where the user has sent them that way, by an http seed."""
    if not origin.secure and not plain_allowed:
        return False
    return is_named(origin, settings) if settings.secrets_for else is_seed_site


def is_named(origin: Origin, settings: Settings) -> bool:
    """By --secrets-for."""
    named = {without_www(host.lower().rpartition("//")[2].partition("/")[0]) for host in settings.secrets_for}
    return origin.site in named or without_www(origin.host) in named
