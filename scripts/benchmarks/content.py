"""How well `--content text` finds the article, beside libraries that do only that."""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

import click

from .measuring import PEERS, peers_python, print_table

_OF_OUR_ENVIRONMENT = ("bloom-crawler", "trafilatura", "trafilatura, fast")
_OF_THE_PEERS = ("resiliparse", "readability-lxml")
_RUN = 4


def _runs(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + _RUN]) for at in range(max(len(words) - _RUN + 1, bool(words))))


def _row(name: str, python: str | Path, articles: dict[Path, str]) -> list[str]:
    output = subprocess.check_output([python, PEERS / "with_extractors.py", name, *articles])
    texts, seconds = json.loads(output)
    pairs = [(_runs(wanted), _runs(got)) for wanted, got in zip(articles.values(), texts, strict=True)]
    precision = fmean((wanted & got).total() / got.total() for wanted, got in pairs if got)
    recall = fmean((wanted & got).total() / wanted.total() for wanted, got in pairs if wanted)
    scores = precision, recall, 2 * precision * recall / (precision + recall)
    return [name, *(f"{it:.3f}" for it in scores), f"{seconds / len(articles) * 1000:.1f}"]


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--pages", type=click.IntRange(1), help="Take only the first so many.")
def content(folder: Path, pages: int | None) -> None:
    """Score articles. FOLDER is a clone of scrapinghub/article-extraction-benchmark."""
    truth = list(json.loads((folder / "ground-truth.json").read_bytes()).items())[:pages]
    articles = {folder / f"html/{key}.html.gz": page["articleBody"] for key, page in truth}
    subprocess.run([peers_python(), "-m", "pip", "install", "-q", *_OF_THE_PEERS], check=True)
    pythons = dict.fromkeys(_OF_OUR_ENVIRONMENT, sys.executable) | dict.fromkeys(
        _OF_THE_PEERS, peers_python()
    )
    heading = ["Extractor", "Precision", "Recall", "F1", "CPU ms a page"]
    print_table(heading, (_row(name, python, articles) for name, python in pythons.items()))
