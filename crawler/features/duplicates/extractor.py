"""The MinHash sketch of a page's main text."""

from ...core.model import PAGE_KINDS
from ...core.results import ParseResult
from ...parse.document import Document, Extractor
from ...parse.main_part import main_parts
from . import SKETCH, minhash


class Sketcher(Extractor):
    def extract(self, document: Document, parsed: ParseResult) -> ParseResult:
        if document.job.kind not in PAGE_KINDS or not (body := document.trees[0].body):
            return parsed
        sketch = minhash.sketch(" ".join(part.text(separator=" ") for part in main_parts(body)))
        return parsed.adding(SKETCH, sketch.hex() if sketch else None)
