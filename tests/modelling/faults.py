"""The verdict, on sites that fail at random.

- A crawl that reports no gap has the result of the same site with no faults.
- With no fault and no limit, there is no gap.
- A refresh that meets a wall keeps the last good crawl, for its exports and for the next comparison.
"""

import random
import shutil
from collections import Counter
from contextlib import contextmanager
from functools import partial

from sites import HANG_UP, Answer, Raw, moved

from . import oracles
from .reference import PAGE, expected
from .runs import Subject
from .sequences import first_settings, telling, turn_on, write_script
from .web import NOINDEX, Node, serving

SIGN_IN = "<title>Sign in</title><form><input name=user><input type=password name=password></form>"
EMPTY_SHELL = "<title>App</title><div id=root></div><script>window.start?.()</script>"
MAINTENANCE = "<title>Back soon</title><h1>We are down for maintenance</h1>"


def cut(answer, is_chunked=False):
    """The first half of an answer, on a connection that then closes."""
    if answer.status != 200:
        return HANG_UP
    body = answer.body.encode()
    framing = f"Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n"
    framing = framing if is_chunked else f"Content-Length: {len(body)}\r\n\r\n"
    return Raw(
        [f"HTTP/1.1 200 OK\r\nContent-Type: {answer.type}\r\n{framing}".encode(), body[: len(body) // 2]]
    )


# Each takes the answer that the site should have given.
OUTAGES = {
    "500": lambda answer: Answer(status=500),
    "503": lambda answer: Answer(MAINTENANCE, status=503),
    "429": lambda answer: Answer(status=429),
    "dropped": lambda answer: HANG_UP,
    "cut": cut,
    "cut chunk": partial(cut, is_chunked=True),
}
DISGUISES = {
    "403": lambda answer: Answer(status=403),
    "login": lambda answer: moved("/login"),
    "shell": lambda answer: Answer(EMPTY_SHELL),
}
WALLS = {
    "maintenance": lambda answer: Answer(MAINTENANCE),
    "maintenance with links": lambda answer: Answer(
        MAINTENANCE + "".join(f"<a href=/a/x{n}></a>" for n in range(3))
    ),
    "form in place": lambda answer: Answer(SIGN_IN),
    "crash": lambda answer: Answer("<title>Page</title><main>"),
}
FAULTS = OUTAGES | DISGUISES | WALLS
RULES_OF_ABSENCE = "orphan", "deep", "not-in-sitemap"
"""The audit holds these back while a gap could explain them."""


class FaultyWeb:
    """`faults` gives a URL, or a whole site, the name of its fault and how many requests it lasts."""

    def __init__(self, web):
        self.faults, self._requests = {}, Counter()
        for server in web.servers:
            server.pages = {...: partial(self._answer, server.url, server.pages), "/login": SIGN_IN}

    def set(self, faults):
        self.faults, self._requests = faults, Counter()

    def _answer(self, origin, pages, visit):
        answer = pages.get(visit.path, pages[...])
        answer = answer(visit) if callable(answer) else answer
        self._requests[url := origin + visit.path] += 1
        name, times = self.faults.get(url) or self.faults.get(origin, (None, 0))
        return FAULTS[name](answer) if self._requests[url] <= times else answer


def mend(web):
    """Take out all that would be a gap, and give the first site enough pages for a wall to show."""
    for url, node in web.nodes.items():
        if node.status in (500, None) or (node.status == 302 and web.chain(url).count(url) > 1):
            node.status, node.links = 404, []
        node.extra = NOINDEX * (NOINDEX in node.extra)
    added = {f"{web.origins[0]}/a/x{n}": Node() for n in range(3)}
    web.nodes[web.seeds[0]].links += added
    web.nodes |= added


def result(subject, settings):
    tables = {"pages": ("url", "status", "error", "truncated", "redirect", "title", "content")}
    tables |= {"items": ("url", "row", "text")} if subject.is_scrape else {}
    tables |= {"findings": ("url", "rule", "source", "detail")} if settings.get("audit") else {}
    return [
        (name, *row) for name, columns in tables.items() for row in oracles.table(subject, name, *columns)
    ]


class Trial:
    """A healthy site, and the result of its crawl."""

    def __init__(self, chance, web, folder, settings):
        self.chance, self.web, self.settings, self.story = chance, web, settings, [settings]
        self._servers = FaultyWeb(web)
        self.subject = Subject(folder / "state", is_scrape=bool(settings["script"] or settings.get("each")))
        self.good = []

    def run(self, faults, stop=None, **once):
        """Gives the codes of the gaps."""
        self._servers.set(faults)
        self.story.append((faults, stop, after := self.chance.randint(1, 12), once))
        self.subject.run(self.web.seeds[:1], self.settings | once, stop, after)
        self.story.append(gaps := self.subject.parts[0].stats["gaps"])
        assert all(gap["hint"] and gap["example"] for gap in gaps), "a gap does not explain itself"
        return {gap["code"] for gap in gaps}

    def run_in_good_health(self, **once):
        assert not self.run({}, **once), "a healthy site has a gap"
        assert not self.subject.is_incomplete, "the scrape of a healthy site is called incomplete"
        return result(self.subject, self.settings)

    def judge(self, faults, stop=None, **once):
        gaps = self.run(faults, stop, **once)
        got = result(self.subject, self.settings)
        if not gaps:
            # No record is ever taken back, so the form that an earlier run was sent to keeps its own.
            forms = [row for row in got if row[0] != "items" and row[1].endswith("/login")]
            got = [row for row in got if not (once.get("retry_failed") and row in forms)]
            oracles.assert_same("with no gap, the result", got, self.good)
        if self.subject.is_scrape and not (stop or self.subject.is_incomplete):
            items = ([row for row in rows if row[0] == "items"] for rows in (got, self.good))
            oracles.assert_same("with no IncompleteError, the items", *items)
        return gaps

    def random_faults(self):
        """A few URLs that the crawl needs fail, for good or for a try or two."""
        web, chance = self.web, self.chance
        wanted = expected(web, web.seeds[:1], self.settings)
        pages = [url for url in web.pages if url in wanted and wanted[url].role == PAGE]
        data = [f"{web.origin(url)}/js/data{web.path(url)}" for url in pages if web.nodes[url].is_app]
        needed = [*wanted, *data, f"{web.origins[0]}/robots.txt"]
        faults = {}
        for _ in range(chance.choice([0, 1, 1, 1, 2, 4])):
            name = chance.choice([*OUTAGES, *DISGUISES])
            # A browser would run the shell, and find a page that really is empty.
            if name != "shell" or not self.settings.get("render"):
                faults[chance.choice(needed if name in OUTAGES else pages)] = name, chance.choice([1, 2, 99])
        return faults


@contextmanager
def trying(seed, folder, features):
    chance = random.Random(f"faults {seed}")
    script = write_script(folder) if seed % 4 == 3 else None
    with serving(chance, script) as web:
        mend(web)
        web.write(chance)
        settings = first_settings(chance, script) | {"retries": chance.randint(0, 2), "links": True}
        settings |= {"scope": chance.choice(["host", "host", "any"]), "header": ["Cookie: session=1"]}
        settings |= {"each": "main", "extract": ["text=p"]} if seed % 4 == 1 else {}
        turn_on(set(features) - {"parts"}, chance, web, settings)
        trial = Trial(chance, web, folder, settings)
        with telling(trial.story):
            trial.good = trial.run_in_good_health()
            yield trial


def check_faults(seed, folder, features=()):
    with trying(seed, folder, features) as trial:
        chance = trial.chance
        if not (is_refresh := chance.random() < 0.3):
            shutil.rmtree(trial.subject.folder)
        stop = chance.choice([None] * 6 + ["kill", "max_pages", "max_pages_per_host", "max_time"])
        gaps = trial.judge(trial.random_faults(), stop, refresh=is_refresh)
        if gaps and trial.judge({}, retry_failed=True):
            oracles.assert_same("the refresh", trial.run_in_good_health(refresh=True), trial.good)


def check_wall(seed, folder, features=()):
    with trying(seed, folder, features) as trial:
        web, chance = trial.web, trial.chance
        for _ in range(chance.randint(1, 2)):
            name = chance.choice([*FAULTS, *WALLS])
            night = {web.origins[0]: (name, 99)}
            if chance.random() < 0.6:
                night[f"{web.origins[0]}/robots.txt"] = None, 0
            once = {"refresh": True, "retries": 0}  # Each 429 or 503 would double the wait for the next.
            if chance.random() < 0.3:
                trial.judge(night, "kill", **once)
            assert trial.judge(night, **once), "a wall is no gap"
            got = result(trial.subject, trial.settings)
            kept = [row for row in trial.good if row[2] not in RULES_OF_ABSENCE or row in got]
            oracles.assert_same("behind a wall", got, kept)
        web.nodes[edited := f"{web.origins[0]}/a/x0"].text += " More."
        trial.run_in_good_health(refresh=True)
        changes = [(row["url"], row["change"]) for row in trial.subject.rows("diff", "--json")]
        oracles.assert_same("the changes since the last good night", changes, [(edited, "changed")])
