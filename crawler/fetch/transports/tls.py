"""Which certificates are trusted, and which ciphers are offered. Both are the same on every Python."""

import os
import ssl
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ...core.errors import UsageError
from ...core.settings import Settings

_CA_FILE = "SSL_CERT_FILE"
# Elsewhere the system's store is OpenSSL's, which truststore would read again for each connection.
_HAS_NATIVE_STORE = sys.platform in ("darwin", "win32")
_BUNDLES = ("/etc/ssl/cert.pem", "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/cert.pem")
# Python's own list, and last those that browsers still accept: with SHA-1 MACs, or RSA key exchange.
_CIPHERS = (
    "@SECLEVEL=2:ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM:ECDHE+AES:kRSA+AESGCM:kRSA+AES:DHE+AES"
    ":!aNULL:!aDSS:!AESCCM"
)
_LEGACY_SERVER_CONNECT = 0x4  # As browsers do, accept a server that lacks RFC 5746. Python 3.12 names it.


class Trust:
    def __init__(self, settings: Settings, protocols: Sequence[str] = ("http/1.1",)) -> None:
        self._insecure, self._protocols = settings.insecure, protocols
        self._given = _read(settings.ca_file) if settings.ca_file and not settings.insecure else None

    @cached_property
    def context(self) -> ssl.SSLContext:
        """It is made late, since the system's CAs are slow to load."""
        context = _unverified() if self._insecure else _with_system_cas(self._given)
        # Python 3.13 turned both on. STRICT refuses a CA made by a plain `openssl req -x509`, and without
        # PARTIAL_CHAIN an issuing CA cannot be trusted without its root.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.options |= _LEGACY_SERVER_CONNECT
        context.set_ciphers(_CIPHERS)
        context.set_alpn_protocols(self._protocols)
        return context


def _unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _with_system_cas(given: ssl.SSLContext | None) -> ssl.SSLContext:
    """OpenSSL judges the CAs that the user names, since a system's verifier has rules of its own for them."""
    is_named = _CA_FILE in os.environ or "SSL_CERT_DIR" in os.environ
    if _HAS_NATIVE_STORE and not (given or is_named):
        import truststore

        native: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return native
    context = given or ssl.create_default_context()
    if given:
        context.load_default_certs()
    if not (is_named or ssl.get_default_verify_paths().cafile):
        # This Python was built for another system, or is python.org's for macOS.
        for bundle in [path for path in _BUNDLES if Path(path).is_file()][:1]:
            context.load_verify_locations(bundle)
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
