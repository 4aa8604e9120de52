"""NAME FILE...: the text that one extractor finds in each gzipped page, and the CPU seconds for them all."""

import gzip
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path


def ours() -> Callable[[str], str | None]:
    from crawler.core.model import Format
    from crawler.parse.jobs import ExtractorSpec, Job, Options
    from crawler.parse.parser import Parser

    parser, headers = (
        Parser(Options(), [ExtractorSpec("crawler.features.content.extractor.Content", {"form": "text"})]),
        {"content-type": "text/html; charset=utf-8"},
    )
    return lambda page: parser.parse(Job("http://localhost/", Format.HTML, headers, page.encode())).results[
        "content"
    ]


def extractor(name: str) -> Callable[[str], str | None]:
    if name == "bloom-crawler":
        return ours()
    if name.startswith("trafilatura"):
        return partial(import_module("trafilatura").extract, include_comments=False, fast="fast" in name)
    if name == "resiliparse":
        extract = import_module("resiliparse.extract.html2text").extract_plain_text
        return partial(extract, main_content=True, alt_texts=False, comments=False)
    document, html = import_module("readability").Document, import_module("lxml.html")
    return lambda page: " ".join(html.fromstring(document(page).summary()).itertext())


def main(name: str, *files: str) -> None:
    pages = [gzip.decompress(Path(file).read_bytes()).decode(errors="replace") for file in files]
    extract = extractor(name)
    extract(pages[0])  # Loading the libraries is not timed.
    started = time.process_time()
    texts = [extract(page) or "" for page in pages]
    json.dump([texts, time.process_time() - started], sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
