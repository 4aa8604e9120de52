"""The features, in the order in which their extractors, stages and gates run. Only `app/` reads this list."""

from importlib import import_module

from .feature import Feature

_NAMES = (
    "render",
    "linkcheck",
    "audit",  # Those up to here see a page's shadow roots apart from it.
    "extract",
    "duplicates",
    "traps",
    "changes",
    "content",  # It prunes the tree, so no extractor comes after it.
    "scripts",
    "warc",
    "mirror",
    "refresh",
    "workers",
    "parts",
)
FEATURES: tuple[Feature, ...] = tuple(import_module(f".{name}", __package__).FEATURE for name in _NAMES)
