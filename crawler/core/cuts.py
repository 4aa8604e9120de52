"""Why an archived body or a rendered page is truncated, as its record words it.

The verdict tells the causes apart by these words, also in the records of earlier releases. They are therefore
part of the store's format, and must not change.
"""

AT_MAX_BYTES = "cut at --max-bytes, after"
AT_SIZE = "it declares no length, and was cut at"
AT_TIME = "it declares no length, and was cut after"
BROKEN = "the connection broke before the body's end"
NO_ROOM = "there is no room on the disk for its"
PARTLY_READ = "it is archived whole, but was read only up to"
NO_MATCH = "the rendered page has no match for"
ROUNDS = "the page was still growing at the end of"
UNSETTLED = "the rendered page had not settled"
