"""The body of a request, with the headers that go with it."""

import hashlib
import json
import mimetypes
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlencode

from ...core import requests
from ...core.errors import UsageError
from ...core.settings.headers import CONTROL
from .values import as_json

Upload = Path | bytes | tuple[str, bytes | str] | tuple[str, bytes | str, str]
"""A path, the contents, or a file's name with its contents and perhaps its type."""
Files = Mapping[str, Upload | list[Upload]]
Payload = tuple[bytes, dict[str, str]]

_BINARY = "application/octet-stream"
_UNENCODABLE = "xmlcharrefreplace"
_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


class File(NamedTuple):
    name: str = ""
    contents: bytes = b""
    type: str = _BINARY


Entries = list[tuple[str, Any]]
"""A form's names and values, in order. A value may be a File."""


def payload(
    form: Mapping[str, Any] | None, json: Any, body: bytes | str | None, files: Files | None
) -> Payload:
    if (form is not None or files is not None) + (json is not None) + (body is not None) > 1:
        raise UsageError("a Request takes only one of form (with or without files), json and body")
    if json is not None:
        headers = {"content-type": "application/json", "accept": requests.ACCEPT_JSON}
        return as_json(json, "a Request's json").encode(), headers
    if isinstance(body, str):
        return body.encode(), {"content-type": "text/plain; charset=utf-8"}
    if isinstance(body, bytes):
        return body, {"content-type": _BINARY}
    if body is not None:
        raise UsageError("a Request's body must be bytes or text. A dict goes in form or json")
    if files is not None:
        return multipart(entries(form, "form") + uploads(files))
    return (b"", {}) if form is None else urlencoded(entries(form, "form"))


def entries(given: Mapping[str, Any] | None, what: str) -> Entries:
    """A list gives its name several values, and None gives it none."""
    if not isinstance(given, Mapping | None):
        raise UsageError(f"a Request's {what} must be a dict")
    return [(name, one) for name, value in (given or {}).items() for one in each(value)]


def each(value: Any) -> Iterable[Any]:
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return value if is_many else () if value is None else [value]


def uploads(files: Files) -> Entries:
    if not isinstance(files, Mapping):
        raise UsageError("a Request's files must be a dict")
    listed = ((name, value if isinstance(value, list) else [value]) for name, value in files.items())
    return [(name, _file(name, upload)) for name, values in listed for upload in values]


def _file(field: str, upload: Upload) -> File:
    match upload:
        case Path():
            return _file(field, (upload.name, upload.read_bytes()))
        case bytes():
            return File(field, upload)
        case (str(name), bytes() | str() as contents):
            return _file(field, (name, contents, mimetypes.guess_type(name)[0] or _BINARY))
        case (str(name), bytes() | str() as contents, str(kind)) if not CONTROL.search(kind):
            return File(name, contents.encode() if isinstance(contents, str) else contents, kind)
    raise UsageError(f"the file {field!r} must be a Path, bytes, (name, contents) or (name, contents, type)")


def query(pairs: Entries, encoding: str = "utf-8") -> str:
    return urlencode(_named(pairs), encoding=encoding, errors=_UNENCODABLE)


def urlencoded(pairs: Entries, encoding: str = "utf-8") -> Payload:
    return query(pairs, encoding).encode(), {"content-type": "application/x-www-form-urlencoded"}


def plain_text(pairs: Entries, encoding: str) -> Payload:
    text = "".join(f"{name}={value}\r\n" for name, value in _named(pairs))
    return text.encode(encoding, _UNENCODABLE), {"content-type": "text/plain"}


def _named(pairs: Entries) -> Entries:
    return [(name, value.name if isinstance(value, File) else value) for name, value in pairs]


def multipart(pairs: Entries, encoding: str = "utf-8") -> Payload:
    """As in the HTML standard. The boundary is a hash, since equal requests must have equal bodies."""
    parts = []
    for name, value in pairs:
        head = f'Content-Disposition: form-data; name="{str(name).translate(_ESCAPES)}"'
        if isinstance(value, File):
            head += f'; filename="{value.name.translate(_ESCAPES)}"\r\nContent-Type: {value.type}'
            value = value.contents  # noqa: PLW2901
        contents = value if isinstance(value, bytes) else str(value).encode(encoding, _UNENCODABLE)
        parts.append(f"\r\n{head}\r\n\r\n".encode(encoding, _UNENCODABLE) + contents + b"\r\n")
    boundary = hashlib.sha256(b"".join(parts)).hexdigest()[:40]
    body = f"--{boundary}".encode().join([b"", *parts, b"--\r\n"])
    return body, {"content-type": f"multipart/form-data; boundary={boundary}"}


def field_names(body: bytes) -> list[str]:
    with suppress(ValueError):
        return list(fields) if isinstance(fields := json.loads(body), dict) else []
    text = body.decode(errors="replace")
    return re.findall(r'form-data; name="([^"]*)"', text) or list(parse_qs(text, keep_blank_values=True))
