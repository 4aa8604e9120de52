"""A feature's own result needs no table, and goes wherever its record goes."""

from crawler.core.model import Entry, Kind, Request, Response
from crawler.core.results import Outcome, ParseResult, Result
from crawler.core.tables import Table
from crawler.features.workers.encoding import decode_outcome, encode_outcome
from crawler.store.database import Store
from crawler.store.records import Completed
from crawler.store.results import StoredResult
from crawler.store.schema import Schema
from crawler.store.steps import Tables

SIZES = StoredResult[list[int]]("sizes", export_as=list[int])
UNUSED = StoredResult[int]("unused", export_as=int)
PASSING = Result[str]("passing")


def add(store, url_id, parsed):
    outcome = decode_outcome(encode_outcome(Kind.PAGE, Outcome(Response(status=200), parsed)))
    entry = Entry(Request(f"http://h/{url_id}", Kind.PAGE, 0), url_id)
    record = Completed(1, entry, Kind.PAGE, outcome, None).record()
    store.records.add([(record, outcome.parsed)])
    return record


def test_a_result_is_stored_restored_exported_and_removed(tmp_path):
    with Store.creating(tmp_path / "crawl.db", Schema([Tables(results=[SIZES, UNUSED])])) as store:
        record = add(store, 1, ParseResult().adding(SIZES, [3, 4]).adding(PASSING, "not stored"))
        add(store, 2, ParseResult().adding(SIZES, None))
        add(store, 3, ParseResult().adding(SIZES, []))
        assert store.records.parsed(record)[1].results == {"sizes": [3, 4]}
        table = store.records.with_results(Table({"n": int}, [{"n": n} for n in (1, 2, 3)]))
        assert table.columns == {"n": int, "sizes": list[int]}
        assert list(table.rows) == [{"n": 1, "sizes": [3, 4]}, {"n": 2, "sizes": None}, {"n": 3, "sizes": []}]
        store.records.remove(1)
        assert store.db.execute("SELECT value FROM results").fetchall() == [("[]",)]
