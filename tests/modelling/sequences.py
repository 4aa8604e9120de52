"""Random sequences of settings and stops.

While the settings only widen, the crawl must end equal to the reference crawler's answer. Once they have
narrowed, it must hold that answer and every earlier record.
"""

import random
from contextlib import ExitStack, contextmanager

from driving import program
from redis_servers import Server

from . import oracles
from .reference import CHECK, expected
from .runs import KILLS, SCRIPT, Subject
from .web import serving

STOPS = None, None, None, "kill", "break", "max_pages", "max_pages_per_host", "max_time"


def first_settings(chance, script):
    links = chance.random() < 0.85
    return {
        "depth": chance.choice([None, 1, 2, 3]), "exclude": chance.choice([[], ["/b/"]]), "scope": "host",
        "sitemaps": chance.random() < 0.2, "ignore_robots": False, "check_external": False,
        "links": links, "script": script, "assets": links and chance.random() < 0.4,
        "private": "allow", "retries": chance.randint(0, 1), "parsers": 1,
        "per_host": chance.choice([1, 2, 8]),
        **chance.choice([{"capacity": 4, "error_rate": 0.5}, {"capacity": 1000}]),
    }  # fmt: skip


def turn_on(features, chance, web, settings):
    if features:
        web.write(chance)
    if "warc" in features:
        settings |= {"warc": True, "revisits": chance.random() < 0.5}
    if "mirror" in features:
        settings |= {"mirror": True, "assets": True, "links": True}
    if "content" in features:
        settings["content"] = "text"
    if "render" in features:
        program("chromium-headless-shell")
        settings |= {"render": chance.choice(["auto", "auto", "always"]), "tabs": 2}
        settings |= {"click": "button"} if len(web.nodes) % 2 else {}
        web.make_apps(chance, "click" in settings)
    if "audit" in features:
        settings |= {"audit": True, "sitemaps": True, "assets": True, "links": True}
        settings["skip_rule"] = ["slow"]  # It would measure the machine that runs the test.
    if "parts" in features:  # An asset may be recorded by each part.
        settings |= {"scope": chance.choice(["any", "any", "host"]), "assets": False, "links": True}


def write_script(folder):
    (script := folder / "script.py").write_text(SCRIPT)
    return script


@contextmanager
def telling(story):
    """Adds to a failure what led up to it."""
    try:
        yield
    except Exception as failure:
        failure.add_note("\n".join(map(str, story)))
        raise


def change(chance, web, seeds, settings):
    """Change one setting, or add a seed. True if that may leave records that a fresh crawl would not make."""
    before = dict(settings)
    name = chance.choice(
        [
            "depth",
            "depth",
            "exclude",
            "exclude",
            "sitemaps",
            "seeds",
            "scope",
            "ignore_robots",
            "check_external",
        ]
    )
    if not settings["links"] and name not in ("depth", "exclude", "sitemaps"):
        return False  # docs/limits.md says what a crawl cannot work out again without its links.
    if name == "sitemaps" and settings.get("audit"):
        return False
    if name == "seeds":
        seeds.append(chance.choice(web.seeds))
        return settings["check_external"]
    if name == "depth":
        if settings["depth"] is not None or settings["links"]:
            settings["depth"] = chance.choice(
                [None, 1, 2, (settings["depth"] or 1) + 1, (settings["depth"] or 2) + 2]
            )
        return (settings["depth"] or 99) < (before["depth"] or 99)
    if name == "exclude":
        settings["exclude"] = chance.choice([[], [], ["/b/"], ["/c/"], ["/b/", "/c/"]])
        return not set(settings["exclude"]) <= set(before["exclude"])
    if name == "scope":
        settings["scope"] = chance.choice(["any", "any", "host"])
        return settings["scope"] == "host" or settings["check_external"]
    settings[name] = chance.random() < 0.8
    # With no robots.txt stored, --sitemaps also tries /sitemap.xml.
    return before[name] > settings[name] or (name == "sitemaps" and settings["ignore_robots"])


