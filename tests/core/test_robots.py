import gc
import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.core import robots
from crawler.core.robots_rules import TOO_COSTLY


def for_everyone(lines):
    return robots.parse("\n".join(["User-agent: *", *lines]).encode(), "us")


@pytest.mark.parametrize(
    ("text", "target", "line"),
    [
        ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/c", "Disallow: /a"),
        ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/b", None),
        ("User-agent: *\nDisallow: /a\nAllow: /a", "/a", None),
        ("User-agent: *\nDisallow: /*.pdf$", "/x.pdf/y.pdf", "Disallow: /*.pdf$"),
        ("User-agent: *\nDisallow: /*.pdf$", "/x.pdf?y", None),
        ("User-agent: *\nDisallow: /café", "/caf%c3%a9", "Disallow: /caf%C3%A9"),
        ("User-agent: *\nDisallow: /a%2fb", "/a/b", None),
        ("User-agent: *\nDisallow: /a%2A", "/ab", None),
        ("User-agent: *\nDisallow: /", "/robots.txt", None),
        ("User-agent: *\nDisallow: /\nUser-agent: Our-Bot/2.0\nDisallow:", "/", None),
        ("User-agent: *\nDisallow: /\n\nUser-agent: our\nAllow: /", "/", "Disallow: /"),
        ("User-agent: our-bot\nSitemap: /s\nUser-agent: x\nDisallow: /", "/", "Disallow: /"),
        ("User-agent: our-bot\nAllow: /x\nUser-agent: x\nDisallow: /", "/", None),
        ("user-agent:our-bot\rallow:/x\ruser-agent:our-bot\rDISALLOW : / # all", "/", "Disallow: /"),
        ("\ufeffUser-agent: *\nDisallow: /", "/", "Disallow: /"),
        ("User-agent: *\nDisallow: /a\nUser-agent: *-Google\nAllow: /a", "/a", "Disallow: /a"),
        ("User-agent: *bot\nDisallow: /", "/", None),
        ("User-agent: * and all\nDisallow: /", "/", "Disallow: /"),
        ("User-agent: our-bot\nCrawl-delay: 1\nUser-agent: x\nDisallow: /", "/", "Disallow: /"),
        ("User-agent: our-bot\nHost: h\n\nUser-agent: x\nDisallow: /", "/", "Disallow: /"),
        ("User-agent: our-bot\nDisallow:\nCrawl-delay: 1\nUser-agent: x\nDisallow: /", "/", None),
        ("User-agent: *\nDisallow: /*a%0Ab\nDisallow: /*c", "/c", "Disallow: /*c"),
        ("User-agent: *\nDisallow: /*a%0Ab", "/-a%0ab", "Disallow: /*a%0Ab"),
        ("Disallow: /", "/", None),
        ("<html><p>Not found", "/", None),
    ],
)
def test_robots_rules(text, target, line):
    assert robots.parse(text.encode(), "our-bot").forbids(target) == line


@given(st.text("ab*/", max_size=7), st.booleans(), st.text("ab/", max_size=9))
def test_wildcards_match_as_a_regular_expression_would(pattern, anchored, path):
    end = "$" * anchored
    rules = robots.parse(f"User-agent: *\nDisallow: /{pattern}{end}".encode(), "x")
    assert bool(rules.forbids(f"/{path}")) == bool(re.match(pattern.replace("*", ".*") + end, path))


@pytest.mark.parametrize(
    ("value", "delay"), [("2", 2), ("0,5", 0.5), ("10s", 10), ("1e9", 1e9), ("-1", 0), ("nan", 0)]
)
def test_crawl_delay(value, delay):
    assert (
        robots.parse(
            f"User-agent: x\nCrawl-delay: 7\nUser-agent: *\nCrawl-delay: {value}".encode(), "y"
        ).delay
        == delay
    )


@pytest.mark.parametrize(
    "agent", ["FooBot", "foobot/1.0 (+https://example.org)", "Mozilla/5.0 (compatible; FooBot/2)"]
)
def test_product_token(agent):
    assert robots.product_token(agent) == "foobot"


