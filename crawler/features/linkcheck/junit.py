"""A link check as JUnit XML, which CI systems show as test results."""

from collections import Counter
from collections.abc import Iterable, Iterator
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import NamedTuple, TextIO
from xml.sax.saxutils import quoteattr

from ...core.messages import plain


class Case(NamedTuple):
    name: str
    group: str
    result: str | None = None
    """failure, error or skipped. None if it passed."""
    message: str = ""
    file: str | None = None
    line: int | None = None


def write(cases: Iterable[Case], out: TextIO) -> None:
    """The totals come first, so the cases wait in a temporary file."""
    results = Counter[str | None]()
    with TemporaryFile("w+", encoding="utf-8") as body:
        for case in cases:
            results[case.result] += 1
            body.writelines(_element(case))
        totals = _attributes(
            name="links",
            tests=results.total(),
            failures=results["failure"],
            errors=results["error"],
            skipped=results["skipped"],
        )
        out.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>\n<testsuite{totals}>\n')
        body.seek(0)
        copyfileobj(body, out)
    out.write("</testsuite>\n</testsuites>\n")


def _element(case: Case) -> Iterator[str]:
    yield f"  <testcase{_attributes(classname=case.group, name=case.name, file=case.file, line=case.line)}>"
    if case.result:
        yield f"<{case.result}{_attributes(message=case.message)}/>"
    yield "</testcase>\n"


def _attributes(**values: object) -> str:
    """XML has no way to write most control characters, so they are shown as escapes."""
    given = {name: plain(value) for name, value in values.items() if value is not None}
    return "".join(f" {name}={quoteattr(text)}" for name, text in given.items())
