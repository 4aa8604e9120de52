"""The sequences of settings and stops, for a crawl with --parts."""

import asyncio
import random

from dask_clusters import run_in_parts

from . import oracles
from .runs import Subject
from .sequences import Sequence, change, first_settings, telling, turn_on, write_script
from .web import serving

STOPS = None, "kill", "break", "max_pages", "max_pages_per_host"


class Whole(Subject):
    """A kill ends the parts' processes where they stand, and nothing is put together."""

    async def _run_parts(self, seeds, settings, tuning):
        async def stop(run, crawling):
            while self._stop in ("kill", "break") and not crawling.done():
                if run.store.totals()["pages"] >= self._countdown:
                    run.stop()
                    return self._stop == "kill"
                await asyncio.sleep(0.01)
            return False

        await run_in_parts(seeds, settings | {"state": self.parts[0].state}, tuning, stop)
        self.parts[0].ask("stats")  # The first reader does that.


def check_in_parts(seed, folder, features=()):
    chance = random.Random(f"parts {seed}")
    script = write_script(folder) if seed % 4 == 3 else None
    with serving(chance, script) as web:
        settings = first_settings(chance, script)
        turn_on({"parts", *{"content", "render"}.intersection(features)}, chance, web, settings)
        sequence = Sequence(web, Whole(folder / "state"), settings)
        with telling(sequence.story):
            has_narrowed = False
            for _ in range(chance.randint(1, 2)):
                sequence.run(chance.choice(STOPS), chance.randint(1, 12))
                has_narrowed |= change(chance, web, sequence.seeds, settings)
            got = sequence.run()
            sequence.compare(sequence.run(refresh=True) if has_narrowed else got)
            (fresh := Subject(folder / "fresh")).run(sequence.seeds, settings)
            oracles.check_parts(sequence.subject, fresh)
