"""A random application with tokens that expire, scraped through stops, kills, edits and refreshes.

Some of its pages are busy at first, some for good, and some are broken. The items must end as the site's plan
says, each once. No token may be stored, and a replay may ask only for what a handler has turned down.
"""

import gzip
import random
import threading
from collections import Counter
from contextlib import ExitStack

from sites import HANG_UP, Answer, Site, moved, to

from .runs import Subject
from .sequences import STOPS, telling

SCRIPT = """
import crawler

async def login(session):
    session.headers["X-Pass"] = (await session.post("{url}/token")).text

def handle(response):
    yield [{{"page": response.get("h1"), "row": row, "edit": {edit}}} for row in range(2)]
    yield response.links()
    yield [response.submit("form")] if response.css("form") else []
    if {is_wary} and response.get("h1") in ("busy", "signed out"):
        raise crawler.Retry if response.get("h1") == "busy" else crawler.LoggedOut

def on_error(failure):
    yield {{"page": (path := failure.url.removeprefix("{url}")), "row": "failed", "edit": {edit}}}
    yield crawler.Request("{url}/spare" + path)
"""
TURNED_DOWN = "busy", "closed"
FAILING = (*TURNED_DOWN, "broken", "gone", "silent")
KINDS = "good", "good", "good", "good", "busy at first", "form", "moved", *FAILING


class Application:
    def __init__(self, chance):
        self.kinds = ["good", *chance.choices(KINDS, k=chance.randint(8, 20))]
        # A page straight after a login always opens, so that no good one is recorded as logged out.
        self._lasts, self._refusal = chance.randint(2, 9), chance.choice([200, 200, 401])
        self._left, self._was_busy, self._lock = {}, set(), threading.Lock()

    def __call__(self, visit):
        with self._lock:
            if visit.path == "/token":
                self._left[token := f"sesame-{len(self._left):04}"] = self._lasts
                return token
            if not self._left.get(token := visit.headers["X-Pass"]):
                return Answer("<h1>signed out", status=self._refusal)
            self._left[token] -= 1
            answer = self._page(visit.path)
            return Answer(answer, headers={"X-Seen": token}) if isinstance(answer, str) else answer

    def _page(self, path):
        if not path[1:].isdigit():
            return f"<h1>{path}</h1>"
        if (kind := self.kinds[number := int(path[1:])]) == "busy at first" and path not in self._was_busy:
            self._was_busy.add(path)
            return "<h1>busy</h1>"
        links = to(*(f"/{n}" for n in range(len(self.kinds)) if not number or n % number == 1))
        return {
            "busy": "<h1>busy</h1>", "closed": "<h1>signed out</h1>", "broken": Answer(status=500),
            "gone": Answer(status=410), "silent": HANG_UP, "moved": moved(f"/new{path}"),
            "form": f"<h1>{path}</h1><form method=post action=/sent{path}><input name=a></form>",
        }.get(kind, f"<h1>{path}</h1>{links}")  # fmt: skip

    def items(self, edit):
        for number, kind in enumerate(self.kinds):
            if kind in FAILING:
                yield f"/{number}", "failed", edit
            prefixes = {"moved": ["/new"], "form": ["", "/sent"]}.get(kind, ["/spare" * (kind in FAILING)])
            yield from ((f"{prefix}/{number}", row, edit) for prefix in prefixes for row in range(2))


class Scrape(Subject):
    """Its script is added late, since Subject expects the items of its own from any that it is shown."""

    async def _run_parts(self, seeds, settings, tuning):
        await super()._run_parts(seeds, settings | {"script": self.folder.with_name("script.py")}, tuning)


def check_scrape(seed, folder, features=()):
    chance, story, script = random.Random(f"scrape {seed}"), [], folder / "script.py"
    subject, app = Scrape(folder / "state", is_scrape=True), Application(chance)
    settings = {"script": None, "depth": None, "capacity": 1000, "parsers": 1, "retries": 2}
    settings |= {"per_host": chance.choice([1, 2, 8]), "warc": "warc" in features}
    with ExitStack() as stack:
        stack.callback((site := Site({...: app}, "127.0.0.1")).stop)
        stack.enter_context(telling(story))

        def run(edit, stop=None, is_wary=True, **once):
            script.write_text(SCRIPT.format(url=site.url, edit=edit, is_wary=is_wary))
            story.append((edit, is_wary, settings | once, stop, after := chance.randint(1, 30)))
            site.visits.clear()
            subject.run([f"{site.url}/0"], settings | once, stop, after)
            _check_secrets(subject.folder)
            got = Counter(tuple(item.values()) for item in subject.rows("export", "items"))
            wanted = Counter(app.items(edit))
            if is_wary:
                assert not got - wanted, f"wrong or repeated items: {got - wanted}"
                assert stop or not wanted - got, f"lost items: {wanted - got}"
                assert stop or not subject.is_incomplete, "on_error has not taken some failure"

        if was_unwary := chance.random() < 0.4:  # It turns nothing down, so bad answers are stored.
            run(-1, is_wary=False)
        for edit in range(chance.randint(1, 3)):
            run(edit, chance.choice([*STOPS, "kill", "kill"]), replay=True)
            run(edit, chance.choice(STOPS))
        run(edit)
        if chance.random() < 0.3:
            run(edit, chance.choice(STOPS), refresh=True)
            run(edit)
        run(edit + 1, replay=True)
        turned_down = {f"/{number}" for number, kind in enumerate(app.kinds) if kind in TURNED_DOWN}
        # A stored answer is kept though it has been turned down, until the site gives a better one.
        failing = {f"/{number}" for number, kind in enumerate(app.kinds) if kind in FAILING and was_unwary}
        assert turned_down <= (asked := set(site.paths) - {"/token"}) <= turned_down | failing, site.paths
        assert asked or not site.paths, "it has logged in for nothing"


def _check_secrets(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        stored = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert b"sesame" not in stored, f"{path.name} holds a token"
