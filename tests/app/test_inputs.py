"""Lists that a crawl is given: its seeds, and the URLs that are already known."""

import subprocess

import pytest
from sites import moved, to, until, web


def test_known_urls_stay_exact_under_a_poor_filter(serve, crawl, tmp_path):
    site = serve({"/": moved("/home"), "/home": to(*range(400)), ...: ""})
    had = ["/", "/home", "/unlinked", *(f"/{n}" for n in range(0, 400, 2))]
    (tmp_path / "had.txt").write_text("\n".join(f"{site.url}{path}?utm_id=1" for path in had))
    assert set(crawl(site.url, known="had.txt", error_rate=0.5, capacity=10)) == {
        "/",
        "/home",
        *(f"/{n}" for n in range(1, 400, 2)),
    }
    assert crawl.stats["skipped"] == {"known": 200}
    assert crawl.why(f"{site.url}/unlinked")["reason"] == "known"
    (tmp_path / "had.txt").unlink()
    assert len(crawl(depth=9)) == 202
    assert len(crawl(known="")) == site.paths.total() == 402


@pytest.mark.parametrize("source", ["old", "old.jsonl", "old.csv"])
def test_a_crawl_or_its_export_can_be_the_known_list(serve, crawl, crawls, source):
    site = serve({"/": to("/a"), ...: "line one\nhttp://not.invalid/a,url"})
    crawls("old")(site.url, content="html")
    for name in "old.jsonl", "old.csv":
        crawls("old").ask("export", "-o", name)
    site.pages["/"] = to("/a", "/b")
    crawl(site.url, max_pages=1)
    assert set(crawl(known=source)) == {"/", "/b"}


def test_a_column_is_chosen_for_seeds_and_known_lists(serve, crawl, tmp_path):
    site = serve({"/new": to("/a", "/b"), ...: ""})
    (tmp_path / "seeds.csv").write_text(f"from,to\n{site.url}/old,{site.url}/new\n")
    (tmp_path / "had.csv").write_text(f"from,to\n{site.url}/a,{site.url}/b\n")
    assert set(crawl(seeds="seeds.csv", known="had.csv", column="to")) == {"/new", "/a"}


def test_a_piped_password_is_in_no_file_after_a_kill(serve, crawl, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    site = serve({...: web(50, wait=0.1)})
    command = crawl.start("--seeds", "-", stdin=subprocess.PIPE)
    with command.stdin as pipe:
        pipe.write(f"{site.url}/0".replace("//", "//me:sesame@").encode())
    until(lambda: site.paths)
    command.destroy()
    assert site.sent("Authorization")["/0"]
    assert not any(b"sesame" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
