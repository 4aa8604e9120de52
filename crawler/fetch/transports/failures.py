"""From the transports' exceptions to named errors. No detail repeats a URL, which might hold a password."""

import os
import re
import ssl

import aiohttp
from aiohttp.http import HttpProcessingError

from ...core.codings import CodingError
from ...core.model import Error
from .exchange import TransportError

# aiohttp raises ValueError for a host name or a header that it will not send.
FAILURES = (TransportError, aiohttp.ClientError, HttpProcessingError, OSError, CodingError, ValueError)
_QUOTED_BYTES = re.compile(r""":?\s*(?:bytearray\()?\bb['"]""")


def name(failure: Exception, timeout: float) -> tuple[Error, str]:
    match failure:
        case TransportError():
            return failure.error, str(failure)
        case TimeoutError():
            return Error.TIMEOUT, f"no complete answer within {timeout:g} s"
        case aiohttp.ClientConnectorCertificateError():
            cause = getattr(failure.certificate_error, "verify_message", "it is not valid")
            return Error.TLS, f"certificate refused: {cause} (see --ca-file and --insecure)"
        case aiohttp.ClientSSLError():
            return Error.TLS, f"handshake failed: {getattr(failure.os_error, 'reason', 'no reason given')}"
        case aiohttp.ClientHttpProxyError():
            return name(proxy_refusal(failure.status), timeout)
        case aiohttp.ClientProxyConnectionError():
            return Error.CONNECT, f"the proxy {failure.host}:{failure.port}: {_cause(failure.os_error)}"
        case aiohttp.ClientConnectorDNSError():
            return Error.DNS, f"{failure.host}: {failure.os_error.strerror}"
        case aiohttp.ClientConnectorError():
            return Error.CONNECT, _cause(failure.os_error)
        case aiohttp.ServerDisconnectedError():
            return Error.CONNECT, "the server closed the connection without an answer"
        case OSError() | aiohttp.ClientConnectionError():
            return Error.CONNECT, _cause(failure)
        case aiohttp.ClientResponseError() | HttpProcessingError():
            # The status of such an error is aiohttp's invention, not the server's answer.
            # Its message quotes the line at fault, which might be a cookie.
            cause = _QUOTED_BYTES.split(failure.message[:1000])[0]
            return Error.PROTOCOL, "not valid HTTP: " + " ".join(cause.split())[:200]
    return Error.PROTOCOL, str(failure)[:200]


def proxy_refusal(status: int) -> TransportError:
    advice = ": it wants a valid user name and password" if status == 407 else ""
    return TransportError(Error.CONNECT, f"the proxy answered {status}{advice}")


def _cause(failure: Exception) -> str:
    number = getattr(failure, "errno", None)
    if number and number > 0 and not isinstance(failure, ssl.SSLError):
        return os.strerror(number).lower()
    return str(failure)[:200] or "the connection was lost"
