"""Answering for a built site as static hosts do, with the `_redirects` file of Netlify and Cloudflare."""

import re
from collections.abc import Iterator
from mimetypes import MimeTypes
from os.path import isdir, isfile
from pathlib import Path
from string import punctuation
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote

from ...core import folders, messages, urls
from ...core.folders import Answer

_TYPES = MimeTypes()  # Python's own table, so that the answers are the same on every machine.
_TYPES.add_type("image/webp", ".webp")
_TYPES.add_type("font/woff2", ".woff2")
_TYPES.add_type("application/xhtml+xml", ".xhtml")
_LINE = re.compile(
    r"(?P<source>(?:/|https?://)\S*)(?P<parameters>(?:\s+[^\s/=]+=\S*)*)\s+(?P<target>[^\s#]\S*)"
    r"(?:\s+(?P<status>[2-5]\d\d)(?P<force>!)?)?(?P<conditions>(?:\s+\w+=\S+)*)(?:\s+#.*)?"
)
_PLACEHOLDER = re.compile(r":([A-Za-z]\w*)")


class _Rule(NamedTuple):
    number: int
    path: str
    """Decoded, and with no final slash."""
    parameters: dict[str, str]
    target: str
    status: int
    is_forced: bool
    """It applies even where there is a file."""

    def target_for(self, path: str, query: str) -> str | None:
        values, given = {}, dict(parse_qsl(query, keep_blank_values=True))
        if _is_pattern(self.path):
            if not (match := re.fullmatch(_expression(self.path), path)):
                return None
            names = re.findall(r"(?<=/:)[A-Za-z]\w*|\*", self.path)
            values = {name.replace("*", "splat"): match[at] or "" for at, name in enumerate(names, 1)}
        for name, wanted in self.parameters.items():
            if name not in given or not (wanted.startswith(":") or given[name] == wanted):
                return None
            values[wanted[1:]] = quote(given[name])
        target = _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), self.target)
        address, mark, fragment = target.partition("#")
        keeps_query = query and not self.parameters and "?" not in address
        return f"{address}?{query}{mark}{fragment}" if keeps_query else target


class StaticHost:
    def __init__(self, folder: str, base_url: str) -> None:
        self._folder, self._mount = Path(folder), urls.target(base_url)
        self._exact: dict[str, list[_Rule]] = {}
        self._patterns: list[_Rule] = []
        for rule in _rules(self._folder / "_redirects", urls.origin(base_url).site):
            (self._patterns if _is_pattern(rule.path) else self._exact.setdefault(rule.path, [])).append(rule)

    def answer(self, target: str) -> Answer:
        """The first rule that matches decides, but a file goes before a rule that is not forced."""
        path, _, query = target.partition("?")
        own = self._own(path)
        for rule in sorted([*self._exact.get(unquote(path).rstrip("/"), ()), *self._patterns]):
            if (onward := rule.target_for(path, query)) is None:
                continue
            if own.status != 404 and not rule.is_forced:
                break
            if rule.status >= 400:
                return Answer(rule.status)
            if rule.status == 200 and onward.startswith("/"):
                rewritten = self._own(file := re.split("[?#]", onward)[0])
                return self._own(f"{file}/") if rewritten.location else rewritten
            # What the host would fetch from another site is checked there.
            return Answer(307 if rule.status < 300 else rule.status, location=quote(onward, safe=punctuation))
        return own

    def _own(self, path: str) -> Answer:
        """A folder is answered by its index, and /about by about.html."""
        # Unlike pathlib's, these tests take a name that is too long for one that is absent.
        if file := next(filter(isfile, (self._folder / name for name in self._files(path))), None):
            media, coding = _TYPES.guess_type(file.name)
            return Answer(200, file, "application/octet-stream" if coding or not media else media)
        parents = ((self._folder / index).parent for index in self._files(f"{path}/"))
        if not path.endswith("/") and any(map(isdir, parents)):
            return Answer(301, location=f"./{path.rpartition('/')[2]}/")
        return Answer(404)

    def _files(self, path: str) -> list[str]:
        return folders.files_for(self._mount, path)


def _rules(file: Path, site: str) -> Iterator[_Rule]:
    """Those for another host, or for some countries, languages or roles, do not apply to every reader."""
    warnings = messages.Warnings(f"bad lines in {file}")
    lines = file.read_text("utf-8-sig", "replace").splitlines() if isfile(file) else []  # noqa: PTH113
    for number, line in enumerate(map(str.strip, lines), 1):
        if not (match := _LINE.fullmatch(line)):
            if line and not line.startswith("#"):
                warnings.warn(f"{file}:{number}: skipped, since it is not FROM TO [STATUS]")
            continue
        source = match["source"]
        if not source.startswith("/") and urls.origin(f"{source}/").url == f"https://{site}":
            source = urls.target(f"{source}/")
        if source.startswith("/") and not match["conditions"]:
            parameters = dict(pair.split("=", 1) for pair in match["parameters"].split())
            status, path = int(match["status"] or 301), unquote(source).rstrip("/")
            yield _Rule(number, path, parameters, match["target"], status, bool(match["force"]))


def _is_pattern(path: str) -> bool:
    return "*" in path or "/:" in path


def _expression(path: str) -> str:
    """/blog/* also matches /blog."""
    written = re.sub(r"/:[A-Za-z]\w*", "/([^/]+)", re.escape(quote(path, safe=punctuation)))
    return re.sub(r"/\\\*$", "(?:/(.*))?", written).replace("\\*", "(.*)") + "/?"
