"""From a job to its result, whatever the body's format."""

from collections.abc import Iterable, Sequence
from pkgutil import resolve_name

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ..core import headers, robots
from ..core.model import PAGE_KINDS, Format, Kind, Link, Links
from ..core.results import ParseResult
from . import assets, decoding, header_links, scan
from .document import Document, Extractor
from .head import read_head
from .jobs import ExtractorSpec, Job, Options
from .resolving import Resolvers

MAX_SRCDOC_DEPTH = 3  # The links in deeper frames are not read.
_CONTROLS = "input:not([type=hidden i], [type=submit i], [type=image i]), select, textarea"
_MOST_CONTROLS_OF_A_LOGIN = 12  # Some sites have one form around the whole page.
_PAUSE_OF_SCANS = 8  # Pages after a wasted scan, since a site's pages tend to be alike.


class Parser:
    def __init__(self, options: Options, extractors: Sequence[ExtractorSpec] = ()) -> None:
        self._options = options
        self._extractors: list[Extractor] = [resolve_name(spec.name)(**spec.options) for spec in extractors]
        self._resolvers = Resolvers(
            strip_params=options.strip_params,
            is_strict=options.checks_links,
            keeps_routes=options.keeps_routes,
        )
        needs_tree = options.assets or options.checks_links or options.chosen_links
        self._may_scan = not (needs_tree or any(extractor.needs_tree for extractor in self._extractors))
        self._pause = 0

    def parse(self, job: Job) -> ParseResult:
        is_page = job.format == Format.HTML and job.kind != Kind.CHECK
        parsed, meta_robots = self._page(job) if is_page else (self._other(job), [])
        has_header_links = "link" in job.headers or "refresh" in job.headers
        # An asset leads to no page, and a sitemap index only to sitemaps.
        if (
            has_header_links
            and job.kind not in (Kind.ASSET, Kind.CHECK)
            and Kind.SITEMAP not in parsed.links.kinds
        ):
            parsed = self._with_header_links(parsed, job)
        return parsed.obeying(directives) if (directives := self._directives(job, meta_robots)) else parsed

    def _other(self, job: Job) -> ParseResult:
        for extractor in self._extractors:
            if (parsed := extractor.read(job, self._resolvers)) is not None:
                return parsed
        content_type = headers.content_type(job.headers)
        if job.format == Format.SITEMAP:
            from . import sitemaps

            body, cut = sitemaps.unzip(job.body)
            _, text = decoding.other_text(content_type, body)
            return sitemaps.read(text, self._resolvers.at(job.url), cut, self._options.assets)
        if job.format in (Format.CSS, Format.SCRIPT):
            encoding, text = decoding.other_text(content_type, job.body)
            hrefs = assets.in_css(text) if job.format == Format.CSS else assets.in_script(text)
            found = self._resolvers.at(job.url, encoding).links(hrefs, Kind.ASSET)
            return ParseResult(Links.of(found.values()))
        return ParseResult()

    def _page(self, job: Job) -> tuple[ParseResult, list[str]]:
        """The result, and the values of the robots meta tags."""
        content_type = headers.content_type(job.headers)
        if self._may_scan and job.kind in PAGE_KINDS:
            self._pause -= 1
            if self._pause < 0 and scan.is_worth_it(content_type, job.body):
                if scanned := self._scanned(job, content_type):
                    return scanned
                self._pause = _PAUSE_OF_SCANS
        encoding, text = decoding.html_text(content_type, job.body)
        document = self._document(
            job, text, decoding.html_tree(content_type, job.body, encoding, text), encoding
        )
        self._find_links(document)
        parsed = self._basics(document, encoding)
        for extractor in self._extractors if job.kind != Kind.ASSET else ():
            parsed = extractor.extract(document, parsed)
        return parsed, document.head.robots

    def _scanned(self, job: Job, content_type: str) -> tuple[ParseResult, list[str]] | None:
        encoding, markup = decoding.html_markup(content_type, job.body)
        if (scanned := scan.scan(markup)) is None:
            return None
        document = self._document(job, "", scanned.head, encoding)
        document.hrefs.followed = scanned.followed + document.head.hrefs.followed
        document.hrefs.unfollowed = scanned.unfollowed + document.head.hrefs.unfollowed
        parsed = self._basics(document, encoding)
        is_enough = all(extractor.is_scan_enough(document, parsed) for extractor in self._extractors)
        return (parsed, document.head.robots) if is_enough else None

    def _document(self, job: Job, text: str, tree: LexborHTMLParser, encoding: str = "utf-8") -> Document:
        head = read_head(tree, job.url, self._options.token)
        return Document(job, text, tree, head, self._resolvers.at(head.base or job.url, encoding))

    def _find_links(self, document: Document) -> None:
        options, head, hrefs = self._options, document.head, document.hrefs
        # A handler chooses its own links. Rendering still compares them, and a link check needs fragments.
        is_frame = document.job.kind == Kind.ASSET  # It leads to no page.
        if not is_frame and (not options.chosen_links or options.keeps_routes or options.checks_links):
            hrefs.add_elements(document.tree.tags("a"))
            for shadow_root in head.shadow_roots:
                hrefs.add_elements(shadow_root.css("a"))
            for extractor in self._extractors:
                extractor.find_links(document)
            hrefs.followed += head.hrefs.followed
            hrefs.unfollowed += head.hrefs.unfollowed
        if options.assets:
            hrefs.assets = assets.in_page(document.roots, options, document.job.url)

    def _basics(self, document: Document, encoding: str) -> ParseResult:
        head, resolver = document.head, document.resolver
        # Without a <base>, a bare fragment stays on the page, and is no link to it.
        found = document.hrefs.resolve(resolver, skip_bare=resolver.base == document.job.url)
        return ParseResult(
            _merged([*found, *self._in_srcdocs(document)]) if head.srcdocs else Links.of(found),
            title=head.title,
            description=head.description or head.og_description,
            canonical=head.hrefs.canonical and resolver.url(head.hrefs.canonical),
            language=head.language,
            noindex="noindex" in self._directives(document.job, head.robots),
            encoding=encoding,
            has_password_field=_has_password_field(document.tree),
        )

    def _directives(self, job: Job, meta_robots: list[str]) -> set[str]:
        tags = [*headers.values(job.headers, "x-robots-tag"), *meta_robots]
        return robots.directives(tags, self._options.token) if tags else set()

    def _in_srcdocs(self, outer: Document, depth: int = 1) -> Iterable[Link]:
        """An inline frame has the base of the page around it, unless it names its own."""
        for source in outer.head.srcdocs if depth <= MAX_SRCDOC_DEPTH else ():
            frame = self._document(outer.job._replace(url=outer.resolver.base), source, decoding.tree(source))
            self._find_links(frame)
            yield from frame.hrefs.resolve(frame.resolver)
            yield from self._in_srcdocs(frame, depth + 1)

    def _with_header_links(self, parsed: ParseResult, job: Job) -> ParseResult:
        hrefs = header_links.read(job.headers)
        if not self._options.assets:
            hrefs.assets.clear()
        resolver = self._resolvers.at(job.url)
        found = hrefs.resolve(resolver)
        return parsed._replace(
            links=_merged([*parsed.links.each(), *found]) if found else parsed.links,
            canonical=parsed.canonical or (resolver.url(hrefs.canonical) if hrefs.canonical else None),
        )


def _has_password_field(tree: LexborHTMLParser) -> bool:
    """As a login has. A form of many controls is for settings, such as a key."""
    fields = (node for node in tree.tags("input") if (node.attrs.get("type") or "").lower() == "password")
    return any(form is None or _is_small(form) for form in set(map(_form_of, fields)))


def _form_of(node: LexborNode | None) -> LexborNode | None:
    while node is not None and node.tag != "form":
        node = node.parent
    return node


def _is_small(form: LexborNode) -> bool:
    return len({control.attrs.get("name") for control in form.css(_CONTROLS)}) <= _MOST_CONTROLS_OF_A_LOGIN


def _merged(found: Iterable[Link]) -> Links:
    """Each URL at most once as a link and once as an asset. A followed link outweighs a nofollow."""
    kept: dict[tuple[int, bool], Link] = {}
    for link in found:
        key = link[1], link[2] == Kind.ASSET
        if key not in kept or (kept[key][2], link[2]) == (Kind.NOFOLLOW, Kind.PAGE):
            kept[key] = link
    return Links.of(kept.values())
