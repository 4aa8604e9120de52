"""The rules of trap detection, as tables."""

import re

import driving
import pytest
from sites import to

from crawler.core.model import Format
from crawler.features.traps import dates, patterns
from crawler.features.traps.signature import Signature
from crawler.parse.jobs import Job
from features.traps.shapes import NOINDEX, grid, page, prose

SITE = "http://a.test"


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/cal/2026-12", (2026, 12, 0)), ("/2026/3/9/post", (2026, 3, 9)), ("/?d=20260309", (2026, 3, 9)),
        ("/?m=202603", (2026, 3, 0)), ("/tag/09.03.2026", (2026, 3, 9)), ("/day/03-25-2026", (2026, 3, 25)),
        ("/?jahr=2026&monat=3", (2026, 3, 0)), ("/?mois=3&annee=2026", (2026, 3, 0)),
        ("/?t=1772924400", (2026, 3, 8)), ("/2026/maerz", (2026, 0, 0)), ("/2026-W37", (2026, 0, 0)),
        ("/page2026.html", None), ("/?id=120260", None), ("/?id=1772924401", None),
    ],
)  # fmt: skip
def test_dates_in_urls(target, expected):
    assert next((found[2:] for found in dates.dates_in(target)), None) == expected


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/", "/"), ("/item/17", "/item/{n}"), ("/a/b/c/d", "/a/b/*"), ("/cal/2026/maerz", "/cal/{n}/*"),
        ("/s?size=2&colour=red&utm_source=x", "/s?colour&size"), ("/s?f12=1", "/s?f{n}"), ("/s?abc", "/s?*"),
        ("/caf%C3%A9/2", "/caf%C3%A9/{n}"),
    ],
)  # fmt: skip
def test_patterns(target, expected):
    assert patterns.pattern(SITE + target) == f"a.test{expected}"


@pytest.mark.parametrize(
    ("target", "alike", "other"),
    [
        ("/cal/2026-12-05", "/cal/2031-01", "/cal/about"), ("/page/7", "/page/800", "/page/about"),
        ("/?view=m&date=2026-12", "/?date=2030-01", "/?view=m"), ("/s/x/y", "/s/z", "/t/x"),
        ("/s/3fa9c1/a", "/s/e07b/b", "/s/about/a"),
    ],
)  # fmt: skip
def test_the_exclusion_that_a_warning_offers(target, alike, other):
    exclusion = re.compile(patterns.exclusion(SITE + target))
    assert [bool(exclusion.search(SITE + path)) for path in (target, alike, other)] == [True, True, False]


FILTERS = to("?a=2&b=3", "?a=3&b=3", "?a=1&b=3&c=1")
RELATED = to("?a=1&b=4", "?a=1&b=5", "?a=1&b=6", "?a=2&c=1")
FIRST_PAGES, LISTS = to("?a=1&b=1", "?a=1&b=2", "?a=1&c=1"), to("?a=y,x,u", "?a=y,x,v", "?a=y")
NAMES_HOME, NAMES_A = "<link rel=canonical href=/>", "<link rel=canonical href=/a>"
BACKGROUND = "<div style=\"background: url('/{}.jpg')\"></div>"
SHELL = "<title>App</title><div id=app></div><script>data={}</script>"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (("/a", page("T", "x")), ("/b", page("T", "x" + to("/c"))), False),
        (("/a", page("T", "x")), ("/b", page("T", "x") + "<footer>12:30</footer>"), False),
        (("/a", page("T", "x")), ("/b", page("U", "x")), True),
        (("/a", page("T", "3 cents")), ("/b", page("T", "4 cents")), True),
        (("/a", page("T", "<img src=/1>")), ("/b", page("T", "<a href=/c><img src=/2></a>")), True),
        (("/a", "<title>T</title><h1>Tea</h1>"), ("/b", "<title>T</title><h1>Cup</h1>"), True),
        (("/a", SHELL.format(1)), ("/b", SHELL.format(2)), True),
        (("/a", SHELL + "None" + to("/b")), ("/b", SHELL + "None" + to("/c")), False),
        (("/a", to("/b")), ("/b", to("/c")), True),
        (("/a", page("T")), ("/b", page("U", "x", NOINDEX)), True),
        (("/a", page("T")), ("/b", page("U", prose(1), NOINDEX)), True),
        (("/a", page("T")), ("/b", page("U", "お知らせ" * 9, NOINDEX)), True),
        (("/a", page("T")), ("/b", page("U", prose(1), NAMES_A)), True),
        (("/a", page("T")), ("/b", page("U", "x", NAMES_A)), True),
        (("/a", page("Tea", "", NAMES_HOME)), ("/b", page("Cup", "", NAMES_HOME)), True),
        (("/?p=1", page("Page 1", "", NAMES_HOME)), ("/?p=2", page("Page 2", "", NAMES_HOME)), False),
        (("/a", page("T", "<video poster=1></video>")),
         ("/b", page("T", "<video poster=2></video>")), True),
        (("/a", page("T", "<a href=tel:1>1</a>")), ("/b", page("T", "<a href=tel:2>2</a>")), True),
        (("/a", page("T", "<textarea>x</textarea>")), ("/b", page("T", "<textarea>y</textarea>")), True),
        (("/?q=tea", page("For tea", "", NOINDEX)), ("/?q=cup", page("For cup", "", NOINDEX)), False),
        (("/2026-05-01", page("Mai 2026", grid(31))), ("/2027-05-01", page("Mai 2027", grid(31))),
         False),
        (("/2026-05-01", page("T", grid(23) + "<p>14")), ("/2026-05-02", page("T", grid(23) + "<p>15")),
         True),
        (("/a", page("T", BACKGROUND.format(1))), ("/b", page("T", BACKGROUND.format(2))), True),
        (("/2026-05", page("5/2569", grid(31))), ("/2027-05", page("5/2570", grid(31))), False),
        (("/s?a=1&b=2", page("Tea cup")), ("/s?a=1&b=3", page("Cup tea", RELATED)), True),
        (("/s?a=1&p=2", page("Tea cup", FIRST_PAGES)), ("/s?a=1&p=3", page("Cup tea", FIRST_PAGES)), False),
        (("/s?a=x,y", page("X y", LISTS)), ("/s?a=y,x", page("Y x", LISTS)), False),
        (("/a", page("T")), ("/b", page("U", "", "<link rel=canonical href=//live.test/b/>")), True),
        (("/2026-05", page("Mai 2026", grid(31))), ("/2027-05", page("Mai 2027", grid(31))), False),
        (("/2026-05", page("Mai 2026", grid(31))), ("/2026-06", page("Juni 2026", grid(30))), True),
        (("/2026-01-05", page("2026年1月5日")), ("/2027-03-09", page("2027年3月9日")), False),
        (("/2026-01-05", page("lunes, 5 de enero de 2026")),
         ("/2026-01-12", page("lunes, 12 de enero de 2026")), False),
        (("/2026-01", page("1/2026", "<p>3.25")), ("/2026-02", page("2/2026", "<p>3.27")), True),
        (("/2026-01-05", page("5.1.2026", "<p>Tea")), ("/2026-01-06", page("6.1.2026", "<p>Pie")), True),
        (("/s?b=3&a=1", page("Tea", f"<p>Cup{FILTERS}")), ("/s?a=1&b=3", page("Cup tea", FILTERS)), False),
        (("/s?a=1&b=2", page("Shop", "<p>Tea<p>Cup")), ("/s?a=1&b=3", page("Tea cup")), True),
        (("/s?a=1&b=2", page("Shop", "7 found")), ("/s?a=1&b=3", page("Shop", "9 found")), False),
        (("/s?a=1&b=2", page("Bolt M2")), ("/s?a=1&b=3", page("Bolt M8")), True),
    ],
)  # fmt: skip
def test_whether_a_page_is_productive_after_another(first, second, expected):
    parser, seen = driving.parser(), set()
    for target, body in first, first, second:
        headers = {"content-type": "text/html; charset=utf-8"}
        parsed = parser.parse(Job(SITE + target, Format.HTML, headers, body.encode()))
        signature = parsed.results.get("signature")
        features = Signature.decode(signature).features if signature else []
        is_productive = not signature or any(map(seen.isdisjoint, features))
        seen.update(*features)
    assert is_productive == expected


@pytest.mark.parametrize(
    ("target", "lengths", "expected"),
    [
        ("/index-{}", [20, 30, 40, 50], [False] * 4),
        ("/index-{}", [2, 3, 4, 5], [False, True, True, True]),
        ("/index?letter={}", [20, 30, 40, 50], [False, True, True, True]),
        ("/index-{}", [20, 30, 30, 30, 40, 50], [False, False, True, True, True, True]),
    ],
    ids=["long", "short", "a query", "after a repeat"],
)
def test_a_long_page_needs_no_signature_while_its_length_tells_it_apart(target, lengths, expected):
    parser, signed = driving.parser(), []
    for letter, length in zip("abcdef", lengths, strict=False):
        body = page("Index", f"Words<!--{'x' * 1000 * length}-->").encode()
        job = Job(SITE + target.format(letter), Format.HTML, {"content-type": "text/html"}, body)
        signed.append("signature" in parser.parse(job).results)
    assert signed == expected


def test_sites_with_the_same_text_are_each_read_whole_only_at_first():
    parser = driving.parser()

    def is_signed(site, number):
        body = page(f"Page {number} of 7", f"<p>{prose(number)}").encode()
        job = Job(f"http://{site}.test/7/{number}", Format.HTML, {"content-type": "text/html"}, body)
        return "signature" in parser.parse(job).results

    for site in "ab":
        signed = [is_signed(site, number) for number in range(10, 40)]
        assert any(signed[:10]) and not any(signed[15:])
