"""What the store knows of the archive. It knows a file by its name, which no other crawl's file has."""

from collections.abc import Mapping

from ...store.meta import Key, Values


class Ledger(Values):
    open_warc = Key[str | None](None)
    """The name of the file that grows."""
    warc_appends = Key(0)
    """How many commits have added to the archive."""

    # Formats 1 and 2 have these in place of names.
    warc = Key([1, 0])
    """The number of the open file, and its committed length."""
    last_warc = Key(0)
    """The highest number of a committed file, if that is above the open one's."""

    def lengths(self) -> dict[str, int]:
        return dict(self.db.execute("SELECT name, length FROM warc_files"))

    def note(self, lengths: Mapping[str, int]) -> None:
        self.db.executemany("INSERT OR REPLACE INTO warc_files VALUES (?, ?)", lengths.items())