@pytest.mark.parametrize(
    ("value", "nofollow"),
    [("NONE", True), ("noindex nofollow", True), ("us: noindex, nofollow", True),
     ("them: noindex, nofollow", False),
     ("max-image-preview: none", False), ("max-snippet:-1, nofollow", True),
     ("them: none, us: nofollow", True)],
)  # fmt: skip
def test_robots_directives(value, nofollow):
    assert ("nofollow" in robots.directives([value], "us")) == nofollow


PATTERNS = st.from_regex(r"[/*][ab*]{0,4}\$?", fullmatch=True)


@given(
    st.lists(st.tuples(st.booleans(), PATTERNS), max_size=12), st.lists(st.text("ab", max_size=5), min_size=8)
)
def test_the_index_agrees_with_trying_every_rule(rules, paths):
    parsed = for_everyone(f"{'Allow' if allows else 'Disallow'}: {pattern}" for allows, pattern in rules)
    for path in paths:
        matching = [(len(it), allows) for allows, it in rules if re.match(it.replace("*", ".*"), f"/{path}")]
        assert (parsed.forbids(f"/{path}") is None) == max(matching, default=(0, True))[1]


@pytest.mark.parametrize(
    ("text", "delay"),
    [
        ("User-agent: us|Crawl-delay: 1|User-agent: x|Crawl-delay: 900|Disallow: /a", 1),
        ("User-agent: x|Crawl-delay: 900|User-agent: us|Disallow: /a", 0),
        ("User-agent: *|Crawl-delay: 2|User-agent: x|Disallow: /a|Crawl-delay: 900", 2),
        ("User-agent: us|Sitemap: /s|User-agent: x|Disallow: /a|Crawl-delay: 3", 3),
        ("User-agent: *|Crawl-delay: 9|User-agent: us|Crawl-delay: 4", 4),
        ("Crawl-delay: 5|User-agent: *|Disallow: /a", 0),
    ],
)
def test_a_delay_belongs_to_the_agents_just_above_it(text, delay):
    assert robots.parse(text.replace("|", "\n").encode(), "us").delay == delay


def test_sitemaps_belong_to_no_group():
    text = "Sitemap: /a # first\nUser-agent: x\nSitemap: http://h/é"
    assert robots.parse(text.encode(), "us").sitemaps == ["/a", "http://h/%C3%A9"]
    assert robots.parse(b"", "us").sitemaps == []


def test_rules_are_equal_when_they_say_the_same():
    rules = for_everyone(["Disallow: /a", "Allow: /*b"]).rules
    assert rules == for_everyone(["Allow: /*b", "# note", "Disallow: /a", "Crawl-delay: 1"]).rules
    assert rules != for_everyone(["Disallow: /a", "Disallow: /*b"]).rules
    assert rules != for_everyone([]).rules


@pytest.mark.parametrize("line", ["Disallow: /page/{}", "Disallow: /*?p{}=", "Allow:/{}*é", "Sitemap:/{}"])
def test_nbytes_is_the_memory_held_and_near_the_size_of_the_file(line):
    lines = [line.format(n) for n in range(3000)]
    for_everyone(lines[:5]).forbids("/%41")  # What the standard library builds on first use is not counted.
    tracemalloc.start()
    try:
        parsed = for_everyone(lines)
        parsed.forbids("/page/7?p7=")
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert parsed.nbytes == pytest.approx(held, rel=0.1)
    assert parsed.nbytes < 4 * sum(map(len, lines))


def test_a_long_url_gets_the_exact_answer_from_a_full_file_of_wildcards():
    parsed = for_everyone(f"Disallow: /*aaa{n:05}a" for n in range(22_000))
    assert parsed.forbids("/" + "a" * 7900) is None
    assert parsed.forbids("/" + "a" * 7900 + "00123a") == "Disallow: /*aaa00123a"


@pytest.mark.parametrize("pattern", ["/*{n}aaaaaaaa", "/*{bits}*c"])
def test_rules_too_costly_to_match_forbid_and_say_so(pattern):
    bits = (f"{n:012b}".replace("0", "a*").replace("1", "b*") for n in range(4000))
    parsed = for_everyone("Allow: " + pattern.format(n=n, bits=it) for n, it in enumerate(bits))
    assert parsed.forbids("/c" + "a" * 7900 + "b") == TOO_COSTLY
    assert parsed.forbids("/an/ordinary/page") is None
