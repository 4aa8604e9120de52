"""From aiohttp's exceptions to named errors. No detail repeats a URL, which might hold a password."""

import os
import ssl

import aiohttp
from aiohttp.http import HttpProcessingError

from ...model import Error
from ...policy.codings import CodingError

# aiohttp raises ValueError for a host name or a header that it will not send.
FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, CodingError, ValueError)


def name(failure: Exception, timeout: float) -> tuple[Error, str]:
    match failure:
        case TimeoutError():
            return Error.TIMEOUT, f"no complete answer within {timeout:g} s"
        case aiohttp.ClientConnectorCertificateError():
            cause = getattr(failure.certificate_error, "verify_message", "it is not valid")
            return Error.TLS, f"certificate refused: {cause} (see --ca-file and --insecure)"
        case aiohttp.ClientSSLError():
            return Error.TLS, f"handshake failed: {getattr(failure.os_error, 'reason', 'no reason given')}"
        case aiohttp.ClientHttpProxyError():
            return Error.CONNECT, f"the proxy answered {failure.status}"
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
            return Error.PROTOCOL, "not valid HTTP: " + " ".join(failure.message.split())[:200]
    return Error.PROTOCOL, str(failure)[:200]


def _cause(failure: Exception) -> str:
    number = getattr(failure, "errno", None)
    if number and number > 0 and not isinstance(failure, ssl.SSLError):
        return os.strerror(number).lower()
    return str(failure)[:200] or "the connection was lost"
