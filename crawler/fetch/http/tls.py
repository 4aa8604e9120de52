"""Which certificates are trusted. The answer is curl's, on every version of Python."""

import os
import ssl
from functools import cached_property

from ...model import UsageError
from ...settings import Settings

_CA_FILE = "SSL_CERT_FILE"


class Trust:
    def __init__(self, settings: Settings) -> None:
        self._insecure = settings.insecure
        self._given = _read(settings.ca_file) if settings.ca_file and not settings.insecure else None

    @cached_property
    def context(self) -> ssl.SSLContext | bool:
        """False accepts any certificate. It is made late, since the system's CAs are slow to load."""
        if self._insecure:
            return False
        context = self._given or ssl.create_default_context()
        if self._given:
            context.load_default_certs()
        # Python 3.13 turned both on. STRICT refuses a CA made by a plain `openssl req -x509`, and without
        # PARTIAL_CHAIN an issuing CA cannot be trusted without its root.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.set_alpn_protocols(["http/1.1"])
        return context


def _read(ca_file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"cannot read --ca-file {ca_file}: {cause}") from None


def import_aiohttp_without_certificates() -> None:
    """It would spend 60 ms on reading the system's, for a default context that the fetcher never uses."""
    before = os.environ.get(_CA_FILE)
    os.environ[_CA_FILE] = os.devnull
    try:
        import aiohttp  # noqa: F401
    finally:
        if before is None:
            del os.environ[_CA_FILE]
        else:
            os.environ[_CA_FILE] = before
