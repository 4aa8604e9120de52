"""What a page says, reduced to the hashes by which it is compared with the other pages of its site."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from html import unescape

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...core import urls
from ...core.model import PAGE_KINDS, Kind
from ...core.results import ParseResult
from ...parse.document import Document, Extractor
from ...parse.main_part import main_parts
from ...parse.resolving import Resolver
from ...parse.text import has_little_text
from . import dates, patterns
from .signature import SEARCH, WORD, Signature, UrlWords, hashed, names_another, title_mark
from .tables import SIGNATURE

_REMEMBERED = 100_000
_MOST_CHARACTERS, _MOST_FEATURES = 1_000_000, 1000
_LONGEST_LABEL, _LONGEST_ECHO = 200, 1000
_LONG_BYTES, _LENGTH_STEP = 16_000, 500
_LEAST_ROWS = 4
_HIGHEST_COUNT = 1000  # Up to here, "Page 7" is a title of the page's own.
_STREAK, _TRUSTED = 8, 100  # After a streak of pages with text of their own, one in a hundred is read.
_LINKS = "a[href]:not([href^='mailto:'], [href^='tel:'])"
_PICTURE = re.compile(
    r' (?:data|poster|[\w-]*src(?:set)?|data-(?:original|lazy|bg|background|image)[\w-]*)="([^"]+)"'
    r'| data-[\w-]+="([^"]+\.(?:jpe?g|png|gif|webp|avif))[?"]|url\(([^()<>]+)\)'
)
_INLINE_TAG = re.compile(
    r"</?(?:a|abbr|b|bdi|big|cite|code|em|font|i|kbd|mark|q|s|small|span|strong|sub|sup|td|th|time|tt|u|var)"
    r"(?: [^<>]*)?>|<!--[^<>]*-->"
)
_TAG = re.compile(r"<[^<>=]*=[^<>]*>")
_BLOCK = re.compile(r"(<[^<>]*>)([^<>]+)")
_LINK_TAG = re.compile(r"<a [^<>]*>")
_SEPARATOR = re.compile(r"[/+,;]")
_SECTION = re.compile(r"[/?]")
_DIGITS = re.compile(r"\d+")
_INCIDENTAL = (  # Clocks, dates, page numbers and counts of results. It is compiled on first use.
    r"(?i)\b\d+:\d\d:\d\d|\b\d{4}[-/]\d\d?[-/]\d\d?|\bpage \d+|\b\d+ ?(?:-|\u2013|to) ?\d+ of \d+"
    r"|\b(?:\d\d? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* (?:\d\d?, )?\d{4}\b"
    r"|(?<![\d.,])\d[\d.,]* ?(?:(?:results?|hits|matches|products|found|seconds|ms|views|visitors)\b|件)"
)


class Titles:
    """Most pages have a title that their URL does not predict. They are productive, and need no signature."""

    def __init__(self, seen: Collection[int]) -> None:
        self._seen = set(seen)
        self._barren = set(seen)
        """The titles of pages that had nothing new."""
        self._streaks: Counter[int] = Counter()

    def is_plainly_new(
        self, url: str, parsed: ParseResult, noindex: bool, size: int, headings: LexborHTMLParser
    ) -> bool:
        if not (title := parsed.title) or _is_a_variant(url, parsed, noindex):
            return False
        site = urls.origin(url).site
        streak = self._streaks.get(family := hashed(site + patterns.first_folder(url)), 0)
        if streak > _STREAK and streak % _TRUSTED and self._is_unseen(hashed(f"{site}/{title}")):
            self._streaks[family] += 1
            return True
        if patterns.date_of(url, _pages(parsed)):
            return False
        is_large = "?" not in url and size > _MOST_CHARACTERS
        return is_large or self._stands_out(url, site, title, parsed, size, headings)

    def _stands_out(
        self, url: str, site: str, title: str, parsed: ParseResult, size: int, tree: LexborHTMLParser
    ) -> bool:
        """By its title, or else by its length or its heading among the pages of that title."""
        if _only_counts(url, words := UrlWords(url), parsed):
            return False
        own = words.strip(title, words.number)
        if _may_be_a_filter(url, parsed):  # Its title may only recombine the names of the choices.
            return sum(self._is_unseen(hashed(f"{site} {word}")) for word in own.split()) > 0
        mark = hashed(f"{site} {own}")
        # A long page is slow to sign, as are the letters of an index. Empty pages are all of one length.
        has_own_length = size >= _LONG_BYTES and self._is_unseen(mark + 1 + size // _LENGTH_STEP)
        if self._is_unseen(mark):
            return True
        if has_own_length and mark not in self._barren and _is_plain(url, parsed):
            return True
        heading = tree.css_first("h1")
        is_unseen = self._is_unseen(mark ^ hashed(words.strip(heading.text()) if heading else ""))
        # The first page's heading was never read, so the second page's may be the same.
        return not self._is_unseen(~mark) and is_unseen

    def sign(
        self, tree: LexborHTMLParser, url: str, parsed: ParseResult, noindex: bool, resolver: Resolver
    ) -> str:
        """Slugs predict all the titles of a blog, but not every post need be read to see that they differ."""
        is_faceted = patterns.is_faceted(url, _pages(parsed))
        signature = _signature(tree, url, parsed, noindex, is_faceted, resolver)
        site = urls.origin(url).site
        streak = self._streaks.pop(family := hashed(site + patterns.first_folder(url)), 0)
        if not (is_faceted or SEARCH.search(url) or _is_a_variant(url, parsed, noindex)):
            of_site = hashed(site)  # What another site has said is still new on this one.
            unseen = sum(self._is_unseen(mark ^ of_site) for _, mark in signature.features)
            needed = 3 if patterns.date_of(url, _pages(parsed)) else 1  # The names of a day and a month.
            self._streaks[family] = streak + 1 if unseen >= needed else 0
            if not unseen:
                self._barren.add(title_mark(url, parsed.title or ""))
        return signature.encode()

    def _is_unseen(self, mark: int) -> bool:
        if (before := len(self._seen)) + len(self._streaks) + len(self._barren) >= _REMEMBERED:
            # A broad crawl would otherwise read its sites' first pages again and again.
            trusted = [(family, streak) for family, streak in self._streaks.items() if streak > _STREAK]
            self._seen, self._barren, before = set(), set(), 0
            self._streaks = Counter(dict(trusted[-_REMEMBERED // 10 :]))
        self._seen.add(mark)
        return len(self._seen) > before


class Signer(Extractor):
    needs_tree = False

    def __init__(self, seen_titles: Collection[int]) -> None:
        self._titles = Titles(seen_titles)

    def is_scan_enough(self, document: Document, parsed: ParseResult) -> bool:
        job = document.job
        return self._titles.is_plainly_new(job.url, parsed, parsed.noindex, len(job.body), document.trees[0])

    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        job = document.job
        if job.kind not in PAGE_KINDS or self.is_scan_enough(document, parsed):
            return parsed
        signature = self._titles.sign(document.trees[0], job.url, parsed, parsed.noindex, document.resolver)
        return parsed.adding(SIGNATURE, signature)


def _pages(parsed: ParseResult) -> Iterable[str]:
    yield from (url for url, _, kind in parsed.links.each() if kind in (Kind.PAGE, Kind.NOFOLLOW))


def _is_a_variant(url: str, parsed: ParseResult, noindex: bool) -> bool:
    return noindex or patterns.is_combination(url) or names_another(url, parsed.canonical)


def _is_plain(url: str, parsed: ParseResult) -> bool:
    return not ("?" in url or SEARCH.search(url) or patterns.is_faceted(url, _pages(parsed)))


def _may_be_a_filter(url: str, parsed: ParseResult) -> bool:
    """A filter's last choice is on several of its links, which is quick to rule out."""
    *others, last = _SEPARATOR.split(urls.target(url).strip("/"))
    is_kept = bool(others) and not last.isdigit() and parsed.links.urls.count(last) > (1 if others[4:] else 3)
    return is_kept and patterns.is_faceted(url, _pages(parsed))


