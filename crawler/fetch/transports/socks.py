"""Asking a SOCKS5 proxy for a tunnel (RFC 1928), with any user name and password (RFC 1929)."""

import asyncio

from ...core import urls
from ...core.model import Error
from .exchange import TransportError

_VERSION, _CONNECT = 5, 1
_NO_LOGIN, _PASSWORD = 0, 2
_IPV4, _NAME, _IPV6 = 1, 3, 4
_REFUSALS = {
    1: "general failure",
    2: "its rules do not allow the connection",
    3: "network unreachable",
    4: "host unreachable",
    5: "connection refused",
    6: "connection timed out",
    8: "address type not supported",
}
_WANTS_LOGIN = "it wants a valid user name and password"
_NOT_SOCKS = "its answer is not SOCKS5"


class UnreachableError(TransportError):
    """The proxy works, but did not connect to that address."""


async def open_tunnel(
    transport: asyncio.Transport, login: tuple[bytes, bytes] | None, host: str, port: int
) -> None:
    """On a new connection to the proxy, which is closed if this fails."""
    owner, answers = transport.get_protocol(), asyncio.StreamReader()
    transport.set_protocol(asyncio.StreamReaderProtocol(answers))
    try:
        await _log_in(transport, answers, login)
        await _connect(transport, answers, host, port)
    except BaseException as failure:
        transport.abort()
        if isinstance(failure, asyncio.IncompleteReadError):
            raise _failure("it closed the connection") from None
        raise
    transport.set_protocol(owner)


async def _log_in(
    transport: asyncio.Transport, answers: asyncio.StreamReader, login: tuple[bytes, bytes] | None
) -> None:
    methods = bytes([_NO_LOGIN, _PASSWORD] if login else [_NO_LOGIN])
    transport.write(bytes([_VERSION, len(methods)]) + methods)
    version, method = await answers.readexactly(2)
    if version != _VERSION:
        raise _failure(_NOT_SOCKS)
    if method == _PASSWORD and login:
        transport.write(b"\x01" + _counted(login[0], "user name") + _counted(login[1], "password"))
        if (await answers.readexactly(2))[1]:
            raise _failure(_WANTS_LOGIN)
    elif method != _NO_LOGIN:
        raise _failure(_WANTS_LOGIN)


async def _connect(transport: asyncio.Transport, answers: asyncio.StreamReader, host: str, port: int) -> None:
    if address := urls.ip_address(host):
        target = bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed
    else:
        target = bytes([_NAME]) + _counted(host.encode(), "host name")
    transport.write(bytes([_VERSION, _CONNECT, 0]) + target + port.to_bytes(2))
    version, refusal, _, kind = await answers.readexactly(4)
    if refusal and version == _VERSION:
        raise UnreachableError(Error.CONNECT, f"the proxy answered: {_REFUSALS.get(refusal, refusal)}")
    if version != _VERSION or kind not in (_IPV4, _NAME, _IPV6):
        raise _failure(_NOT_SOCKS)
    size = (await answers.readexactly(1))[0] if kind == _NAME else 4 if kind == _IPV4 else 16
    await answers.readexactly(size + 2)  # The proxy's own address and port.


def _counted(value: bytes, name: str) -> bytes:
    if len(value) > 255:
        raise _failure(f"SOCKS5 has no room for a {name} of over 255 bytes")
    return bytes([len(value)]) + value


def _failure(cause: str) -> TransportError:
    return TransportError(Error.CONNECT, f"the proxy: {cause}")
