"""What features ask of the kernel, which never looks at their flags."""

from typing import NamedTuple


class Needs(NamedTuple):
    # Which URLs are requested.
    outside_links: bool = False
    """A link that leaves the scope is requested, to see whether it answers."""
    assets: bool = False
    outside_assets: bool = False
    every_link: bool = False
    """nofollow does not apply."""
    link_verdict: bool = False
    """Links are to be judged, so a seed's redirects are followed wherever they lead."""
    robots_files: bool = False
    """robots.txt and the usual sitemap are asked for, even where they would not be obeyed."""
    routes: bool = False
    """A fragment such as #/about names a page of its own."""
    chosen_links: bool = False
    """The user's code gets every page's body, and chooses the links."""
    signs_in: bool = False

    # Which bodies are downloaded.
    whole_bodies: bool = False
    """Every body, to its end, as it was sent, for the fetcher's keepers."""
    exchanges: bool = False
    """Each exchange is kept, so no request is conditional, and no stored response can stand for one."""
    kept_bodies: bool = False
    """A body that is only kept is in its response too, unless it is large."""
    outside_pages: bool = False
    """The HTML of another site's page is read when a link to it is checked."""
    plain_text: bool = False
    pdfs: bool = False
    """A PDF is recognised, whatever type it is sent as."""
    pdf_text: bool = False

    # What is made of them.
    items: bool = False
    near_duplicates: bool = False
    outlines: bool = False
    """Each page's heading and its number of words."""

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(*(own or others for own, others in zip(self, other, strict=True)))
