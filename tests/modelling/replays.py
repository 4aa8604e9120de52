"""Random changes to how pages are read, with stops, kills and refreshes between them.

The crawl must end as a fresh one under the last settings does, without asking again for a page that it has.
"""

import random
from collections import Counter
from contextlib import ExitStack

from redis_servers import Server

from . import oracles
from .runs import KILLS, SCRIPT, Subject
from .sequences import STOPS, change, first_settings, telling, turn_on
from .web import serving

SELECTORS = "", "a", "a[href*='/a/'], a[rel]", "a:not([href*='/b/'])"
FIELDS = ["status", "error", "redirect", "content_type", "truncated", "title", "noindex"]
FIELDS += ["content", "fields", "content_hash"]


def ask_anew(chance, web, seeds, settings):
    """Change the question. Gives the flags for the first run after that."""
    if script := settings["script"]:
        selector = chance.choice(SELECTORS)
        script.write_text(SCRIPT.replace("links()", f"links({selector!r})" if selector else "links()"))
    name = chance.choice(["content", "extract", "check_anchors", "assets", "reach"])
    if name == "content":
        settings[name] = chance.choice(["none", "text", "markdown"])
    elif name == "extract" and not script:
        settings[name] = chance.choice([[], ["title=title"], ["title=title", "to=a@href"]])
    elif name == "reach" or settings.get("audit") or (name == "assets" and settings["scope"] == "any"):
        change(chance, web, seeds, settings)  # It may narrow the crawl, which alone starts no replay.
        return {"replay": True}
    elif name != "extract":
        settings[name] = not settings.get(name)
    return {"replay": True} if script or chance.random() < 0.2 else {}


def page_requests(web):
    asked = (f"{server.url}{visit.path}" for server in web.servers for visit in server.visits)
    return Counter(url for url in asked if web.node(url).is_page)


def searched(subject):
    """What a search for each title finds. The snippets show the pages' texts."""
    titles = {page.title or "" for part in subject.parts for page in part.records}
    return Counter(
        str(row) for title in {*titles, "edited"} for row in subject.rows("search", title, "--json")
    )


def check_replay(seed, folder, features=()):
    chance, story = random.Random(f"replay {seed}"), []
    if script := seed % 3 == 2 and folder / "script.py":
        script.write_text(SCRIPT)
    with ExitStack() as stack:
        web = stack.enter_context(serving(chance, script))
        settings = first_settings(chance, script or None) | {"links": True}
        turn_on(features or ["text"], chance, web, settings)
        if redis := "parts" in features and Server(folder):
            stack.callback(redis.stop)
        subject, seeds = Subject(folder / "state", redis), web.seeds[:1]
        stack.enter_context(telling(story))
        is_searched = seed % 4 == 1

        def run(stop=None, **once):
            story.append((list(seeds), settings | once, stop, after := chance.randint(1, 12)))
            had = {page.url for part in subject.parts if part.folder.exists() for page in part.records
                   if page.title and not page.error}  # fmt: skip
            before = page_requests(web)
            got = subject.run(seeds, settings | once, stop, after)
            again = had.intersection(page_requests(web) - before)
            # A frame or an image may be asked for as an asset, by the browser, and as a page.
            if settings.get("mirror") or (settings.get("warc") and settings.get("render")):
                again -= {hop for node in web.pages.values() for url in node.assets for hop in web.chain(url)}
            assert once.get("refresh") or not again, f"stored pages were fetched again: {again}"
            if is_searched and all(part.folder.exists() for part in subject.parts):
                subject.rows("search", "edited", "--json")  # The index must follow from any point.
            return got

        run(chance.choice(STOPS))
        for _ in range(chance.randint(1, 3)):
            if chance.random() < 0.25:
                run()
                for node in chance.sample(list(web.pages.values()), 2):
                    node.text = f"Edited. {node.text}"
                run(refresh=True)
            run(chance.choice(STOPS + KILLS[:1] * 3), **ask_anew(chance, web, seeds, settings))
        got, fresh = run(), Subject(folder / "fresh")
        assert subject.is_finished, "the crawl is not finished"
        wanted = fresh.run(seeds, settings)
        names = FIELDS + ["depth"] * (settings["depth"] is not None)
        got, wanted = (
            [(url, *(str(getattr(page, name)) for name in names)) for url, page in pages.items()]
            for pages in (got, wanted)
        )
        oracles.assert_same("records", got, wanted)
        if is_searched:
            oracles.assert_same("hits", searched(subject), searched(fresh))
        if script:
            items = (Counter(map(str, each.rows("export", "items"))) for each in (subject, fresh))
            oracles.assert_same("items", *items)
