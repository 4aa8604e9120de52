"""Which proxy a request goes through. The environment is read once."""

from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from ...model import UsageError
from ...policy.urls import Origin
from ...settings import readers


class Proxies:
    def __init__(self, given: str | None) -> None:
        self._variables = {"all": given} if given else getproxies_environment()
        self._plain, self._secure = self._read("http"), self._read("https")

    def __bool__(self) -> bool:
        return bool(self._plain or self._secure)

    def of(self, origin: Origin) -> str | None:
        proxy = self._secure if origin.secure else self._plain
        if proxy and proxy_bypass_environment(origin.url.partition("//")[2], self._variables):
            return None
        return proxy

    def _read(self, scheme: str) -> str | None:
        name = scheme if scheme in self._variables else "all"
        try:
            return readers.url("http", "https")(self._variables[name]) if name in self._variables else None
        except ValueError as error:
            raise UsageError(f"the variable {name}_proxy {error}") from None
