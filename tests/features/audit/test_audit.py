"""The audit: each rule finds its fault and nothing else, and what was not checked is said."""

import random
import re

import pytest
from driving import ROOT, parser
from sites import MISSING, Answer, moved, plain

from crawler.app.export.audits import audit_of
from crawler.core import urls
from crawler.core.errors import UsageError
from crawler.core.model import Format
from crawler.features.audit.audit import RULES
from crawler.features.audit.engines import hreflang_problem
from crawler.features.linkcheck.probe import NAME
from crawler.parse.jobs import Job

IMAGE = Answer(b"GIF89a", type="image/gif")


def prose(seed):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("etaoinshr", k=6)) for _ in range(200))


def page(name, body="", head="", **parts):
    parts = {
        "lang": "<html lang=en>",
        "title": f"<title>About {name}</title>",
        "description": f"<meta name=description content='All of {name}'>",
        "h1": f"<h1>{name}</h1>",
        "text": prose(name),
    } | parts
    return "{lang}{title}{description}{head}<main>{h1}<p>{text}</p>{body}</main>".format(
        head=head, body=body, **parts
    )


def to(*hrefs):
    return "".join(f"<a href='{href}'>to {href}</a> " for href in hrefs)


def canonical(href):
    return f"<link rel=canonical href='{href}'>"


def translations(**hrefs):
    return "".join(f"<link rel=alternate hreflang={code} href={href}>" for code, href in hrefs.items())


def sitemap(site, *paths):
    return plain("".join(f"{site.url}{path}\n" for path in paths))


def findings(crawl):
    rows = crawl.rows("export", "findings")
    return sorted(
        (it["rule"], urls.target(it["url"]), it["source"] and urls.target(it["source"])) for it in rows
    )


def unchecked(crawl):
    with crawl.folder.reading() as store:
        return " ".join(audit_of(store).unchecked())


