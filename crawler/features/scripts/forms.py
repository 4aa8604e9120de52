"""What a browser sends for a form, by "form submission" in the HTML standard."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import w3lib.encoding

from ...core import urls
from ...core.errors import SelectorError, UsageError
from . import payloads
from .body import LazyBody, Node
from .payloads import Entries, File, Files

_CHECKABLE = ("checkbox", "radio")
_SUBMITTERS = ("submit", "image")
_TABLE_PARTS = ("table", "thead", "tbody", "tfoot", "tr")
_MULTIPART = "multipart/form-data"
_NEWLINE = re.compile(r"\r\n?|\n")
_NAMED = 5


class Submission(NamedTuple):
    url: str
    method: str
    body: bytes
    headers: dict[str, str]


def submit(
    page: LazyBody, selector: str, fields: Mapping[str, Any] | None, files: Files | None
) -> Submission:
    """`selector` finds the form, something in it or around it, or the button to press."""
    if not isinstance(fields, Mapping | None):
        raise UsageError("a form's fields must be a dict")
    fields, (form, controls, match) = fields or {}, _find(page, selector)
    button = _submitter(controls, match, fields)

    def setting(name: str) -> str:
        own = button.attributes if button else {}
        return ((own[f"form{name}"] if f"form{name}" in own else form.attributes.get(name)) or "").strip()

    encoding = _encoding(form, page.encoding)
    pairs = _filled(controls, button, fields, encoding)
    if files is not None:
        pairs = [pair for pair in pairs if pair[0] not in files] + payloads.uploads(files)
    url = _action(page, setting("action"), selector)
    if setting("method").lower() != "post":
        return Submission(f"{url.partition('?')[0]}?{payloads.query(pairs, encoding)}", "GET", b"", {})
    encoders = {_MULTIPART: payloads.multipart, "text/plain": payloads.plain_text}
    encode = encoders.get(_MULTIPART if files else setting("enctype").lower(), payloads.urlencoded)
    return Submission(url, "POST", *encode(pairs, encoding))


def _find(page: LazyBody, selector: str) -> tuple[Node, list[Node], Node]:
    """The form, its controls, and the match that has led to it."""
    for match in page.nodes(selector):
        forms = _controls_by_form(match.parser.css("form, input, button, select, textarea"))
        around = {node.mem_id for node in (match, *_ancestors(match))}
        owners = [form for form, controls in forms if match.mem_id in {node.mem_id for node in controls}]
        owners += [form for form, _ in forms if form.mem_id in around] + match.css("form")
        for form, controls in forms:
            if owners and form.mem_id == owners[0].mem_id:
                return form, controls, match
    names = [_name(form) for form in page.css("form")]
    has = f"its forms are {', '.join(names[:_NAMED])}" if names else "it has none"
    raise SelectorError(f"{selector!r} finds no form on {urls.document(page.url).partition('?')[0]}: {has}")


def _name(form: Node) -> str:
    action = (form.attributes.get("action") or "").partition("?")[0].partition(";")[0]
    return f"#{form.id}"[:80] if form.id else f"form[action^={action[:80]!r}]" if action else "form"


def _controls_by_form(nodes: list[Node]) -> list[tuple[Node, list[Node]]]:
    """Of a page's forms and controls, in its order."""
    forms: dict[int, tuple[Node, list[Node]]] = {
        node.mem_id: (node, []) for node in nodes if node.tag == "form"
    }
    by_id = {form.id: key for key, (form, _) in reversed(forms.items()) if form.id}
    # In <table><form><tr>, the parser leaves the form empty, and yet gives it the controls that follow.
    by_table: dict[int, int] = {}
    for node in nodes:
        ancestors = list(_ancestors(node))
        if node.tag == "form":
            if ancestors[0].tag in _TABLE_PARTS:
                by_table[next(up for up in ancestors if up.tag == "table").mem_id] = node.mem_id
            continue
        keys = (by_table.get(up.mem_id, up.mem_id) for up in ancestors)
        named = node.attributes.get("form")
        if owner := by_id.get(named) if named else next((key for key in keys if key in forms), None):
            forms[owner][1].append(node)
    return list(forms.values())


