"""What a search reads from a page. In a parser process, a hostile page or a slow pattern can be stopped."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...core import headers
from ...core.results import ParseResult
from ...parse import decoding, shadow
from ...parse.document import Extractor
from ...parse.jobs import Job
from ...parse.main_part import NAVIGATION, marked_main
from ...parse.resolving import Resolvers
from . import MATCHES, TEXTS, words

_UNSEEN = ["script", "style", "noscript", "template", "svg", "rt", "rp"]
_AROUND = f"{NAVIGATION}, footer:not(article *), body > header"
_INLINE = (
    rb"span|a|code|b|i|em|strong|tt|u|s|mark|small|sub|sup|abbr|font|kbd|var|samp|cite|dfn|q|time|wbr"
    rb"|ruby|r[btp]|ins|del|bd[io]|template"
)
# The tags that end a word: all but the inline ones, a link or a footnote's mark that touches a word, and the
# end of a link or a label that touches the next. Spaces cost a quarter as much in markup as in a tree.
_WORD_ENDS = re.compile(
    rb"<(?:(?!!|/?(?:%b)[\s/>])|(?<=\w<)(?=a\s|sup[\s>]|/(?:span|a)><(?:span|a)[^<>]{0,300}>\w))" % _INLINE,
    re.IGNORECASE,
)
_LONGEST_MATCH = 500


def _trees(job: Job, is_spaced: bool = False) -> shadow.Trees:
    content_type, body = headers.content_type(job.headers), job.body
    encoding, text = decoding.html_text(content_type, body)
    if is_spaced:
        body = _WORD_ENDS.sub(b" <", text.encode(errors="replace"))
        encoding, text = "utf-8", body.decode()
    return shadow.flatten(decoding.html_tree(content_type, body, encoding, text))


class Texts(Extractor):
    def read(self, job: Job, resolvers: Resolvers) -> ParseResult:
        tree = _trees(job, is_spaced=True)[0]
        return ParseResult().adding(TEXTS, [words.prepared(text) for text in _texts(tree)])


def _texts(tree: LexborHTMLParser) -> tuple[str, str]:
    """Of the main part, and of the rest."""
    if (body := tree.body) is None:
        return "", ""
    body.strip_tags(_UNSEEN, recursive=True)
    if main := marked_main(body):
        return _take(main), body.text()
    around = _take(body.css(_AROUND))
    return body.text(), around


def _take(nodes: list[LexborNode]) -> str:
    """Their text, which leaves the tree. The last go first, since some may lie inside others."""
    texts = []
    for node in reversed(dict.fromkeys(nodes)):
        texts.append(node.text())
        node.decompose(recursive=False)
    return " ".join(reversed(texts))


def _with_matches(matches: Iterable[str]) -> ParseResult:
    shown = [match if len(match) <= _LONGEST_MATCH else f"{match[:_LONGEST_MATCH]}…" for match in matches]
    return ParseResult().adding(MATCHES, shown)


class Regex(Extractor):
    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)

    def read(self, job: Job, resolvers: Resolvers) -> ParseResult:
        _, text = decoding.html_text(headers.content_type(job.headers), job.body)
        return _with_matches(match[0] for match in self._pattern.finditer(text) if match[0])


class Css(Extractor):
    def __init__(self, pattern: str) -> None:
        self._selector = pattern

    def read(self, job: Job, resolvers: Resolvers) -> ParseResult:
        return _with_matches(node.html or "" for node in shadow.select(_trees(job), self._selector))
