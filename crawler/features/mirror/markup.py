"""Changing the links in a page's text. All else stays as it was written, which a tree would not allow."""

import html
import re
from collections.abc import Callable
from html.entities import html5

from ...parse import assets, links
from ...parse.parser import MAX_SRCDOC_DEPTH
from .relinking import Relinker

# By the HTML Standard's tokenizer. A quote counts only at the start of a value.
_ATTRIBUTES = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+"""
_RAW = r"(?i:script|style|textarea|title|xmp|noembed|iframe|base)[\s/>]"
_PLAIN = (
    rf"""(?:[^<]++|</|<(?!{_RAW})[a-zA-Z0-9]++(?: (?:class|id)="[^"]*+")*+>|<!--(?:-?>|.*?(?:--!?>|\Z)))"""
)
_NEXT_TAG = re.compile(rf"(?:{_PLAIN}|<(?![a-zA-Z]))*+(<([a-zA-Z][^\s/>]*+){_ATTRIBUTES}>)", re.DOTALL)
_ATTRIBUTE = re.compile(r"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?""")
_ENDS = {
    name: re.compile(rf"</{name}[\s/>]|\Z", re.IGNORECASE)
    for name in ("script", "style", "textarea", "title", "xmp", "noembed", "iframe")
}
_OF_SVG = ("title", "style")
_REFERENCE = re.compile(r"&(?:#\w+;?|(\w+)(;|=)?)")
_URL_ATTRIBUTES = {
    tag: (*assets.ATTRIBUTES.get(tag, ()), *links.ATTRIBUTES.get(tag, ()))
    for tag in (*assets.ATTRIBUTES, *links.ATTRIBUTES)
}
_DATA_TYPE = re.compile(r"ld\+json", re.IGNORECASE)
_FOR_SCRIPTS = {"modulepreload", "prefetch", "manifest"}
_DECLARED = '<meta charset="utf-8">'
_START = re.compile(
    r"(?:\s|<!--.*?-->|<[!?][^>]*>)*+(?:<html\b[^>]*>\s*)?(?:<head\b[^>]*>)?", re.IGNORECASE | re.DOTALL
)
_XML_ENCODING = re.compile(r"""\A(<\?xml[^>]*encoding=["'])[^"']*""")
_SNIFFED = 1000  # Browsers look for the encoding in the first 1,024 bytes.

Values = dict[str, str | None]
"""Of a tag's attributes. None stands for one that is taken out."""