def build(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return str(folder)


def test_each_rule_finds_its_fault_and_nothing_else(serve, crawl):
    listed = {
        "/links": page(
            "links", to("/gone", "/de#none", "/hop") + "<img src=/lost alt=x><img src=/i><a href=/></a>"
        ),
        "/bare": page("bare", lang="", title="", description="", h1=""),
        "/long": page("long", title=f"<title>{'long ' * 20}</title>"),
        "/twin": page("de", text=prose("twin")),
        "/de": page("de"),
        "/copy": page("de"),
        "/near": page("near", text=prose("de") + " more"),
        "/data": page("data", head='<script type="application/ld+json">{"a": 1,}</script>'),
        "/large": page("large", f"<!--{'x' * 1_000_000}-->"),
        "/slow": Answer(page("slow"), wait=2.1),
        "/en": page("en", head=translations(en="/en", de="/de", fr="/fr", en_US="/en")),
        "/hidden": page("hidden", head="<meta name=robots content=noindex>"),
    }
    unlisted = {
        "/to-nowhere": page("a", head=canonical("/nowhere")),
        "/to-hidden": page("b", head=canonical("/hidden")),
        "/1": page("1", to("/2")),
    }
    deep = {f"/{n}": page(str(n), to(*[f"/{n + 1}"] * (n < 5))) for n in range(2, 6)}
    site = serve({
        **listed, **unlisted, **deep, "/": page("home", to(*listed, *unlisted)), "/orphan": page("orphan"),
        "/hop": moved("/hop2", 301), "/hop2": moved("/de"), "/i": IMAGE,
    })  # fmt: skip
    site.pages["/sitemap.xml"] = sitemap(site, "/", "/orphan", *listed, *deep)
    crawl(site.url, audit=True, per_host=1, concurrency=1)
    # A busy machine can make any page slow.
    found = [it for it in findings(crawl) if it[0] != "slow" or it[1] == "/slow"]
    assert found == sorted([
        ("broken-link", "/gone", "/links"), ("broken-link", "/fr", "/en"),
        ("broken-anchor", "/de#none", "/links"), ("broken-asset", "/lost", "/links"),
        ("link-to-redirect", "/hop", "/links"), ("redirect-chain", "/hop", "/links"),
        ("link-without-text", "/", "/links"), ("image-without-alt", "/i", "/links"),
        *((f"{it}-missing", "/bare", None) for it in ("title", "description", "h1", "lang")),
        *((f"{it}-duplicate", path, None) for it in ("title", "description") for path in ("/twin", "/de")),
        ("title-long", "/long", None), ("duplicate", "/copy", None), ("near-duplicate", "/near", None),
        ("structured-data-invalid", "/data", None), ("large", "/large", None), ("slow", "/slow", None),
        ("hreflang-broken", "/en", None), ("hreflang-broken", "/en", None),
        ("hreflang-no-return", "/en", None),
        ("canonical-broken", "/to-nowhere", None), ("canonical-not-indexable", "/to-hidden", None),
        ("orphan", "/orphan", None), ("deep", "/5", None), ("not-in-sitemap", "/1", None),
        ("sitemap-not-indexable", "/hidden", "/sitemap.xml"),
    ])  # fmt: skip
    assert [list(it.values()) for it in crawl.rows("export", "redirects")] == [
        [f"{site.url}/hop", 2, f"{site.url}/de", 200, [301, 302], None, "chain"]
    ]
    facts = {urls.target(it["url"]): list(it.values())[-5:] for it in crawl.rows("export", "pages")}
    assert facts["/de"] == ["de", 201, True, 3, 1]
    assert (facts["/orphan"][3:], facts["/hidden"][2], facts["/i"]) == ([0, None], False, [None] * 5)

    crawl(skip_rule=["orphan", "deep"])
    assert not {"orphan", "deep"} & {it[0] for it in findings(crawl)}
    assert "--skip-rule left out orphan, deep" in unchecked(crawl)
    with pytest.raises(UsageError, match="did you mean orphan"):
        crawl(skip_rule="orphans")


def test_what_only_looks_wrong_is_no_finding(serve, crawl):
    fine = (
        "<a href=/en><img src=/i alt=English></a><a href=/de aria-label=German></a><a href=#top></a>"
        "<a href=/en aria-hidden=true></a><img src=/i alt=''><img src=/i width=1 height=1>"
        "<a href=/p?ref=1><em><a href=/p?ref=1>nested</a></em></a><a href=/Random>any</a>"
        "<noscript><img src=/i></noscript><script type=application/ld+json></script>"
    )
    both, same = translations(en="/en", de="/de"), "<title>Kiosk</title>"
    site = serve({
        "/": page("home", fine + to("/account", "/old", "/p?ref=1"), canonical("/")),
        "/en": page("en", head=both, title=same),
        "/de": page("de", head=both, title=same, lang="<html lang=de>"),
        "/Random": moved("/en"), "/account": moved("/login"),
        "/login": "<meta name=robots content=noindex>", "/i": IMAGE,
        "/old": "<meta http-equiv=refresh content='0; url=/en'>",
        **dict.fromkeys(["/p", "/p?ref=1"], page("p", head=canonical("/p"))),
    })  # fmt: skip
    site.pages["/sitemap.xml"] = sitemap(site, "/", "/en", "/de", "/p")
    crawl(site.url, audit=True)
    assert ([it for it in findings(crawl) if it[0] != "slow"], unchecked(crawl)) == ([], "")


def test_a_folders_file_is_one_page_under_all_its_urls(crawl, tmp_path):
    site = build(tmp_path / "site", {
        "index.html": page("home", to("a/", "a/index.html", "b", "b.html"), canonical("https://live.test/")),
        "a/index.html": page("a", to("../index.html")), "b.html": page("b"), "c.html": page("c"),
        "404.html": "", "search.html": page("search"),
    })  # fmt: skip
    crawl(site, audit=True)
    assert findings(crawl) == [("orphan", "/c.html", None)]
    assert "--base-url" in unchecked(crawl)


def test_a_folders_file_has_its_faults_once(crawl, tmp_path):
    faults = to("/gone", "/#none") + "<a href=/></a><link rel=stylesheet href=/s.css?v=2>"
    style = "<link rel=stylesheet href=s.css>"
    both = translations(en="/index.html", de="/de/index.html")
    site = build(tmp_path / "site", {
        "index.html": page("home", to("a/index.html", "a/?x=1", "a/", "de/"), both + style),
        "de/index.html": page("de", head=both), "s.css": "p { background: url(/lost) }",
        "a/index.html": page("a", faults, canonical("/nowhere")),
    })  # fmt: skip
    crawl(site, audit=True)
    assert findings(crawl) == [
        ("broken-anchor", "/#none", "/a/"),
        ("broken-asset", "/lost", "/s.css"),
        ("broken-link", "/gone", "/a/"),
        ("canonical-broken", "/a/", None),
        ("link-without-text", "/", "/a/"),
    ]
    assert len(crawl.rows("export", "broken")) == 4


def test_indexable_is_what_search_engines_see_whatever_we_obey(serve, crawl):
    def meta(name):
        return page(name, head=f"<meta name={name} content='max-snippet:5, noindex'>")

    pages = {
        "/google": meta("GoogleBot"), "/ours": meta("bloom-crawler"), "/news": meta("googlebot-news"),
        "/bing": Answer(page("bing"), headers={"X-Robots-Tag": "bingbot: none"}),
        "/pdf": Answer(b"%PDF", type="application/pdf", headers={"X-Robots-Tag": "googlebot: noindex"}),
        "/shut": page("shut"), "/shut-to-us": page("us"), "/shut-to-bing": page("b"),
    }  # fmt: skip
    rules = {"bloom-crawler": "/shut-to-us", "*": "/shut$", "bingbot": "/shut$\nDisallow: /shut-to-bing"}
    robots = plain("".join(f"User-agent: {name}\nDisallow: {path}\n" for name, path in rules.items()))
    site = serve({"/": page("home", to(*pages)), "/robots.txt": robots, **pages})
    site.pages["/sitemap.xml"] = sitemap(site, "/", *pages)
    crawl(site.url, audit=True)
    assert {urls.target(row["url"]): row["detail"] for row in crawl.rows("export", "findings")} == {
        "/google": "it is marked noindex for Googlebot",
        "/pdf": "it is marked noindex for Googlebot",
        "/bing": "it is marked noindex for Bingbot",
        "/shut": "it is disallowed by robots.txt",
        "/shut-to-bing": "it is disallowed by robots.txt for Bingbot",
    }
    indexable = {urls.target(row["url"]) for row in crawl.rows("export", "pages") if row["indexable"]}
    assert indexable == {"/", "/ours", "/news"}


def test_a_staging_site_that_robots_txt_closes_is_still_audited(serve, crawl):
    site = serve({"/": page("home", title=""), "/robots.txt": plain("User-agent: *\nDisallow: /")})
    crawl(site.url, audit=True, ignore_robots=True, sitemaps=False)
    assert findings(crawl) == [("site-not-indexable", "/", None), ("title-missing", "/", None)]
    assert [row["indexable"] for row in crawl.rows("export", "pages")] == [False]


def test_canonicals_and_translations_count_only_in_the_head(serve, crawl):
    pixel = "<noscript><img src=/i alt=''></noscript>"
    pages = {
        "/body": page("body", canonical("/") + translations(jp="/")),
        "/after-pixel": page("pixel", head=pixel + canonical("/")),
        "/after-div": page("div", head=pixel + "<div></div>" + canonical("/")),
        "/header": Answer(page("header", canonical("/header")), headers={"Link": "</>; rel=canonical"}),
    }
    crawl(serve({"/": page("home", to(*pages)), "/i": IMAGE, **pages}).url, audit=True)
    indexable = {urls.target(row["url"]) for row in crawl.rows("export", "pages") if row["indexable"]}
    assert (indexable, findings(crawl)) == ({"/", "/body", "/after-div"}, [])


def test_hreflang_codes():
    good = ["de", "en-GB", "EN-us", "zh-Hant-TW", "es-419", "fil", "uk", "iw", "X-Default"]
    bad = ["jp", "en-UK", "en-EU", "eng", "en_US", "de-ZZ", "zh-Hanx", "us-en", "default", "en-", "en-GB-US"]
    assert [code for code in good + bad if hreflang_problem(code)] == bad


def test_search_pages_empty_feeds_and_a_lists_later_pages_are_no_fault(serve, crawl, caplog):
    later = {"/blog?page=2&tag=a": "tag", "/blog?page=2": "blog", "/blog/page/3/": "blog", "/page2/": "home"}
    site = serve({
        "/": page("home", to("/search", "/feed", "/blog", "/blog?tag=a", "/page/7", *later)),
        "/search": page("search"), "/feed": Answer("<rss><channel/></rss>", type="application/rss+xml"),
        "/blog?tag=a": page("tag"), "/page/7": page("no list"), "/blog": page("blog"), ...: MISSING,
        **{it: page(name, text=prose(it)) for it, name in later.items()},
    })  # fmt: skip
    site.pages["/sitemap.xml"] = sitemap(site, "/", "/blog", "/blog?tag=a")
    crawl(site.url, audit=True)
    assert [it for it in findings(crawl) if it[0] != "slow"] == [("not-in-sitemap", "/page/7", None)]
    assert "lists no URL" not in caplog.text


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (lambda visit: f"<h1>Oops</h1>Nothing is at {visit.path}. Request {visit.at}", ["/gone", "/moved"]),
        (lambda visit: f"<title>Not found</title>Try {prose(visit.path)}", ["/gone", "/moved"]),
        (lambda visit: f"<title>No page at {visit.path}</title>Sorry", ["/gone", "/moved"]),
        (lambda visit: f"<title>Order {len(visit.path)}</title>Paid", []),
        ("<title>Oops</title>That page is gone", ["/gone", "/moved"]),
        (moved("/"), ["/gone", "/moved"]),
        (moved("/login"), []),
        (MISSING, []),
    ],
)
def test_soft_404s(serve, crawl, answer, expected):
    site = serve({
        "/": page("home", to("/a", "/gone", "/moved", "/index.php")), "/a": page("a"),
        "/login": page("login"),
        "/moved": moved("/gone"), "/index.php": moved("/"), "/sitemap.xml": MISSING, ...: answer,
    })  # fmt: skip
    pages = crawl(site.url, audit=True)
    assert [path for rule, path, _ in findings(crawl) if rule == "soft-404"] == expected
    assert (site.paths[f"/{NAME}"], f"/{NAME}" in pages) == (1, False)


