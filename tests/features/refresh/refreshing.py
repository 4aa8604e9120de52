"""A page that answers 304, and a crawl's diff."""

from sites import Answer


def tagged(body, **options):
    tag = f'"{hash(body)}"'
    return lambda visit: (
        Answer(status=304)
        if visit.headers["If-None-Match"] == tag
        else Answer(body, headers={"ETag": tag}, **options)
    )


def changes(crawl, site):
    return {
        row["url"].removeprefix(site.url): (row["change"], *row["changed"])
        for row in crawl.rows("diff", "--json")
    }
