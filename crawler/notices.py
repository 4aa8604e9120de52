"""Warnings that a large crawl could repeat without end."""

import logging

log = logging.getLogger("crawler")


class Notice:
    """One kind of warning. Only the first few are shown."""

    def __init__(self, subject: str, shown: int = 10) -> None:
        self._subject, self._left = subject, shown

    def warn(self, message: str) -> None:
        if self._left >= 0:
            log.warning(
                "%s", message if self._left else f"there are more {self._subject}, which are not listed"
            )
            self._left -= 1
