"""A small site, and what the nightly exports say of it."""

from pathlib import Path

from sites import Answer, to

DOWN = Answer(status=502)
STEADY = [f"/steady{n}" for n in range(6)]


def page(name, *links):
    return f"<title>{name}</title><nav>{to(*links)}</nav><main><p>{name}</p></main>"


def home(*links):
    """With enough other pages for the site to meet no wall."""
    return {"/": page("home", *links, *STEADY), **{path: page(path) for path in STEADY}}


def night(crawl, site, **settings):
    crawl(site.url, **{"refresh": True, "content": "text", "retries": 0, **settings})


def path_of(url):
    return "/" + url.split("/", 3)[3]


def changes(crawl, *flags):
    return {path_of(row["url"]): row["change"] for row in crawl.rows("export", "changes", *flags)}


def changed(crawl):
    return sorted(path_of(row["url"]) for row in crawl.rows("export", "--changed"))


def files_in(folder):
    """Less those of `home`."""
    names = (path.name for path in Path(folder).rglob("[!.]*") if path.is_file())
    return sorted(name for name in names if not name.startswith(("steady", "index")))


def pruned(crawl, *flags):
    crawl.ask("export", "files", "--prune", "-o", "out", *flags)
    return files_in("out")