def _ancestors(node: Node) -> Iterator[Node]:
    while (parent := node.parent) is not None:
        yield (node := parent)


def _type(control: Node) -> str:
    given = (control.attributes.get("type") or "").lower()
    if control.tag == "button":
        return given if given in ("button", "reset") else "submit"
    return given if control.tag == "input" else str(control.tag)


def _is_disabled(control: Node) -> bool:
    path = [control, *_ancestors(control)]
    return "disabled" in control.attributes or any(
        outer.tag in ("fieldset", "optgroup") and "disabled" in outer.attributes and inner.tag != "legend"
        for inner, outer in pairwise(path)
    )


def _submitter(controls: list[Node], match: Node, fields: Mapping[str, Any]) -> Node | None:
    """The button that the selector has found, or else one that the fields name, or else the first."""

    def rank(button: Node) -> tuple[bool, ...]:
        value = fields.get(button.attributes.get("name") or "")
        return button.mem_id == match.mem_id, str(value) == button.attributes.get("value"), value is not None

    return max((node for node in controls if _type(node) in _SUBMITTERS), key=rank, default=None)


def _filled(controls: list[Node], button: Node | None, fields: Mapping[str, Any], encoding: str) -> Entries:
    """A given field takes the place of all the controls that have its name."""
    pairs: Entries = []
    unused = dict(fields)
    checked = (node for node in controls if _type(node) == "radio" and "checked" in node.attributes)
    last_checked = {radio.attributes.get("name"): radio for radio in checked}
    for control in controls:
        name, kind = control.attributes.get("name") or "", _type(control)
        if name in unused:
            value = unused.pop(name)
            if kind in _CHECKABLE and isinstance(value, bool):
                value = _value(control, "on") if value else None
            pairs += payloads.entries({name: value}, "fields")
        elif name in fields or _is_disabled(control) or (kind in _SUBMITTERS and control is not button):
            continue
        elif kind == "image":
            pairs += [(f"{name}.{axis}" if name else axis, "0") for axis in "xy"]
        elif name.lower() == "_charset_" and kind == "hidden":
            pairs.append((name, encoding.upper().replace("CP125", "windows-125")))
        elif name and (kind != "radio" or control is last_checked.get(name)):
            pairs += [(name, value) for value in _values(control, kind)]
    pairs += payloads.entries(unused, "fields")
    return [(name, _NEWLINE.sub("\r\n", value) if isinstance(value, str) else value) for name, value in pairs]


def _values(control: Node, kind: str) -> list[Any]:
    match kind:
        case "checkbox" | "radio":
            return [_value(control, "on")] if "checked" in control.attributes else []
        case "button" | "reset":
            return []
        case "select":
            return [_value(option, " ".join(option.text().split())) for option in _selected(control)]
        case "textarea":
            return [control.text()]
        case "file":
            return [File()]
        case "hidden":
            return [_value(control, "")]
        case "submit":
            return [_value(control, "Submit" if control.tag == "input" else "")]
    return [_NEWLINE.sub("", _value(control, ""))]


def _value(control: Node, default: str) -> str:
    return control.attributes.get("value", default) or ""


def _selected(select: Node) -> list[Node]:
    options, size = select.css("option"), (select.attributes.get("size") or "").strip()
    chosen = [option for option in options if "selected" in option.attributes]
    if "multiple" not in select.attributes:
        is_list_box = size.isdecimal() and size.lstrip("0") not in ("", "1")
        chosen = chosen[-1:] or [one for one in options if not (is_list_box or _is_disabled(one))][:1]
    return [option for option in chosen if not _is_disabled(option)]


def _encoding(form: Node, of_page: str) -> str:
    labels = (form.attributes.get("accept-charset") or "").replace(",", " ").split()
    encoding = next(
        filter(None, map(w3lib.encoding.resolve_encoding, labels)), "utf-8" if labels else of_page
    )
    return "utf-8" if encoding.startswith("utf") else encoding


def _action(page: LazyBody, action: str, selector: str) -> str:
    """An empty one is the page itself, whatever its <base>."""
    if (url := page.resolver.url(action) if action else page.url) is None:
        raise SelectorError(f"the form {selector!r} is sent by a script, and has no http or https action")
    return urls.document(url)
