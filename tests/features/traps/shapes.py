"""What the sites of the trap tests are made of, and a crawl of several at once."""

import random
from urllib.parse import parse_qsl, urlsplit

NOINDEX = "<meta name=robots content=noindex>"
CAP = 3000


def prose(seed, words=40):
    chance = random.Random(str(seed))
    return " ".join("".join(chance.choices("etaoinshrdlu", k=chance.randint(3, 9))) for _ in range(words))


def page(title, body="", head=""):
    return f"<title>{title}</title>{head}<nav><a href=/>Home</a></nav><main><h1>{title}</h1>{body}</main>"


def query(visit):
    return dict(parse_qsl(urlsplit(visit.path).query))


def crawl_together(serve, crawl, sites, **settings):
    """The paths that one crawl fetches from each of the sites, by its name.

    Each site is judged alone. A chain costs a commit for each page, and chains side by side share those.
    """
    seeds = {name: serve(pages).url for name, pages in sites.items()}
    crawl(*seeds.values(), max_pages_per_host=CAP, **settings)
    fetched = [record.url for record in crawl.records]
    return {
        name: {url.removeprefix(seed) for url in fetched if url.startswith(f"{seed}/")}
        for name, seed in seeds.items()
    }


def grid(days):
    return "<table>" + "".join(f"<td>{day}" for day in range(1, days + 1)) + "</table>"