class Rewriter:
    """`is_rendered` means that the scripts have done their work, and must not do it again."""

    def __init__(self, relinker: Relinker, is_rendered: bool, is_xml: bool = False, depth: int = 0) -> None:
        self._relinker, self._is_rendered, self._is_xml, self._depth = relinker, is_rendered, is_xml, depth
        self._tags: dict[str, str] = {}
        self._has_base = False

    def page(self, text: str) -> bytes:
        """In UTF-8, and saying so, since no header will."""
        text = _XML_ENCODING.sub(r"\1utf-8", self.markup(text))
        if self._is_xml or _DECLARED.encode() in text[:_SNIFFED].encode(errors="replace")[:_SNIFFED]:
            return text.encode(errors="replace")
        start = match.end() if (match := _START.match(text)) else 0
        if len(text[:start].encode(errors="replace")) > _SNIFFED:
            return text.encode("utf-8-sig", "replace")
        return (text[:start] + _DECLARED + text[start:]).encode(errors="replace")

    def markup(self, text: str) -> str:
        pieces: list[str] = []
        at, known, relinker = 0, self._tags, self._relinker
        while match := _NEXT_TAG.match(text, at):
            tag, name = match[1], match[2].lower()
            pieces.append(text[at : match.start(1)])
            at = match.end()
            if name == "base" and not self._has_base and (href := _read(tag, name).get("href")) is not None:
                self._has_base, self._relinker, self._tags = True, relinker.with_base(href), {}
                return self.markup(text)  # It holds for the links before it too.
            if (new := known.get(tag)) is None:
                new = known[tag] = self._tag(tag, name)
            if name in _ENDS and not (tag.endswith("/>") and (self._is_xml or name in _OF_SVG)):
                end = _ENDS[name].search(text, at)
                assert end
                inner, at = text[at : end.start()], end.start()
                if name == "script" and self._is_rendered and not _DATA_TYPE.search(tag):
                    new, inner, at = "", "", text.find(">", at) + 1 or len(text)
                new += self._content(name, inner)
            pieces.append(new)
        return "".join([*pieces, text[at:]])

    def _content(self, tag: str, text: str) -> str:
        if tag == "script":
            return assets.relink_inline_script(text, self._relinker.url, self._relinker.relink)
        return assets.relink_css(text, self._relinker.relink) if tag == "style" else text

    def _tag(self, tag: str, name: str) -> str:
        if name not in _URL_ATTRIBUTES and name not in ("meta", "base") and "(" not in tag:
            return tag
        old = _read(tag, name)
        if name == "meta" and ("charset" in old or _pragma(old) == "content-type"):
            return "" if self._is_xml else _DECLARED
        if _pragma(old) == "content-security-policy" or (name == "link" and self._is_for_scripts(old)):
            return ""  # A policy names the site's origins, and a file has none.
        changes = self._changes(name, old)
        return _written(tag, name, changes) if changes else tag

    def _changes(self, tag: str, old: Values) -> Values:
        relinker, new = self._relinker, Values()
        for name in _URL_ATTRIBUTES.get(tag, ()):
            if value := old.get(name):
                # A file takes no POST, and a lazy attribute may hold anything.
                change: Callable[[str], str] = relinker.relink
                if name in assets.LAZY and "{" in value:
                    continue
                if tag == "form" and (old.get("method") or "").lower() == "post":
                    change = relinker.absolute
                new[name] = assets.relink_srcset(value, change) if name.endswith("srcset") else change(value)
        if ("crossorigin" in old or "integrity" in old) and not all(map(_is_remote, new.values())):
            new |= dict.fromkeys(("crossorigin", "integrity"))  # A browser refuses a file that has either.
        if style := old.get("style"):
            new["style"] = assets.relink_css(style, relinker.relink)
        if tag == "iframe" and (source := old.get("srcdoc")) and self._depth < MAX_SRCDOC_DEPTH:
            new["srcdoc"] = Rewriter(relinker, is_rendered=False, depth=self._depth + 1).markup(source)
        if tag == "base":
            new["href"] = None
        elif _pragma(old) == "refresh" and (
            href := links.refresh_target(content := old.get("content") or "")
        ):
            new["content"] = relinker.relink(href).join(content.rsplit(href, 1))
        return {name: value for name, value in new.items() if value != old.get(name)}

    def _is_for_scripts(self, link: Values) -> bool:
        relations = (link.get("rel") or "").lower().split()
        is_code = link.get("as") in ("script", "fetch") or not _FOR_SCRIPTS.isdisjoint(relations)
        return self._is_rendered and is_code


def _read(tag: str, name: str) -> Values:
    """Of a repeated attribute, the first counts."""
    found = reversed(_ATTRIBUTE.findall(tag, 1 + len(name)))
    return {key.lower(): _unescaped(double or single or bare) for key, double, single, bare in found}


def _written(tag: str, name: str, changes: Values) -> str:
    def change(attribute: re.Match[str]) -> str:
        if (key := attribute[1].lower()) not in changes:
            return attribute[0]
        return "" if (value := changes[key]) is None else f' {attribute[1]}="{html.escape(value)}"'

    return tag[: 1 + len(name)] + _ATTRIBUTE.sub(change, tag[1 + len(name) :])


def _unescaped(value: str) -> str:
    return _REFERENCE.sub(_character, value) if "&" in value else value


def _character(reference: re.Match[str]) -> str:
    """In an attribute, `&copy=1` and `&copyright` stay as they are."""
    name, end = reference.groups("")
    return html5.get(name + end, reference[0]) if name else html.unescape(reference[0])


def _pragma(values: Values) -> str:
    return (values.get("http-equiv") or "").strip().lower()


def _is_remote(href: str | None) -> bool:
    return (href or "").lstrip().lower().startswith(("http:", "https:"))
