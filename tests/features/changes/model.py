"""Random nights of a changing site, and consumers that must end each one with the right pages.

For a campaign, run `python -m features.changes.model FIRST_SEED LAST_SEED` in tests/.
"""

import asyncio
import contextlib
import io
import logging
import random
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from driving import Crawl
from sites import HANG_UP, MISSING, Answer, Site, listing, moved, plain, to, until

from crawler import UsageError
from crawler.app.open import open_run
from crawler.app.settings import read_settings

from .nights import path_of

MAINTENANCE = "<title>Maintenance</title><p>Back soon."
DENIED, STAND_IN = Answer(status=403), Answer(MAINTENANCE)
"""--retry-failed does not ask again for these."""
FAILURES = [DENIED, Answer(status=500), Answer(status=502), HANG_UP]
WALLS = [Answer(status=502), Answer(MAINTENANCE), moved("/sorry")]
SITEMAP = "/sitemap.xml"
SCRAPE = {"each": "main", "extract": ["path=h1@id", "text=h1"], "item_key": "path"}


class Node(NamedTuple):
    """A page has a text. A redirect has none, and one link."""

    text: str | None
    links: tuple[str, ...]


class World:
    def __init__(self, chance):
        self.chance, self.made = chance, 0
        self.nodes = {"/": Node("text0", ()), SITEMAP: Node(None, ())}
        self.disallowed, self.excluded, self.failing, self.wall = set(), set(), {}, None
        for _ in range(16):
            self.add()

    def pages(self):
        return sorted(path for path, node in self.nodes.items() if node.text)

    @property
    def refused(self):
        return self.disallowed | self.excluded

    def new(self, prefix):
        self.made += 1
        return f"{prefix}{self.made}"

    def link(self, target):
        source = self.chance.choice(["/", "/", SITEMAP, *self.chance.choices(self.pages(), k=4)])
        self.nodes[source] = self.nodes[source]._replace(links=(*self.nodes[source].links, target))

    def add(self):
        self.link(path := self.new("/p"))
        self.nodes[path] = Node(self.new("text"), tuple(self.chance.sample(self.pages(), 1)))

    def change(self):
        path = self.chance.choice(self.pages()[1:])
        match self.chance.choice(
            ["add", "add", "edit", "edit", "link", "unlink", "delete", "move", "robots"]
        ):
            case "edit":  # To one of few texts, so that a page sometimes returns to what it was.
                self.nodes[path] = self.nodes[path]._replace(
                    text=f"text{path[2:]}v{self.chance.randrange(2)}"
                )
            case "link":
                self.link(path)
            case "unlink":
                for source in [*self.pages(), SITEMAP]:
                    links = tuple(link for link in self.nodes[source].links if link != path)
                    self.nodes[source] = self.nodes[source]._replace(links=links)
            case "delete" if len(self.pages()) > 12:
                del self.nodes[path]
            case "move":
                self.nodes[target := self.new("/p")] = self.nodes[path]
                self.nodes[path] = Node(None, (target,))
            case "robots":
                self.disallowed = set() if self.disallowed else {path}
            case _:
                self.add()

    def next_night(self, is_good):
        for _ in range(self.chance.randrange(5)):
            self.change()
        self.wall = None if is_good or self.chance.random() < 0.7 else self.chance.choice(WALLS)
        lasting = {path: failure for path, failure in self.failing.items() if self.chance.random() < 0.7}
        lasting = {path: failure for path, failure in lasting.items() if failure is not STAND_IN}
        fresh = {path: self.chance.choice(FAILURES) for path in self.chance.sample(sorted(self.nodes)[1:], 2)}
        self.failing = {} if is_good else lasting | fresh

    def close_section(self, known):
        """Three pages that the crawl knows, and will reach, answer 200 with one notice."""
        linked = [path for path in self.pages() if path in self.nodes["/"].links and path in known]
        if len(section := [path for path in linked[1:] if self._is_read(path)][:3]) == 3:
            self.failing |= dict.fromkeys(section, STAND_IN)

    def answer(self, visit):
        path, node = visit.path, self.nodes.get(visit.path)
        if path == "/robots.txt":
            return plain("User-agent: *\n" + "".join(f"Disallow: {each}$\n" for each in self.disallowed))
        if self.wall:
            return MAINTENANCE if path == "/sorry" else self.wall
        if path in self.failing or not node:
            return self.failing.get(path, MISSING)
        if path == SITEMAP:
            return listing("urlset", *(f"http://{visit.headers['Host']}{link}" for link in node.links))
        if node.text is None:
            stub = f'<meta http-equiv=refresh content="0; url={node.links[0]}">Moved from {path}'
            return moved(node.links[0], 301) if int(path[2:]) % 4 == 1 else stub
        main = f'<main><h1 id="{path}">{node.text}</h1></main>'
        return f"<nav>{to(*node.links)}</nav>{main}<footer>{visit.at}</footer>"

    def after(self, before):
        """What a crawl leaves known, by path: what it can read, and what lay behind its failures."""
        found = reach(["/", SITEMAP], lambda path: self._is_read(path) and self.nodes[path])
        failed = [path for path in found if self._ends_in_failure(path)]
        kept = reach(failed, lambda path: self._is_unseen(path, found) and before.get(path))
        known = {path: self.nodes[path] for path in found if self._is_read(path) and path not in failed}
        return known | {
            path: before[path] for path in kept if path in before and self._is_unseen(path, found)
        }

    def _is_read(self, path):
        return path in self.nodes and path not in self.refused and path not in self.failing

    def _is_unseen(self, path, found):
        return path not in found or self._ends_in_failure(path)

    def _ends_in_failure(self, path):
        if self._is_read(path) and self.nodes[path].text is None and path != SITEMAP:
            return self._ends_in_failure(self.nodes[path].links[0])
        return path in self.failing and path not in self.refused


