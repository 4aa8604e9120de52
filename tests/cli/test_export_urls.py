from sites import Answer, moved, to


def test_the_pages_that_answered_one_to_a_line(serve, crawl, tmp_path):
    site = serve({"/": to("/old", "/gone", "/a.pdf") + "<img src=/a.png>", "/old": moved("/new"), "/new": ""})
    site.pages |= {"/a.pdf": Answer("%PDF", type="application/pdf"), "/a.png": Answer("", type="image/png")}
    crawl(site.url, assets=True)
    listed = crawl.ask("export", "urls")
    assert sorted(listed.splitlines()) == [site.url + path for path in ("/", "/a.pdf", "/new")]
    for name in "urls.txt", "urls.csv":
        crawl.ask("export", "urls", "-o", name)
    assert (tmp_path / "urls.txt").read_text() == listed
    assert (tmp_path / "urls.csv").read_text() == f"url\n{listed}"