def _only_counts(url: str, words: UrlWords, parsed: ParseResult) -> bool:
    """Whether the number in the URL may be that of an empty page, and no id."""
    if not (number := words.number) or not number.isdecimal() or int(number[:15]) <= _HIGHEST_COUNT:
        return False
    before, _, after = url.rpartition(number)
    return f"{before}{int(number[:15]) + 1}{after}\n" in f"{parsed.links.urls}\n"


def _signature(
    tree: LexborHTMLParser, url: str, parsed: ParseResult, noindex: bool, is_faceted: bool, resolver: Resolver
) -> Signature:
    words, dated = UrlWords(url), patterns.date_of(url, _pages(parsed))
    labels, rows, exact = _read(tree, url, words, parsed.title, resolver)
    rows += (json.dumps(json.loads(item) | {"url": ""}, ensure_ascii=False) for item in parsed.items)
    if not (labels or rows or exact or dated or patterns.is_combination(url)):
        exact.append(tree.html or "")  # It has nothing but its links to be told apart by.
    elif not dated and tree.css_first("script") and has_little_text(tree, []):
        rows.append(_LINK_TAG.sub("", tree.html or ""))  # An app shell's data is in its markup.
    if words.number and not (
        dated or _is_a_variant(url, parsed, noindex) or _only_counts(url, words, parsed)
    ):
        exact.append(f"title {words.strip(parsed.title or '', keep=words.number)}")
    if dated:
        mask = dates.DateMask(patterns.decoded_target(url), dated)
        (labels, names), (rows, more_names) = mask.apply(labels), mask.apply(rows)
        exact += (name.lower() for name in names + more_names)
    if is_faceted:  # "Red shirts in XL" only recombines the names of filters.
        exact += " ".join(words.strip(label) for label in labels if len(label) < _LONGEST_LABEL).split()
        labels = [label for label in labels if len(label) >= _LONGEST_LABEL]
    texts = {text: words.strip(text) if len(text) < _LONGEST_ECHO else text for text in labels + rows}
    pairs = {(hashed(text), ~hashed(rest)) for text, rest in texts.items() if rest}
    features = sorted(pairs.union((mark, mark) for mark in map(hashed, exact)))
    if beyond := features[_MOST_FEATURES:]:
        features[_MOST_FEATURES:] = [(hashed(str(beyond)), hashed(str(beyond)))]
    content = "\n".join(sorted({*texts.values(), *exact}))
    wording = set(_DIGITS.sub("", content[:_LONGEST_ECHO]).split())
    return Signature(hashed(content), hashed(" ".join(sorted(wording))), features)


