"""Taking out the paragraphs that a site repeats at the top or the bottom of its pages.

Invariants:
- What is cut from a page is stored with it, so its whole text can always be had again.
- The banners are a function of those whole texts and of the previous crawl's verdicts. So neither the order
  of the pages, nor a kill, nor a second call changes the result.
- A refresh keeps each earlier verdict, for or against. Otherwise unchanged pages would change whenever their
  site crossed the threshold, as it may on a night when only one section answers.
"""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import takewhile
from typing import NamedTuple

from ...core import messages, urls
from ...store.database import Store
from ...store.scratch import temp_table
from . import CODE_ENDS, CUTS, OUTLINE, Heading

_FEWEST_PAGES = 5
_SHARE = 0.8
_SHORTEST, _LONGEST = 20, 500  # "In stock" is data, however many pages say so.
_AT_AN_EDGE = 5
_REMEMBERED_CRAWLS = 30
_BATCH = 200
_BREAK = "\n\n"
_PAGES = f"""SELECT sequence, url, content, {OUTLINE.select()} AS outline,
        {CODE_ENDS.select()}, {CUTS.select()}
    FROM records JOIN urls USING (id) JOIN extras USING (sequence)
    WHERE sequence > ? AND status BETWEEN 200 AND 299 AND outline NOT NULL ORDER BY sequence LIMIT ?"""
_CUT_PAGES = f"FROM results WHERE name = '{CUTS.name}' AND value != '[]'"


class Block(NamedTuple):
    at: int
    text: str


class _Page(NamedTuple):
    sequence: int
    url: str
    text: str
    """With its banners."""
    outline: list[Heading]
    code_ends: list[str]
    cuts: list[Block]

    @property
    def origin(self) -> str:
        return urls.origin(self.url).url

    def key(self, block: Block) -> str:
        """A link to "#" leads somewhere else on each page."""
        return block.text.replace(f"]({self.url}#", "](#")


def remove(store: Store, previous: Store | None) -> None:
    _find(store, previous)
    query = "SELECT origin, text FROM repeats WHERE is_banner AND pages"
    banners = set(store.db.execute(query))
    has_cuts = store.db.execute(f"SELECT 1 {_CUT_PAGES}").fetchone()
    for pages in _batches(store) if banners or has_cuts else ():
        with store.transaction():
            for page in pages:
                if (cuts := _cuts(page, banners)) != page.cuts:
                    _save(store, page, cuts)


def describe(store: Store) -> Iterator[str]:
    pages, cuts = store.db.execute(f"SELECT count(*), min(value) {_CUT_PAGES}").fetchone()
    if pages:
        text = messages.plain(" ".join(json.loads(cuts)[0][1].replace(">", " ").split()))
        yield f"Left out of the content of {messages.count(pages, 'page')}: a banner, such as {text[:60]!r}"


def shifted(outline: Sequence[Heading], cuts: Sequence[Block]) -> list[Heading]:
    """The outline of the content as it is stored."""
    return [
        each._replace(at=each.at - sum(len(cut.text) for cut in cuts if cut.at < each.at)) for each in outline
    ]


def _find(store: Store, previous: Store | None) -> None:
    """Copies of a page count once. Each page has a row with no text, by which the pages are counted."""
    db = store.db
    seen = temp_table(db, "(origin, text, page, size, PRIMARY KEY (origin, text, page)) WITHOUT ROWID")
    with store.transaction():
        for page in (page for pages in _batches(store) for page in pages if page.text):
            keys = ["", *(page.key(block) for edge in _edges(page) for block in edge)]
            origin, identity = page.origin, sha256(page.text.encode()).digest()[:8]
            rows = ((origin, key, identity, len(page.text)) for key in keys)
            db.executemany(f"INSERT OR IGNORE INTO {seen} VALUES (?, ?, ?, ?)", rows)
        db.execute("DELETE FROM repeats")
        if previous:
            query = f"SELECT origin, text, is_banner, absent FROM repeats WHERE absent < {_REMEMBERED_CRAWLS}"
            db.executemany("INSERT INTO repeats VALUES (?, ?, 0, ?, ? + 1)", previous.db.execute(query))
        # What makes up most of its pages is their content, however many they are.
        db.execute(
            f"""INSERT INTO repeats
            SELECT origin, text, pages, pages >= total * {_SHARE} AND length(text) * 2 <= size, 0 FROM (
                SELECT origin, text, count(*) AS pages, avg(size) AS size,
                    max(count(*)) OVER (PARTITION BY origin) AS total
                FROM {seen} GROUP BY origin, text
            ) WHERE text != ''
                AND (pages >= {_FEWEST_PAGES} OR (origin, text) IN (SELECT origin, text FROM repeats))
            ON CONFLICT (origin, text) DO UPDATE SET pages = excluded.pages, absent = 0"""
        )


