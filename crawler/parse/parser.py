"""From a job to its facts, whatever the body's format."""

from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser

from ..core import headers, robots
from ..core.model import PAGE_KINDS, Facts, Format, Kind, Link, Links, Markup
from ..features.linkcheck import extractor as markup
from ..features.render import shells as scripts
from ..features.traps import extractor as signatures
from . import assets, decoding, header_links, links, places, scan, shadow
from . import selectors as fields
from .head import Head, read_head
from .jobs import Job, Options
from .resolving import Resolver, Resolvers

MAX_SRCDOC_DEPTH = 3
_PAUSE_OF_SCANS = 8  # Pages after a wasted scan, since a site's pages tend to be alike.


class Parser:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._resolvers = Resolvers(
            strip_params=options.strip_params, is_strict=options.checks_links, keeps_routes=options.renders
        )
        self._titles = signatures.Titles(options.seen_titles)
        self._is_plain, self._pause = not options.needs_a_tree, 0

    def parse(self, job: Job) -> Facts:
        facts, meta_robots = self._page(job) if job.format == Format.HTML else (self._other(job), [])
        has_header_links = "link" in job.headers or "refresh" in job.headers
        # An asset leads to no page, and a sitemap index only to sitemaps.
        if (
            has_header_links
            and job.kind not in (Kind.ASSET, Kind.CHECK)
            and Kind.SITEMAP not in facts.links.kinds
        ):
            facts = self._with_header_links(facts, job)
        if tags := [*headers.values(job.headers, "x-robots-tag"), *meta_robots]:
            facts = facts.obeying(robots.directives(tags, self._options.token))
        return facts

    def _other(self, job: Job) -> Facts:
        content_type = headers.content_type(job.headers)
        if job.format == Format.SITEMAP:
            from . import sitemaps

            body, cut = sitemaps.unzip(job.body)
            _, text = decoding.other_text(content_type, body)
            return sitemaps.read(text, self._resolvers.at(job.url), cut, self._options.assets)
        if job.format == Format.WORDS:
            tree = decoding.html_tree(content_type, job.body, *decoding.html_text(content_type, job.body))
            return Facts(content=scripts.words(tree, read_head(tree, job.url, "*").shadow_roots))
        if job.format == Format.TEXT:
            from ..features.content.extractor import with_content

            return with_content(Facts(), decoding.other_text(content_type, job.body)[1])
        if job.format == Format.PDF:
            from ..features.content import pdf

            return pdf.read(job.body, self._options, self._resolvers.at(job.url))
        if job.format in (Format.CSS, Format.SCRIPT):
            encoding, text = decoding.other_text(content_type, job.body)
            hrefs = assets.in_css(text) if job.format == Format.CSS else assets.in_script(text)
            found = self._resolvers.at(job.url, encoding).links(hrefs, Kind.ASSET)
            return Facts(Links.of(found.values()))
        return Facts()

    def _page(self, job: Job) -> tuple[Facts, list[str]]:
        """The facts, and the values of the robots meta tags."""
        options, content_type = self._options, headers.content_type(job.headers)
        encoding, text = decoding.html_text(content_type, job.body)
        if self._is_plain and job.kind in PAGE_KINDS:
            self._pause -= 1
            if self._pause < 0 and scan.is_worth_it(content_type, job.body):
                if scanned := self._scanned(job, decoding.cheapest(job.body, encoding, text), encoding):
                    return scanned
                self._pause = _PAUSE_OF_SCANS
        tree = decoding.html_tree(content_type, job.body, encoding, text)
        head = read_head(tree, job.url, options.token)
        resolver = self._resolvers.at(head.base or job.url, encoding)
        if job.kind == Kind.CHECK:
            return markup.of_other_site(tree, job, resolver), []
        if options.checks_links and options.folder_site:
            markup.drop_other_sites(head.hrefs, resolver, options.folder_site)
        hrefs = self._hrefs(tree, head)
        if options.renders:
            hrefs.followed = places.without_places(hrefs.followed, tree, job.url)
        loads = scripts.signature(tree) if options.renders or len(hrefs.followed) <= scan.LEAST_LINKS else 0
        # Without a <base>, a bare fragment stays on the page, and is no link to it.
        found = hrefs.resolve(resolver, skip_bare=resolver.base == job.url)
        noted = self._markup(tree, head, job, hrefs, found, resolver) if options.checks_links else None
        facts = self._basics(tree, head, found, resolver, encoding)
        if loads:
            is_short = scripts.has_little_text(tree, head.shadow_roots)
            is_shell = is_short and scripts.is_shell(tree, head.shadow_roots)
            facts = facts._replace(scripts=loads, has_little_text=is_short, is_shell=is_shell)
        if not self._is_plain:
            facts = facts._replace(
                anchors=links.anchors([tree, *head.shadow_roots]) if options.anchors else None,
                fragments=hrefs.fragments(resolver) if options.anchors else None,
                markup=noted,
                texts=markup.link_texts([tree, *head.shadow_roots], resolver)
                if options.checks_links
                else None,
            )
        trees = shadow.flatten(tree) if head.shadow_roots else [tree]  # This empties `head.shadow_roots`.
        if not self._is_plain:
            facts = facts._replace(
                fields=fields.fields(trees, options.extract, resolver) if options.extract else None,
                items=fields.items(trees, job.url, options, resolver) if options.each else (),
                sketch=signatures.sketch(tree) if options.sketches and job.kind in PAGE_KINDS else None,
            )
        if self._needs_signature(job, head, facts, tree):
            signature = self._titles.sign(tree, job.url, facts, self._is_noindex(job, head), resolver)
            facts = facts._replace(signature=signature)
        if options.content:  # This comes last, since it prunes the tree.
            from ..features.content.extractor import of_page

            facts = of_page(facts, trees, text, options, resolver)
        return facts, head.robots

    def _scanned(self, job: Job, markup: str | bytes, encoding: str) -> tuple[Facts, list[str]] | None:
        if (scanned := scan.scan(markup)) is None:
            return None
        head = read_head(scanned.head, job.url, self._options.token)
        resolver = self._resolvers.at(head.base or job.url, encoding)
        hrefs = links.Hrefs(
            scanned.followed + head.hrefs.followed, scanned.unfollowed + head.hrefs.unfollowed
        )
        found = hrefs.resolve(resolver, skip_bare=resolver.base == job.url)
        facts = self._basics(scanned.head, head, found, resolver, encoding)
        return None if self._needs_signature(job, head, facts, scanned.head) else (facts, head.robots)

    def _basics(
        self, tree: LexborHTMLParser, head: Head, found: list[Link], resolver: Resolver, encoding: str
    ) -> Facts:
        return Facts(
            _merged([*found, *self._in_srcdocs(head, resolver)]) if head.srcdocs else Links.of(found),
            title=head.title,
            description=head.description or head.og_description,
            canonical=head.hrefs.canonical and resolver.url(head.hrefs.canonical),
            language=head.language,
            encoding=encoding,
            has_password_field=_has_password_field(tree),
        )

    def _needs_signature(self, job: Job, head: Head, facts: Facts, tree: LexborHTMLParser) -> bool:
        if not self._options.signatures or job.kind not in PAGE_KINDS:
            return False
        return not self._titles.is_plainly_new(
            job.url, facts, self._is_noindex(job, head), len(job.body), tree
        )

    def _is_noindex(self, job: Job, head: Head) -> bool:
        tags = [*headers.values(job.headers, "x-robots-tag"), *head.robots]
        return bool(tags) and "noindex" in robots.directives(tags, self._options.token)

    def _markup(
        self,
        tree: LexborHTMLParser,
        head: Head,
        job: Job,
        hrefs: links.Hrefs,
        found: list[Link],
        resolver: Resolver,
    ) -> Markup:
        """This adds the canonical URL to the links that were found, so that it is checked."""
        from ..features.audit import extractor as outline

        options = self._options
        if options.audit or job.kind == Kind.MADE_UP:
            noted = outline.read(tree, head, job, hrefs.assets, resolver)
        else:
            noted = Markup() if options.folder_site else outline.summary(tree, head, job.url)
        if target := markup.refresh_target(tree, job, resolver):
            noted["refresh"] = target
        href = None if options.has_script else markup.canonical_href(tree, job)
        link = markup.canonical_link(href, job, resolver, options.folder_site)
        if link and not any(it[1] == link[1] for it in found):
            found.append(link)
            noted["unlinked"] = link[1]
        return noted

    def _hrefs(self, tree: LexborHTMLParser, head: Head) -> links.Hrefs:
        hrefs = links.Hrefs()
        # A handler chooses its own links, but those that scripts add still show what is worth rendering.
        if not self._options.has_script or self._options.renders:
            hrefs.add_elements(tree.tags("a"))
            for shadow_root in head.shadow_roots:
                hrefs.add_elements(shadow_root.css("a"))
            hrefs.followed += head.hrefs.followed
            hrefs.unfollowed += head.hrefs.unfollowed
            if self._options.reads_pdfs:
                hrefs.followed += assets.embedded_pdfs([tree, *head.shadow_roots])
            if self._options.checks_links:
                hrefs.followed += markup.related_documents(tree)
        if self._options.assets:
            hrefs.assets = assets.in_page([tree, *head.shadow_roots], self._options)
        return hrefs

    def _in_srcdocs(self, outer: Head, outer_resolver: Resolver, depth: int = 1) -> Iterable[Link]:
        """An inline frame has the base of the page around it, unless it names its own."""
        for source in outer.srcdocs if depth <= MAX_SRCDOC_DEPTH else ():
            tree = decoding.tree(source)
            head = read_head(tree, outer_resolver.base, self._options.token)
            resolver = self._resolvers.at(head.base or outer_resolver.base)
            yield from self._hrefs(tree, head).resolve(resolver)
            yield from self._in_srcdocs(head, resolver, depth + 1)

    def _with_header_links(self, facts: Facts, job: Job) -> Facts:
        hrefs = header_links.read(job.headers)
        if not self._options.assets:
            hrefs.assets.clear()
        resolver = self._resolvers.at(job.url)
        found = hrefs.resolve(resolver)
        return facts._replace(
            links=_merged([*facts.links.each(), *found]) if found else facts.links,
            canonical=facts.canonical or (resolver.url(hrefs.canonical) if hrefs.canonical else None),
        )


def _has_password_field(tree: LexborHTMLParser) -> bool:
    return any((node.attrs.get("type") or "").lower() == "password" for node in tree.tags("input"))


def _merged(found: Iterable[Link]) -> Links:
    """Each URL at most once as a link and once as an asset. A followed link outweighs a nofollow."""
    kept: dict[tuple[int, bool], Link] = {}
    for link in found:
        key = link[1], link[2] == Kind.ASSET
        if key not in kept or (kept[key][2], link[2]) == (Kind.NOFOLLOW, Kind.PAGE):
            kept[key] = link
    return Links.of(kept.values())