class Sequence:
    def __init__(self, web, subject, settings):
        self.web, self.subject, self.settings, self.seeds = web, subject, settings, web.seeds[:1]
        self.story, self._captures, self._has_checked = [], {}, False

    def run(self, stop=None, after=0, **once):
        self.story.append((list(self.seeds), self.settings | once, stop, after))
        got = self.subject.run(self.seeds, self.settings | once, stop, after)
        assert stop or self.subject.is_finished, "the crawl is not finished"
        self._has_checked |= self.settings["check_external"] or "audit" in self.settings
        if self.settings.get("warc") and stop not in KILLS:  # The next run mends what a kill has torn.
            captures = oracles.read_archive(self.subject.folder)
            assert captures.keys() >= self._captures.keys(), "a committed capture is gone"
            checked = self._only_checked(got, is_finished=not stop)
            oracles.check_archive(
                self.web, captures, {url: got[url] for url in got.keys() - checked}, self._may_repeat()
            )
            self._captures = captures
        return got

    def compare(self, got, earlier=None):
        wanted = expected(self.web, self.seeds, self.settings)
        oracles.check_records(self.web, got, wanted, self.settings, earlier)
        is_split = len(self.subject.parts) > 1
        if earlier is None and (self.settings.get("audit") or is_split):
            fresh = Subject(self.subject.folder.with_name("fresh"))
            if not fresh.folder.exists():
                fresh.run(self.seeds, self.settings)
            if is_split:
                oracles.check_parts(self.subject, fresh)
            else:
                oracles.check_findings(self.web, self.subject, fresh, wanted)

    def _only_checked(self, got, is_finished):
        """The check of a link to another site is not archived."""
        outside = {url for url in got if self._has_checked and self.web.origin(url) != self.web.origins[0]}
        wanted = expected(self.web, self.seeds, self.settings) if is_finished else {}
        return outside - {url for url, (role, _) in wanted.items() if role != CHECK}

    def _may_repeat(self):
        """A URL is fetched again after a failure, in a redirect loop, and when more is asked of it."""
        web = self.web
        repeated = {
            url for url, node in web.nodes.items() if node.status == 500 or web.chain(url).count(url) > 1
        }
        linked = {url for node in web.pages.values() for url in node.links}
        repeated |= {url for url in linked if web.node(url).type in ("urlset", "sitemapindex")}
        if self.settings.get("render"):  # The browser asks for itself, even for an asset that has a record.
            repeated |= {url for url, node in web.nodes.items() if node.type == "script"}
        if self.settings["assets"] or self.settings.get("render"):
            repeated |= {hop for node in web.pages.values() for url in node.assets for hop in web.chain(url)}
        return repeated


def check_sequence(seed, folder, features=()):
    chance = random.Random(seed)
    script = write_script(folder) if seed % 4 == 3 else None
    with ExitStack() as stack:
        web = stack.enter_context(serving(chance, script))
        settings = first_settings(chance, script)
        turn_on(features, chance, web, settings)
        if redis := "parts" in features and Server(folder):
            stack.callback(redis.stop)
        sequence = Sequence(web, Subject(folder / "state", redis), settings)
        stack.enter_context(telling(sequence.story))
        stops = STOPS + ("kill in a commit",) * 4 * ("warc" in features)
        has_narrowed, earlier = False, set()
        for _ in range(chance.randint(1, 4)):
            got = sequence.run(stop := chance.choice(stops), chance.randint(1, 12))
            earlier = set(got) if stop else earlier | set(got)  # A stop may leave a URL to be fetched again.
            for _ in range(chance.randint(1, 2)):
                has_narrowed |= change(chance, web, sequence.seeds, settings)
        sequence.compare(sequence.run(retry_failed=chance.random() < 0.2), earlier if has_narrowed else None)
        if chance.random() < 0.3 or (has_narrowed and {"audit", "parts"} & set(features)):
            sequence.compare(sequence.run(refresh=True))
