"""A --config file."""

import tomllib
from os.path import isdir
from pathlib import Path
from typing import Any

from ...core.errors import UsageError
from ...core.settings.flags import flag_name
from ..settings import FLAGS, read_settings
from . import lists


def read_config(path: str) -> tuple[list[str], dict[str, Any]]:
    """The URLs and the settings in a TOML file. Paths in it are relative to the file."""
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read --config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"--config {path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"--config {path} is not valid TOML: {error}") from None

    def beside(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(beside, value))
        is_relative = isinstance(value, str) and value not in ("", "-", "none") and value[0] != "~"
        return str(Path(path).parent / value) if is_relative else value

    listed = [str(url) for url in _as_list(table.pop("urls", []))]
    listed = [beside(url) if _is_folder(url, beside(url)) else url for url in listed]
    if "seeds" in table:
        listed += [seed for seed in _as_list(table["seeds"]) if "://" in str(seed)]
        table["seeds"] = [seed for seed in _as_list(table["seeds"]) if seed not in listed]
    for key, value in table.items():
        if (flag := FLAGS.get(key.replace("-", "_"))) and (flag.metavar or "").startswith(("FILE", "DIR")):
            table[key] = beside(value)
    return listed, read_settings(table, lambda name: f"{path}: {flag_name(name)[2:]}")


def _is_folder(written: str, path: str) -> bool:
    return isdir(path) and not lists.looks_like_url(written)  # noqa: PTH112


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
