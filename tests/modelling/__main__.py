"""A campaign: each seed of a range, with the features that the seed picks."""

import logging
import random
import sys
import tempfile
import traceback
from pathlib import Path

from .faults import check_faults, check_wall
from .in_parts import check_in_parts
from .replays import check_replay
from .scrapes import check_scrape
from .sequences import check_sequence

CHECKS = check_sequence, check_faults, check_wall, check_replay, check_scrape, check_in_parts
SHARES = {"warc": 0.3, "content": 0.25, "render": 0.1, "audit": 0.25, "parts": 0.15, "mirror": 0.25}
NOT_IN_PARTS = "audit", "mirror"  # No part can audit, and each part may record an asset.


def features_of(seed):
    chance = random.Random(f"features {seed}")
    features = [name for name, share in SHARES.items() if chance.random() < share]
    return [name for name in features if name not in NOT_IN_PARTS or "parts" not in features]


def passes(check, seed):
    with tempfile.TemporaryDirectory(prefix="crawler-model-") as scratch:
        try:
            check(seed, Path(scratch), features := features_of(seed))
        except Exception as failure:  # noqa: BLE001
            print(f"{check.__name__}({seed}, features={features})", flush=True)
            traceback.print_exception(failure, limit=-2)
            return False
    return True


logging.disable(logging.WARNING)
seeds = range(int(sys.argv[1]), int(sys.argv[2]) + 1)
checks = [check for check in CHECKS if check.__name__ in sys.argv[3:]] or CHECKS
results = [passes(check, seed) for seed in seeds for check in checks]
sys.exit(not all(results))
