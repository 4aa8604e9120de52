"""What a crawl should have seen and did not.

`find_gaps` is the only judge of that. The summary, the exit status, `stats`, `diff`, the audit, the
report, JUnit and the library all repeat what it says.
"""

from ...core.gaps import Gap, IncompleteError
from .gaps import find_gaps

__all__ = ["Gap", "IncompleteError", "find_gaps"]
