"""Text and queries as the index takes them, and snippets as people do.

SQLite ends a word only at a space or a sign. In scripts that have no spaces, each character is therefore
made a word, and a query becomes a phrase of characters. That needs no dictionary, and misses nothing.
"""

import re
from itertools import islice
from unicodedata import normalize

TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
"""Marks are part of a word, as the vowels of Indian scripts are."""
START, END = "\x02", "\x03"
"""Around each match in a page's text."""

_BREAK = "\x01"
_UNSPACED = re.compile(
    "["
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese, Khmer.
    "\u3005-\u3007\u3041-\u312f\u31f0-\u31ff"  # Kana, Bopomofo.
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Han.
    "\uac00-\ud7a3"  # Korean has spaces, but its particles cling to their words.
    "]+"
)
_IGNORED = re.compile(
    "[\x00-\x03\xad\u200d\u2060\ufe00-\ufe0f\ud800-\udfff"  # Our own marks, and what has no width.
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670]"  # Optional in Hebrew and Arabic.
)
_TO_PREPARE = re.compile("[^\x04-\x7f][^\x04-\x7f]*")  # With a +, the search takes three times as long.
_ASCII_IGNORED = dict.fromkeys(range(4))
_TERM = re.compile(r'["“”„«»]([^"“”„«»]*)["“”„«»]?|([^\s"“”„«»]+)')
_MATCH = re.compile(f"{START}([^{END}]*)")
_SNIPPET = 200
_LEAD_IN = 60
_MATCHES_WEIGHED = 200


def prepared(text: str) -> str:
    if text.isascii():
        return text.translate(_ASCII_IGNORED)
    return _TO_PREPARE.sub(_prepared_run, normalize("NFKC", text))


def _prepared_run(run: re.Match[str]) -> str:
    return _UNSPACED.sub(lambda word: f"{_BREAK}{_BREAK.join(word[0])}{_BREAK}", _IGNORED.sub("", run[0]))


def expression(query: str) -> str:
    """Every word and quoted phrase must match. Each is a string to FTS5, so nothing typed is its syntax."""
    terms = (phrase or word for phrase, word in _TERM.findall(prepared(query)))
    return " ".join(f'"{term}"' for term in dict.fromkeys(terms)) or '""'


def snippet(marked: str) -> str:
    """The passage that has the most different matches. FTS5's own takes quadratic time in their number."""
    hits = [(hit.start(), hit[1].lower()) for hit in islice(_MATCH.finditer(marked), _MATCHES_WEIGHED)]

    def variety(at: int) -> int:
        return len({word for start, word in hits[at : at + 10] if start < hits[at][0] + _SNIPPET - _LEAD_IN})

    best = hits[max(range(len(hits)), key=variety)][0] if hits else 0
    before = _shown(marked[max(0, best - 10 * _SNIPPET) : best])
    after = _shown(marked[best : best + 10 * _SNIPPET])
    if len(before) > _LEAD_IN:
        before = "…" + re.sub(r"^\S{0,20} ", "", before[-_LEAD_IN:])
    if len(after) > (room := _SNIPPET - len(before)):
        after = re.sub(r" \S{0,20}$", "", after[:room]) + "…"
    return (before + after).strip()


def _shown(marked: str) -> str:
    return re.sub(r"\s+", " ", marked.translate(_ASCII_IGNORED))
