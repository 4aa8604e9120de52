"""Session ids under names that may also select content, such as a story or a conference's session."""

import re
from collections.abc import Collection

from ..core import urls

AMBIGUOUS = re.compile(r"(?<=[?&])(?:sid|sessid|sessionid|session_id)=[0-9a-z]{26,}(?![^&#])", re.IGNORECASE)
_MANY_PATHS = 4


def session_among(page: str, links: Collection[str]) -> str | None:
    """The `name=value` that a page's links carry as a session id, if they show that it is one.

    A story's id is also on several links, such as to its comments. But it is not on the site's navigation.
    """
    site = urls.origin(page).site
    internal = [url for url in links if urls.origin(url).site == site and urls.target(url) != "/"]
    carriers = {url: match[0] for url in internal if (match := AMBIGUOUS.search(url))}
    if len(carriers) < 2 or len(values := set(carriers.values())) > 1:
        return None
    value, paths = values.pop(), {urls.target(url).partition("?")[0] for url in carriers}
    is_on_most, is_widespread = 3 * len(carriers) > 2 * len(internal), len(paths) >= _MANY_PATHS
    if value in page:
        return value if is_on_most and (is_widespread or "/" in paths) else None
    return value if is_on_most or is_widespread else None


def without(url: str, parameter: str) -> str:
    document, mark, route = url.partition("#")
    path, _, query = document.partition("?")
    return f"{path}?{'&'.join(part for part in query.split('&') if part != parameter)}{mark}{route}"