def abandon_a_replay(crawl):
    """As if it were killed once its empty store has taken the crawl's place."""

    async def start():
        async with open_run([], read_settings({"state": crawl.state, "replay": True})):
            pass

    asyncio.run(start())


def reach(starts, node_of):
    found = list(dict.fromkeys(starts))
    for path in found:
        found += [
            link for link in dict.fromkeys((node_of(path) or Node(None, ())).links) if link not in found
        ]
    return found


class Nights:
    def __init__(self, seed, folder, site, world):
        self.chance, self.site, self.world = random.Random(f"nights {seed}"), site, world
        self.crawl, self.out = Crawl(folder / "state"), folder / "pages"
        self.settings = {
            "content": "text",
            "sitemaps": True,
            "retries": 0,
            **(SCRAPE if seed % 3 == 2 else {}),
        }
        self.known, self.seen = {}, Counter()
        self.index, self.upserts = {}, {}
        self.has_exported = False

    def fetch(self, **settings):
        self.crawl(self.site.url, **self.settings, **settings)

    def happens(self, event, share):
        self.seen[event] += (does := self.chance.random() < share)
        return does

    def night(self, is_first, is_good):
        world, before = self.world, self.known
        world.next_night(is_good)
        self.has_exported = False
        if not is_good and self.happens("closed sections", 0.3):
            world.close_section(before)
        if not is_first and self.happens("kills", 0.1):
            self.kill()
        elif is_good and self.happens("changed exclusions", 0.25):
            world.excluded = {self.chance.choice(world.pages()[1:])}
            self.settings["exclude"] = f"{min(world.excluded)}$"
        if self.happens("changed forms", 0.1):
            self.change_form()
        self.fetch(refresh=True)
        is_walled = "wall" in [gap["code"] for gap in self.crawl.stats["gaps"]]
        self.seen.update(nights=1, good=is_good, walls=is_walled)
        if is_walled and is_good:  # Most of the site has lost its links.
            self.fetch(restart=True)
        if is_read := is_good or not (is_walled or world.wall):
            self.known = world.after(before)
        # The first --changed looks only one crawl back.
        if is_first or not self.happens("skipped exports", 0.25):
            self.export_and_check(is_good)
        if world.failing and is_read and self.happens("retries", 0.2):
            world.failing = {path: each for path, each in world.failing.items() if each in (DENIED, STAND_IN)}
            self.fetch(retry_failed=True)
            self.known = world.after(before)
            self.export_and_check(is_whole=not world.failing)
        if self.happens("replays", 0.2):
            self.change_form()
            self.fetch()
            self.export_and_check(is_good)
        if self.happens("abandoned replays", 0.1):
            abandon_a_replay(self.crawl)
            self.export_does_no_harm()

    def change_form(self):
        self.settings["content"] = "markdown" if self.settings["content"] == "text" else "text"

    def kill(self):
        """In the middle of a refresh."""
        left, release = [self.chance.randrange(1, 3 if self.world.wall else 12)], threading.Event()

        def stalling(visit):
            left[0] -= 1
            return self.world.answer(visit) if left[0] >= 0 or release.wait(60) else HANG_UP

        self.site.pages = {...: stalling}
        command = self.crawl.start("resume", "--refresh")
        until(lambda: left[0] < 0 or command.poll() is not None, seconds=60)
        command.destroy()
        self.site.pages = {...: self.world.answer}
        release.set()
        if left[0] < 0:
            self.export_does_no_harm()

    def export_does_no_harm(self):
        had = dict(self.index)
        self.export()
        assert self.index == had, "an unfinished crawl has changed the index"

    def export(self):
        """Gives the change of each path."""
        peeked = self.crawl.rows("export", "changes", "--peek") if self.happens("peeks", 0.2) else None
        rows = self.crawl.rows("export", "changes")
        assert peeked in (None, rows)
        if self.happens("repeats", 0.2):
            assert self.crawl.rows("export", "changes") == rows
        changes = {}
        for row in rows:
            item = row.get("item") or {"path": path_of(row["url"]), "text": row["content"]}
            changes[item["path"]] = row["change"]
            if row["change"] == "removed":
                self.index.pop(item["path"], None)
            else:
                self.index[item["path"]] = item["text"]
        upserts = self.crawl.rows("export", "pages", "--changed")
        self.upserts |= {path_of(row["url"]): row["content"] for row in upserts}
        with contextlib.suppress(UsageError):  # An abandoned replay of the first crawl has no content.
            self.crawl.ask("export", "files", "--prune", "-o", self.out)
        return changes

    def export_and_check(self, is_whole):
        """A page that was kept may have its content in the other form."""
        had, changes = dict(self.index), self.export()
        expected = {path: node.text for path, node in self.known.items() if node.text}
        files = [path for path in self.out.rglob("[!.]*") if path.is_file()]
        table = (row for row in self.crawl.rows("export", "pages") if "text" in row.get("content", ""))
        consumers = {
            "changes": self.index,
            "--changed": {path: self.upserts.get(path, "") for path in expected},
            "files": {f"/{path.stem}".replace("/index", "/"): path.read_text() for path in files},
            "pages": {path_of(row["url"]): row["content"] for row in table},
        }
        if "each" in self.settings:
            consumers["items"] = {row["path"]: row["text"] for row in self.crawl.rows("export", "items")}
        assert len(files) == len(set(expected.values()))
        # A page that has moved can be kept at its old address too. The two are copies, and have one file.
        written = {text.strip("# \n") for text in consumers["files"].values()}
        consumers["files"] = {path: text for path, text in expected.items() if text in written} | consumers[
            "files"
        ]
        for name, pages in consumers.items():
            texts = {path: text.strip("# \n") for path, text in pages.items()}
            assert texts == expected, f"{name}: {sorted(texts.items() ^ expected.items())}"
        if is_whole:
            is_markdown = self.settings["content"] == "markdown"
            assert {(path.suffix == ".md", path.read_text()[0] == "#") for path in files} == {
                (is_markdown,) * 2
            }
        if not self.has_exported:  # Nothing is told twice, and each row has the right word.
            differing = {path for path, _ in had.items() ^ self.index.items()}
            assert changes == {
                path: "added" if path not in had else "changed" if path in expected else "removed"
                for path in differing
            }
        self.has_exported = True


def check_nights(seed, folder, count):
    """Gives how often each kind of thing has happened."""
    world = World(chance := random.Random(seed))
    site = Site({}, "127.0.0.1")
    site.pages = {...: world.answer}
    nights = Nights(seed, folder, site, world)
    try:
        for number in range(count):
            nights.night(is_first=not number, is_good=number in (0, count - 1) or chance.random() < 0.35)
    except AssertionError as failure:
        raise AssertionError(f"night {nights.seen['nights']}: {failure}") from failure
    finally:
        site.stop()
        for command in nights.crawl.commands:
            command.destroy()
    return nights.seen


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    seen, failed = Counter(), []
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        with tempfile.TemporaryDirectory(prefix="crawler-model-") as scratch:
            try:
                with contextlib.redirect_stderr(io.StringIO()):
                    seen += check_nights(seed, Path(scratch), count=20)
            except AssertionError as failure:
                failed.append(seed)
                print(f"seed {seed}: {failure}", flush=True)
    print(dict(seen))
    sys.exit(bool(failed))
