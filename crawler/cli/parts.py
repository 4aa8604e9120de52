"""How a part's run ended, as far as the other parts are concerned."""

from collections.abc import Mapping
from typing import Any

from ..app.run import Run
from ..core import messages
from ..core.model import Reason
from ..features.parts import PartsSettings
from . import terminal


def say_what_is_left(run: Run, figures: Mapping[str, Any]) -> None:
    parts = (PartsSettings.of(run.settings).part or "").partition("/")[2]
    lines = list(run.part.unfinished()) if run.part and run.had_work else []
    for number, links in figures["outbox"].items():
        lines.append(f"the outbox for part {number}/{parts} still holds {messages.count(links, 'link')}")
    for line in lines:
        terminal.say(f"warning: {line}")
    if (skipped := figures["skipped"].get(Reason.PART)) and not run.settings.quiet:
        terminal.say(
            f"With --redis, other parts would get the {messages.count(skipped, 'URL')} skipped as part."
        )