def test_soft_404s_are_said_to_be_unchecked_where_they_cannot_be_seen(serve, crawls):
    shell = serve(
        {"/sitemap.xml": MISSING, "/app.js": plain(""), ...: "<script src=/app.js></script>" + to("/a")}
    )
    closed = serve({"/": page("home"), "/robots.txt": plain("User-agent: *\nDisallow: /no-")})
    for site in shell, closed:
        (crawl := crawls(site.host))(site.url, audit=True)
        assert "soft-404" not in {it[0] for it in findings(crawl)}
        assert "Soft 404s were not looked for" in unchecked(crawl)
    assert f"/{NAME}" not in closed.paths


def test_mixed_content():
    def insecure(html, headers):
        job = Job("https://a.test/", Format.HTML, headers, html.encode())
        return parser(assets=True, audit=True).parse(job).results["markup"].get("insecure")

    html = "<img src=http://b.test/i><img src=//b.test/j><iframe src=http://b.test/f></iframe>"
    html += "<link rel=alternate type=application/rss+xml href=http://b.test/feed>" + to("http://b.test/")
    assert insecure(html, {}) == ["http://b.test/i", "http://b.test/f"]
    assert insecure(html, {"content-security-policy": "upgrade-insecure-requests"}) is None


def test_a_crawl_that_was_cut_short_claims_no_orphans_and_says_why(serve, crawl):
    site = serve(
        {"/": page("home", to("/a")), "/a": page("a", to("/b")), "/b": page("b", to("/c")), "/c": page("c")}
    )
    site.pages["/sitemap.xml"] = sitemap(site, "/", "/a", "/b", "/c")
    crawl(site.url, max_pages=1)
    assert all(it in unchecked(crawl) for it in ("Orphans", "--audit", "--assets", "--sitemaps"))
    site.pages["/sitemap.xml"] = sitemap(site, "/", "/a", "/c")
    crawl(audit=True, depth=1)
    assert "orphan" not in {it[0] for it in findings(crawl)}
    assert all(it in unchecked(crawl) for it in ("past --depth", "Orphans"))