def _batches(store: Store) -> Iterator[list[_Page]]:
    after = 0
    while rows := store.db.execute(_PAGES, (after, _BATCH)).fetchall():
        after = rows[-1][0]
        yield [_page(*row) for row in rows]


def _page(
    sequence: int, url: str, text: str, outline: str, code_ends: str | None, stored_cuts: str | None
) -> _Page:
    cuts = list(map(Block._make, json.loads(stored_cuts or "[]")))
    for cut in cuts:
        text = text[: cut.at] + cut.text + text[cut.at :]
    headings = list(map(Heading._make, json.loads(outline)))
    return _Page(sequence, url, text, headings, json.loads(code_ends or "[]"), cuts)


def _edges(page: _Page) -> tuple[list[Block], list[Block]]:
    """The paragraphs that could be banners: from the top down, past the title, and from the bottom up."""
    headings = [heading.at for heading in page.outline]
    top, bottom, at, end = [], [], 0, len(page.text)
    for text in page.text.split(_BREAK, _AT_AN_EDGE)[:_AT_AN_EDGE]:
        top += [] if at in headings[:1] else [Block(at, text)]
        at += len(text) + len(_BREAK)
    for text in page.text.rsplit(_BREAK, _AT_AN_EDGE)[: -_AT_AN_EDGE - 1 : -1]:
        bottom.append(Block(end - len(text), text))
        end -= len(text) + len(_BREAK)

    def is_plain(block: Block) -> bool:
        is_table = "\n|" in block.text or "\t" in block.text
        is_code = "```" in block.text or any(
            line.strip() in page.code_ends for line in block.text.split("\n")
        )
        return not (block.at in headings or is_table or is_code) and len(block.text) <= _LONGEST

    top = list(takewhile(lambda block: not block.text.rstrip("*").endswith(":"), top))  # It leads in to more.
    plain = list(takewhile(is_plain, bottom))
    opens_a_section = plain and bottom[len(plain) :] and bottom[len(plain)].at in headings[1:]
    return list(takewhile(is_plain, top)), plain[:-1] if opens_a_section else plain


def _cuts(page: _Page, banners: set[tuple[str, str]]) -> list[Block]:
    """Each has the empty line that parts it from the rest. A page that has nothing else is left whole."""
    origin, text = page.origin, page.text
    runs = (takewhile(lambda block: (origin, page.key(block)) in banners, edge) for edge in _edges(page))
    blocks = sorted({block for run in runs for block in run if len(block.text) >= _SHORTEST})
    if not blocks or text.count(_BREAK) + 1 <= len(blocks) + len(page.outline[:1]):
        return []
    cuts, end = [], len(text)
    for block in reversed(blocks):
        if block.at + len(block.text) == end:
            cuts.append(Block(end := block.at - len(_BREAK), _BREAK + block.text))
        else:
            cuts.append(Block(block.at, block.text + _BREAK))
    return cuts[::-1]


def _save(store: Store, page: _Page, cuts: list[Block]) -> None:
    text, db = page.text, store.db
    for cut in reversed(cuts):
        text = text[: cut.at] + text[cut.at + len(cut.text) :]
    db.execute("UPDATE extras SET content = ? WHERE sequence = ?", (text, page.sequence))
    digest = sha256(text.encode()).hexdigest()
    db.execute("UPDATE records SET content_hash = ? WHERE sequence = ?", (digest, page.sequence))
    db.execute("REPLACE INTO results VALUES (?, ?, ?)", (page.sequence, CUTS.name, json.dumps(cuts)))
