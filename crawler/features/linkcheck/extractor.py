"""What a link check keeps of each page: its anchors, its links' texts, and enough to tell a soft 404."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

import mmh3
from selectolax.lexbor import LexborHTMLParser

from ...core import folders, headers, urls
from ...core.model import Format, Kind, Links
from ...core.results import FRAGMENTS, ParseResult
from ...parse import decoding
from ...parse.document import Document, Extractor
from ...parse.head import read_head
from ...parse.jobs import Job
from ...parse.main_part import marked_main
from ...parse.resolving import Resolvers
from . import ANCHORS, SIGNALS, TEXTS, markup
from .markup import Roots, name_of
from .results import CANONICAL_TEXT, PageSignals

_LONGEST_ERROR_PAGE = 5000  # In words.
_NOT_SHOWN = ["script", "style", "template", "noscript", "svg"]
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # Chinese and Japanese put no spaces between words.
_DIGIT = re.compile(r"\d")
_PERMALINK_SIGNS = "¶#§\u200b\uf0c1 "
_H1 = "h1, [role=heading][aria-level='1']"


@dataclass
class LinkDetails(Extractor):
    keeps_anchors: bool = False
    is_unplaced_folder: bool = False
    """It is a folder, and the address at which it will be published is not known."""
    has_outline: bool = False
    checks_canonical: bool = True

    def read(self, job: Job, resolvers: Resolvers) -> ParseResult | None:
        if job.kind != Kind.CHECK or job.format != Format.HTML:
            return None
        content_type = headers.content_type(job.headers)
        encoding, text = decoding.html_text(content_type, job.body)
        tree = decoding.html_tree(content_type, job.body, encoding, text)
        resolver = resolvers.at(read_head(tree, job.url, "*").base or job.url, encoding)
        return markup.of_other_site(tree, job, resolver)

    def find_links(self, document: Document) -> None:
        if self._only_site:
            markup.drop_other_sites(document.head.hrefs, document.resolver, self._only_site)
        document.hrefs.followed += markup.related_documents(document.tree)

    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        """The canonical URL joins the links, so that it is checked."""
        tree, job, resolver, links = document.tree, document.job, document.resolver, parsed.links
        signals = self._outline(document)
        if target := markup.refresh_target(tree, job, resolver):
            signals["refresh"] = target
        texts = markup.link_texts(document.roots, resolver)
        href = markup.canonical_href(tree, job) if self.checks_canonical else None
        canonical = markup.canonical_link(href, job, resolver, self._only_site)
        if canonical and not any(link[1] == canonical[1] for link in links.each()):
            links, signals["unlinked"] = Links.of([*links.each(), canonical]), canonical[1]
            texts[str(canonical[1])] = CANONICAL_TEXT
        if self.keeps_anchors:
            parsed = parsed.adding(ANCHORS, markup.anchors(document.roots))
            parsed = parsed.adding(FRAGMENTS, markup.fragments(document.hrefs, resolver))
        parsed = parsed.adding(SIGNALS, signals).adding(TEXTS, texts)
        return parsed._replace(links=links)

    @property
    def _only_site(self) -> str | None:
        return urls.origin(folders.DEFAULT_BASE).site if self.is_unplaced_folder else None

    def _outline(self, document: Document) -> PageSignals:
        is_full = self.has_outline or document.job.kind == Kind.SOFT_404_PROBE
        if self.is_unplaced_folder and not is_full:  # A folder has no soft 404s.
            return PageSignals()
        signals = _summary(shown := _shown(document.tree), document.roots, document.job.url)
        if is_full:
            signals["words"] = _count_words(shown)
            if markup.has_scripts(document.tree):
                signals["has_scripts"] = True
        return signals


def _shown(tree: LexborHTMLParser) -> LexborHTMLParser:
    shown = tree.clone()  # Others read the tree after this.
    shown.strip_tags(_NOT_SHOWN, recursive=True)
    return shown


def _summary(shown: LexborHTMLParser, roots: Roots, url: str) -> PageSignals:
    signals, text = PageSignals(), shown.root.text(separator=" ") if shown.root else ""
    if len(words := text.split(maxsplit=_LONGEST_ERROR_PAGE)) < _LONGEST_ERROR_PAGE:
        signals["text_hash"] = _hash(words, url)
    if h1 := next(filter(None, (name_of(node) for root in roots for node in root.css(_H1))), None):
        signals["h1"] = h1.rstrip(_PERMALINK_SIGNS) or h1
    return signals


def _count_words(shown: LexborHTMLParser) -> int:
    parts = (marked_main(body) or [body]) if (body := shown.body) else []
    spaced, ideographs = _IDEOGRAPH.subn(" ", " ".join(part.text(separator=" ") for part in parts))
    return ideographs + sum(any(map(str.isalnum, word)) for word in spaced.split())


def _hash(words: list[str], url: str) -> int:
    """Less what an error page changes from one request to the next: the URL, a time or a request's id."""
    path = urls.target(url).partition("?")[0].rstrip("/")
    paths = (path, unquote(path)) if path else ()
    names = {spelling[1:] for spelling in paths} | {spelling.rpartition("/")[2] for spelling in paths}

    def varies(word: str) -> bool:
        is_name = word.strip("\"'“”.,:!?()") in names
        return is_name or bool(_DIGIT.search(word)) or any(spelling in word for spelling in paths)

    # Most words are only letters, and are spared the call.
    kept = [word for word in words if not (word in names if word.isalpha() else varies(word))]
    return mmh3.hash64(" ".join(kept).encode(errors="replace"))[0]