@pytest.mark.parametrize(
    ("path", "answer", "expected"),
    [
        ("/list", Answer(status=500), {"not-in-sitemap"}),
        ("/list", MISSING, {"orphan", "not-in-sitemap"}),
        ("/i", Answer(status=500), {"orphan", "not-in-sitemap"}),
        ("/more.txt", Answer(status=403), set()),
        ("/robots.txt", plain("User-agent: *\nDisallow: /more"), {"orphan"}),
    ],
)
def test_what_is_absent_is_a_finding_only_if_nothing_unread_explains_it(serve, crawl, path, answer, expected):
    site = serve(
        {"/": page("home", to("/list", "/a") + "<img src=/i alt=i>"), "/a": page("a"), "/b": page("b")}
    )
    parts = "".join(f"<sitemap><loc>{site.url}/{name}.txt</loc></sitemap>" for name in ("some", "more"))
    site.pages |= {
        "/sitemap.xml": Answer(f"<sitemapindex>{parts}</sitemapindex>", type="application/xml"),
        "/some.txt": sitemap(site, "/", "/b"), "/more.txt": sitemap(site, "/"), "/i": IMAGE, path: answer,
    }  # fmt: skip
    crawl(site.url, audit=True, retries=0)
    assert {rule for rule, _, _ in findings(crawl)} & {"orphan", "not-in-sitemap"} == expected


