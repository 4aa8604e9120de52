"""The rules about what costs a site its traffic, and the pages that only repeat another's faults."""

from xml.etree import ElementTree

import pytest
from sites import Answer, moved, plain

from crawler.app.export import sitemap as sitemaps
from crawler.core.errors import UsageError

from .test_audit import canonical, findings, page, sitemap, to, unchecked

NOINDEX = "<meta name=robots content=noindex>"


def robots(rules, agent="Googlebot"):
    return plain(f"User-agent: {agent}\n{rules}\n")


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ({"/robots.txt": robots("Disallow: /")}, [("site-not-indexable", "/", None)]),
        ({"/robots.txt": robots("Disallow: /$")}, [("home-not-indexable", "/", None)]),
        ({"/robots.txt": robots("Disallow: /blog/", "*")}, [("section-not-indexable", "/blog/", None)]),
        ({"/robots.txt": robots("Disallow: /blog/a\nDisallow: /admin/")}, []),
        ({"/robots.txt": robots("Disallow: /*.css", "*")}, [("asset-blocked", "/s.css", None)]),
        ({"/robots.txt": plain("Sitemap: /gone.xml")}, [("sitemap-broken", "/gone.xml", "/robots.txt")]),
        ({"/": page("home", to("/blog/a"), NOINDEX)}, [("home-not-indexable", "/", None)]),
        (
            {f"/blog/{name}": page(name, head=NOINDEX) for name in "ab"},
            [("section-not-indexable", "/blog/", None)],
        ),
        (
            {"/blog/a": page("a", head=canonical("http://other.test/x"))},
            [("canonical-other-host", "/blog/a", None)],
        ),
        (
            {"/blog/a": page("a", head=canonical("/blog/a") + canonical("/") + "<title>B</title>")},
            [("canonical-multiple", "/blog/a", None), ("title-multiple", "/blog/a", None)],
        ),
        ({"/blog/a": page("a", "<svg><title>Icon</title></svg>", canonical("/blog/a") * 2)}, []),
    ],
)
def test_one_fault_is_one_finding(serve, crawl, pages, expected):
    home = page("home", to("/blog/a", "/blog/b", "/admin/"), "<link rel=stylesheet href=/s.css>")
    others = {"/blog/a": page("a"), "/blog/b": page("b"), "/admin/": page("admin")}
    crawl(serve({"/": home, "/s.css": Answer(type="text/css"), **others, **pages}).url, audit=True)
    assert findings(crawl) == expected


@pytest.mark.parametrize("rule", ["site-not-indexable", "canonical-other-host"])
def test_a_staging_site_has_one_finding_for_that_and_is_audited_as_if_it_were_live(serve, crawl, rule):
    def hidden(path):
        return NOINDEX if rule == "site-not-indexable" else canonical(f"https://live.test{path}")

    site = serve({"/": page("home", to("/a"), hidden("/")), "/a": page("a", head=hidden("/a"), title="")})
    site.pages["/sitemap.xml"] = sitemap(site, "/", "/a")
    crawl(site.url, audit=True)
    assert findings(crawl) == [(rule, "/", None), ("title-missing", "/a", None)]
    assert not any(row["indexable"] for row in crawl.rows("export", "pages"))
    with pytest.raises(UsageError, match="no page of this crawl can be indexed"):
        crawl.ask("export", "sitemap")


def test_links_to_localhost_and_staging_hosts(serve, crawl):
    bad = ["http://localhost:3000/a", "https://staging.shop.org/", "http://shop.local/"]
    fine = ["https://dev.mysql.com/", "https://staging.com/", "https://test.pypi.org/"]
    links = "".join(f"<a href={url}>Shop</a>" for url in bad + fine) + to("http://localhost:8000/")
    crawl(serve({"/": page("home", links)}).url, audit=True)
    assert [(row["rule"], row["url"]) for row in crawl.rows("export", "findings")] == [
        ("link-to-staging", url) for url in bad
    ]


def test_images_and_documents_have_their_size_in_a_replay_too(serve, crawl):
    files = {"/big": Answer(bytes(600_000), type="image/png"), "/small": Answer(bytes(900), type="image/png")}
    home = page("home", "<img src=/big alt=B><img src=/small alt=S>" + to("/a.pdf"))
    site = serve({"/": home, "/a.pdf": Answer(bytes(7000), type="application/pdf"), **files})
    assert crawl(site.url, assets=True)["/big"].bytes == 0
    pages = crawl(site.url, audit=True)
    assert [pages[path].bytes for path in ("/big", "/small", "/a.pdf")] == [600_000, 900, 7000]
    assert findings(crawl) == [("image-heavy", "/big", "/")] and "size" not in unchecked(crawl)


def test_a_blogs_later_pages_and_reply_links_repeat_nothing(serve, crawl):
    def post(own=""):
        return page(
            "post", to("/gone", "#none", "/post/?replytocom=1", "/post/2/") + own, canonical("/post/")
        )

    def later(title):
        return page(title, title=f"<title>{title}</title>", h1="", description="")

    site = serve({
        "/": page("home", to("/page/2/", "/post/", "/2/"), title="<title>Blog | Notes</title>"),
        "/page/2/": later("Blog | Page 2 | Notes"), "/post/2/": later("About post - Page 2 of 3"),
        "/2/": page("two"), "/post/": post(), "/post/?replytocom=1": post(to("/cancel")),
    })  # fmt: skip
    site.pages["/sitemap.xml"] = sitemap(site, "/", "/post/")
    crawl(site.url, audit=True)
    assert findings(crawl) == [
        ("broken-anchor", "/post/#none", "/post/"),
        ("broken-link", "/cancel", "/post/?replytocom=1"),
        ("broken-link", "/gone", "/post/"),
        ("not-in-sitemap", "/2/", None),
    ]


def test_the_findings_on_copies_do_not_depend_on_the_order_of_the_crawl(serve, crawls):
    twin = page("a", to("/gone"), h1="")
    pages = {"/a": twin, "/copy": twin, "/nearly": twin.replace("About a", "B").replace("All of", "") + "x"}
    for name, order in ("one", list(pages)), ("other", list(pages)[::-1]):
        crawls(name)(serve({"/": page("home", to(*order)), **pages}).url, audit=True, concurrency=1)
    assert findings(crawls("one")) == findings(crawls("other"))
    assert [row for row in findings(crawls("one")) if "/copy" in row] == [("duplicate", "/copy", None)]
    assert ("near-duplicate", "/nearly", None) in findings(crawls("one"))


def test_a_sitemap_is_split_under_an_index(serve, crawl, tmp_path, monkeypatch):
    def listed(name):
        return [loc.text.removeprefix(site.url) for loc in ElementTree.parse(tmp_path / name).findall("*/*")]

    pages = {"/a?x=1&y=2": page("a"), "/b": page("b"), "/b-copy": page("b"), "/old": moved("/b", 301)}
    site = serve({"/": page("home", to(*pages, "/no", "/gone")), "/no": NOINDEX, **pages})
    crawl(site.url)
    monkeypatch.setattr(sitemaps, "MOST_URLS", 2)
    crawl.ask("export", "sitemap", "-o", tmp_path / "map.xml")
    assert list(map(listed, ["map.xml", "map-1.xml", "map-2.xml"])) == [
        ["/map-1.xml", "/map-2.xml"], ["/", "/a?x=1&y=2"], ["/b"],
    ]  # fmt: skip
