"""What the gaps mean for a run that has ended, on the command line and in the library alike."""

from collections.abc import Sequence

from ...core.gaps import Code
from ...core.settings import Settings
from ...features.audit import AuditSettings
from ...features.linkcheck import LinkCheckSettings
from ...store.database import Store
from . import Gap, find_gaps

FAILED, BROKEN_LINKS, INCOMPLETE, HANDLER_FAILED = 1, 3, 4, 5
_STATUSES = {Code.NO_ANSWER: FAILED, Code.LOGIN_FAILED: FAILED, Code.HANDLER_FAILED: HANDLER_FAILED}


class Verdict:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.gaps: Sequence[Gap] = find_gaps(store)
        self.failure = next((gap for gap in self.gaps if gap.code in _STATUSES), None)
        """The gap that is an error rather than a warning."""
        is_link_check = LinkCheckSettings.of(settings).fail_on_broken or AuditSettings.of(settings).fail_on
        is_incomplete = any(gap.is_fatal or is_link_check for gap in self.gaps)
        self.status = _STATUSES[Code(self.failure.code)] if self.failure else INCOMPLETE * is_incomplete
        """The exit status, apart from signals and broken links."""
        is_empty = settings.needs.items and not store.items.count()
        self.has_result = not (
            self.status == FAILED or store.meta.is_all_walled or (self.status and is_empty)
        )
        """Otherwise a file from an earlier night is worth more than what this run could put in its place."""

    @property
    def warnings(self) -> list[str]:
        """A crawl that got nowhere has one cause, which the other gaps would only repeat."""
        gaps = [gap for gap in self.gaps if gap is not self.failure]
        return [gap.hint for gap in gaps if self.status != FAILED or gap.code == Code.WALL]
