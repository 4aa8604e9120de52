"""A scrape's changes, by --item-key."""

import pytest
from sites import to

from crawler import HandlerError, UsageError

from .nights import DOWN, home

SHOP = {"each": "li", "extract": ["name=i", "price=b"], "item_key": "name", "refresh": True, "retries": 0}


def shelf(*links, **prices):
    return "".join(f"<li><i>{name}</i><b>{price}</b>" for name, price in prices.items()) + to(*links)


def changes(crawl):
    rows = crawl.rows("export", "changes")
    return {row["item"]["name"]: (row["change"], row["item"]["price"]) for row in rows}


def test_items_change_by_their_fields_and_not_by_the_page_that_lists_them(serve, crawl):
    site = serve(home("/1") | {"/1": shelf("/2", tea=3, cup=4), "/2": shelf(pot=9, lid=1)})
    crawl(site.url, **SHOP)
    assert len(changes(crawl)) == 4
    site.pages |= {"/1": shelf("/2", jar=2, tea=5), "/2": shelf(cup=4, pot=9, jar=2)}
    crawl(site.url, **SHOP)
    assert changes(crawl) == {"jar": ("added", "2"), "tea": ("changed", "5"), "lid": ("removed", "1")}
    site.pages["/2"] = DOWN
    crawl(site.url, **SHOP)
    assert changes(crawl) == {}
    assert sorted(row["name"] for row in crawl.rows("export", "items")) == ["cup", "jar", "pot", "tea"]


@pytest.mark.parametrize(
    ("extra", "error"),
    [
        ("<li><b>7</b>", r'an item from http\S+ has no --item-key name: .*"price": "7"'),
        (shelf(tea=4), r'--item-key name is repeated: two items from http\S+ have "tea"'),
    ],
)
def test_a_missing_or_repeated_key_is_named_and_loses_no_change(serve, crawl, extra, error):
    site = serve({"/": shelf(tea=3) + extra})
    crawl(site.url, **SHOP)
    with pytest.raises(UsageError, match=error):
        changes(crawl)
    site.pages["/"] = shelf(tea=3)
    crawl(site.url, **SHOP)
    assert changes(crawl) == {"tea": ("added", "3")}


def test_a_section_under_maintenance_keeps_its_items_and_adds_none(serve, crawl):
    shelves = {f"/{name}": shelf(**{name: 1}) for name in ("tea", "cup", "pot")}
    site = serve(home(*shelves) | shelves)
    crawl(site.url, **SHOP)
    before = crawl.rows("export", "items")
    assert len(changes(crawl)) == 3
    site.pages |= dict.fromkeys(shelves, shelf(sorry=0))
    crawl(site.url, **SHOP)
    assert (changes(crawl), sorted(crawl.rows("export", "items"), key=str)) == ({}, sorted(before, key=str))


def test_a_key_needs_items(serve, crawl):
    with pytest.raises(UsageError, match="--item-key needs items"):
        crawl(serve({}).url, item_key="name")


@pytest.mark.parametrize("nights", [1, 2])
def test_a_typo_in_a_replay_removes_no_item_and_puts_back_no_old_one(serve, crawl, tmp_path, nights):
    source = 'def handle(response): yield {"name": response.get("i"), "price": response.get("b")}'
    (script := tmp_path / "good.py").write_text(source)
    (mistyped := tmp_path / "bad.py").write_text(source.replace("get", "gte"))
    site = serve({})
    for price in range(nights):
        site.pages["/"] = shelf(tea=price)
        crawl(site.url, script=script, item_key="name", refresh=True)
        assert changes(crawl)["tea"][1] == str(price)
    with pytest.raises(HandlerError):
        crawl(script=mistyped, replay=True)
    assert changes(crawl) == {}