def test_a_return_link_that_could_not_be_followed_may_lead_back(serve, crawl):
    site = serve({
        "/": page("home", head=translations(de="/de", fr="/fr")), "/old": Answer(status=503),
        "/de": page("de", head=translations(en="/old")), "/fr": page("fr", head=translations(de="/de")),
    })  # fmt: skip
    crawl(site.url, audit=True, retries=0)
    rows = [row for row in crawl.rows("export", "findings") if row["rule"] == "hreflang-no-return"]
    assert [row["detail"] for row in rows] == [f"fr at {site.url}/fr does not name this page"]


def test_a_seed_that_says_not_found_is_a_soft_404(serve, crawl):
    site = serve({"/a": page("a"), "/sitemap.xml": MISSING, ...: "<title>Not found</title>"})
    crawl(f"{site.url}/a", f"{site.url}/gone", audit=True)
    assert findings(crawl) == [("soft-404", "/gone", None)]


def test_the_findings_of_a_plain_crawl_name_the_flag_for_the_rest(serve, crawl, capsys):
    crawl(serve({"/": page("home", h1="")}).url)
    assert findings(crawl) == []
    assert "--audit checks them" in capsys.readouterr().err


def test_a_refresh_keeps_the_findings_of_unchanged_pages(serve, crawl):
    answer = Answer(page("home", "<img src=/i>" + to("/gone"), h1=""), headers={"ETag": "1"})
    site = serve({
        "/": lambda visit: Answer(status=304) if visit.headers["If-None-Match"] else answer,
        "/i": IMAGE,
    })  # fmt: skip
    crawl(site.url)
    assert crawl(site.url, refresh=True, audit=True)["/"].not_modified
    before = crawl.rows("export", "findings")
    assert crawl(site.url, refresh=True)["/"].not_modified
    assert crawl.rows("export", "findings") == before
    assert [it["detail"] for it in before] == [
        "404; its text is: to /gone",
        "no <h1>, or an empty one",
        "no alt attribute",
    ]


def test_a_sitemap_is_tried_beside_a_seed(serve, crawl, caplog):
    site = serve({"/docs": moved("/docs/"), "/docs/": "", "/docs/a": "", "/blog/": ""})
    site.pages |= {"/docs/sitemap.xml": sitemap(site, "/docs/a"), "/sitemap.xml": sitemap(site, "/blog/")}
    crawl(f"{site.url}/docs", f"{site.url}/blog/")
    assert {"/docs/a", "/blog/sitemap.xml"} <= crawl(sitemaps=True).keys()
    assert "sitemap" not in " ".join(it.message for it in caplog.records if it.levelname == "WARNING")


def test_the_docs_list_each_rule_as_the_code_has_it():
    rows = re.findall(r"^\| (error|warning|notice) \|(.*)", (ROOT / "docs/audit.md").read_text("utf-8"), re.M)
    listed = {rule: severity for severity, cell in rows for rule in re.findall("`(.*?)`", cell)}
    assert listed == {rule.id: rule.severity for rule in RULES.values()}
