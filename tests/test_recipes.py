"""Every example in the README and the recipes, with loopback sites in place of the ones that it names."""

import re
from pathlib import Path

import pytest
from driving import program, run_example
from sites import Answer, plain, to

ROOT = Path(__file__).parents[1]
HEAD = "<title>A page</title><main><h1 id=top>A page</h1><img src=/logo.png></main>"


def examples():
    for page in (
        "README.md",
        "docs/recipes.md",
        "docs/audit.md",
        "docs/content.md",
        "docs/nightly.md",
        "docs/endless-sites.md",
        "docs/archives.md",
    ):
        for section in (ROOT / page).read_text("utf-8").split("\n## "):
            if blocks := re.findall(r"^```(sh|python|toml)\n(.*?)^```", section, re.MULTILINE | re.DOTALL):
                yield pytest.param(blocks, id=section.partition("\n")[0])


@pytest.fixture
def site(serve, tmp_path):
    site = serve(
        {
            "/": HEAD + to("/pricing#top", "/tag/news"),
            "/pricing": Answer(HEAD + to("/"), headers={"ETag": '"1"'}),
            "/tag/news": HEAD + "<div class=card><h2>Tea</h2><p class=price>3</p></div>",
            "/logo.png": Answer(b"an image", type="image/png"),
            "/sitemap.xml": lambda visit: plain(f"{site.url}/pricing\n"),
        }
    )
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("<h1 id=top>Built</h1>" + to("#top", "index.html"))
    (tmp_path / "README.md").write_text("# Notes\n\n[Top](#notes)\n")
    (tmp_path / "seeds.txt").write_text(site.url)
    (tmp_path / "hosts.txt").write_text("0.0.0.0 tracker.example.net\n")
    (tmp_path / "cookies.txt").write_text(f"{site.host}\tFALSE\t/\tFALSE\t0\tsession\tsecret\n")
    return site


@pytest.mark.parametrize("blocks", list(examples()))
def test_the_example_runs(serve, site, blocks):
    for language, written in blocks:
        text = written.replace("https://example.org", site.url)
        text = re.sub(r"https://\w+\.example(\.org)?\b", lambda _: serve(site.pages).url, text)
        if "--render" in text:
            program("chromium-headless-shell")
        if language == "toml":
            Path("crawl.toml").write_text(text)
            continue
        _, said = run_example(language, text)
        # Some examples leave pages out on purpose, which is a gap.
        assert not re.search(r"warning: (?!the crawl is unfinished|.* in a --known list)", said)
    assert site.paths["/"]


def test_links_between_the_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert named
    assert [
        path for path in named if not ((ROOT / "crawler" / path).exists() or (ROOT / path).exists())
    ] == []