def _read(
    tree: LexborHTMLParser, url: str, words: UrlWords, title: str | None, resolver: Resolver
) -> tuple[list[str], list[str], list[str]]:
    """The blocks of text that stand alone, the rows, and what counts even if the URL predicts it."""
    heading = tree.css_first("h1")
    blocks, exact = [("title", title and f"title {title}"), ("heading", heading and heading.text())], []
    for part in main_parts(tree.body) if tree.body else ():
        sources = (
            "".join(found).strip("'\" ") for found in _PICTURE.findall("".join(_TAG.findall(part.html or "")))
        )
        exact += [resolver.url(unescape(source)) or source for source in sources]
        exact += _take_links(part, url, words, resolver)
        blocks += _BLOCK.findall(_INLINE_TAG.sub(_gap, part.html or "").replace("&nbsp;", " "))
    texts = [(tag, " ".join(text.split())) for tag, text in blocks if text and WORD.search(text)]
    tags, labels, rows = Counter(tag for tag, _ in texts), list[str](), list[str]()
    for tag, text in texts:
        if tag.startswith(("<tr", "<li")):
            rows.append(text)
        else:
            kept = re.sub(_INCIDENTAL, " ", text) if len(text) < _LONGEST_LABEL else text
            (labels if tags[tag] < _LEAST_ROWS else rows).append(kept)
    return labels, rows, exact


def _gap(tag: re.Match[str]) -> str:
    return " " if tag[0].startswith(("<td", "<th")) else ""


def _take_links(part: LexborNode, url: str, words: UrlWords, resolver: Resolver) -> Iterator[str]:
    """Remove the links. Yield those to other sites, and the texts that neither URL predicts.

    Other links count by their targets.
    """
    site, section = urls.origin(url).site, _section(url)

    @cache  # An index links to each page many times.
    def read(href: str) -> tuple[str | None, UrlWords | None]:
        if not (target := resolver.url(href)):
            return None, None
        if "?" not in target and urls.origin(target).site != site:
            return target, None
        return None, UrlWords(target) if _section(target) != section else None

    for link in reversed(part.css(_LINKS)):
        href, mark, fragment = (link.attrs.get("href") or "").strip().partition("#")
        elsewhere, predicted = read(href)
        if elsewhere:
            yield elsewhere + mark + fragment
        elif predicted:
            text = _DIGITS.sub(" ", link.text(separator=" ")[:_LONGEST_ECHO]).strip()
            if " " in text or not text.isascii():
                yield words.strip(predicted.strip(text))
        link.decompose()


def _section(url: str) -> str:
    return _DIGITS.sub("", _SECTION.split(url, 4)[3])
