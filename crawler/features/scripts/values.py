"""Items, and the other values of a script that are stored as JSON."""

import datetime
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ...core.errors import UsageError


def as_item(value: Any) -> Mapping[str, Any] | None:
    """Its fields, if it is an item. pydantic and attrs are known by their shape, so neither is imported."""
    if isinstance(value, Mapping):
        return value
    if is_dataclass(kind := type(value)):
        return {field.name: getattr(value, field.name) for field in fields(kind)}
    if hasattr(kind, "model_dump"):
        return dumped if isinstance(dumped := value.model_dump(mode="json"), Mapping) else None
    if hasattr(kind, "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in kind.__attrs_attrs__}
    return value._asdict() if isinstance(value, tuple) and hasattr(value, "_asdict") else None


def as_json(value: Any, what: str) -> str:
    try:
        text = _encode(value)
        text.encode()  # A lone surrogate fails here.
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{what} is not JSON: {error}") from None
    return text


def _simpler(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal | PurePath | UUID):  # A Decimal is text, so that it keeps every digit.
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if (item := as_item(value)) is not None:
        return dict(item)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_simpler).encode
