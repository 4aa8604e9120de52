"""The limits at which an archived body is cut, as its record words them."""

STREAM_TIMEOUTS = 20
"""A body that declares no length may last this many times --timeout."""

AT_MAX_BYTES = "cut at --max-bytes, after"
AT_SIZE = "it declares no length, and was cut at"
AT_TIME = "it declares no length, and was cut after"
