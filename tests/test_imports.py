"""A feature's code loads only when it is used."""

import os
import re
from collections import Counter

from sites import to

FEATURES = re.compile(
    r"numpy|trafilatura|html_to_markdown|pypdfium2|pyarrow|redis|jinja2|prometheus_client"
    # A plain crawl looks for traps and app shells. Of the other features, it loads only the declarations.
    r"|crawler\.features\.(?!traps|render\.shells|scripts\.loading|\w+$)|crawler\.app\.(report|export\.parquet)"
)
NOTE_IMPORTS = """
import sys
log = open({path!r}, "a", buffering=1)
sys.addaudithook(lambda event, arguments: event == "import" and log.write(arguments[0] + "\\n"))
"""


def test_a_plain_crawl_and_its_parsers_load_no_features_code(serve, crawl, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NOTE_IMPORTS.format(path=str(tmp_path / "imports")))
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    site = serve({"/": f"<title>Plain</title><article><p>Words.</p>{to('/a')}</article>", "/a": ""})
    crawl.start(site.url, "-o", "pages.csv", env=os.environ | {"PYTHONPATH": paths}).ends()
    modules = Counter((tmp_path / "imports").read_text().split())
    assert {"crawler.core.engine", "crawler.parse.parser"} <= set(modules)  # Both processes were watched.
    assert list(filter(FEATURES.match, modules)) == []
    assert modules["crawler.features.registry"] == 1  # Not in the parser.
