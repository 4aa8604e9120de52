"""Which proxy a request goes through, by the variables that curl reads. They are read once."""

import base64
import os
import re
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

from ..core import urls
from ..core.errors import UsageError
from ..core.settings import readers
from ..core.urls import Origin

_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


class Proxies:
    def __init__(self, given: str | None) -> None:
        variables = {"all": given} if given else getproxies_environment()
        self._no_proxy = _NoProxy(variables.get("no", ""))
        self._proxies: dict[bool, str] = {}
        self._errors: dict[bool, str] = {}
        for secure, scheme in ((False, "http"), (True, "https")):
            if (prefix := scheme if scheme in variables else "all") in variables:
                try:
                    self._proxies[secure] = readers.proxy(variables[prefix])
                except ValueError as error:
                    name = f"{prefix}_proxy"
                    self._errors[secure] = (
                        f"the variable {name if name in os.environ else name.upper()} {error}"
                    )

    def __bool__(self) -> bool:
        """Whether some proxy looks up names itself, which hides their addresses from the guard."""
        return any(map(looks_up_names, self._proxies.values()))

    def of(self, origin: Origin) -> str | None:
        """None to connect directly. Raises UsageError for a proxy that we cannot use, such as SOCKS4."""
        if not (self._proxies or self._errors) or self._no_proxy.covers(origin):
            return None
        if origin.secure in self._errors:
            raise UsageError(self._errors[origin.secure])
        return self._proxies.get(origin.secure)

    def check(self, origins: Iterable[Origin]) -> None:
        """Raises UsageError if a request to any of these would."""
        for origin in origins if self._errors else ():
            self.of(origin)


def is_socks(proxy: str) -> bool:
    return proxy[:5].lower() == "socks"


def looks_up_names(proxy: str) -> bool:
    """As with curl, we do so for socks5://, and the proxy does for socks5h://."""
    return not proxy.lower().startswith("socks5:")


def without_login(proxy: str) -> str:
    parts = urlsplit(proxy)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def login(proxy: str) -> tuple[bytes, bytes] | None:
    """The user name and the password. As with curl, text is UTF-8 and an escape is a byte."""
    if not (given := urlsplit(proxy).netloc.rpartition("@")[0]):
        return None
    user, _, password = given.encode(errors="surrogateescape").partition(b":")
    return unquote_to_bytes(user), unquote_to_bytes(password)


def authorization(proxy: str) -> dict[str, str]:
    pair = login(proxy)
    return {"Proxy-Authorization": f"Basic {base64.b64encode(b':'.join(pair)).decode()}"} if pair else {}


class _NoProxy:
    """Names, each with the hosts under it, and addresses or ranges. Any of them may have a port."""

    def __init__(self, variable: str) -> None:
        self._covers_all = variable.strip() == "*"
        self._names: set[tuple[str, int | None]] = set()
        self._networks: list[tuple[IPv4Network | IPv6Network, int | None]] = []
        for entry in variable.lower().replace(",", " ").split():
            host, port = (
                (match[1], int(match[2])) if (match := _WITH_PORT.fullmatch(entry)) else (entry, None)
            )
            try:
                self._networks.append((ip_network(re.sub(r"[][]", "", host), strict=False), port))
            except ValueError:
                self._names.add((host.strip("."), port))

    def covers(self, origin: Origin) -> bool:
        if not (self._names or self._networks) or self._covers_all:
            return self._covers_all
        match = _WITH_PORT.fullmatch(origin.url.partition("//")[2])
        ports = None, int(match[2]) if match else 443 if origin.secure else 80
        if (address := urls.ip_address(origin.host)) is not None:
            return any(address in network and port in ports for network, port in self._networks)
        return any((name, port) in self._names for name in urls.with_parents(origin.host) for port in ports)
