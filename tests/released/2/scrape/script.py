def handle(response):
    wares = [link.url.rpartition("/")[2] for link in response.links()][:8]
    for place, ware in enumerate(wares):
        yield response.follow(
            "/stock",
            stock,
            json={"ware": ware},
            headers={"X-Shelf": "tea"},
            meta={"place": place},
            priority=place,
            accept=[409],
        )


def stock(response):
    yield {**response.json(), **response.meta}
