"""Doxygen's pages, in ordinary markup. It writes tables and divs that only its class names explain."""

from selectolax.lexbor import LexborNode

from .nodes import (
    HEADINGS,
    below,
    children,
    drop,
    element,
    elements,
    neighbour,
    prepend,
    rename,
    rows,
    texts,
    words,
)


def rewrite_doxygen(body: LexborNode) -> None:
    for listing in below(body, "div.fragment:has(> div.line)"):
        drop(listing, ".ttc")  # Tooltips.
        for number in listing.css(".lineno"):
            if number.next and (text := number.next.text_content or "").startswith("\xa0"):
                number.next.replace_with(text[1:])
        for line in listing.css("div.line"):
            if not words(line):
                line.replace_with(element(line, "div", element(line, "br")), move=True)
        rename(listing, "pre")
    for table in body.css("table.memberdecls"):
        _list_members(table)
    for table in body.css("dd > table:is(.params, .tparams, .retval, .exception)"):
        _list_parameters(table)
    if title := body.css_first("div.header > .headertitle > .title"):
        _mark_main(body, title)
    for prototype in body.css("div.memproto"):
        _write_signature(prototype)


def _mark_main(body: LexborNode, title: LexborNode) -> None:
    if (contents := body.css_first("div.contents")) is None:
        return
    drop(contents, ".dynheader > img, img.footer")
    for heading in contents.css(HEADINGS) if contents.css_first("h1") else ():
        if not heading.attrs.get("class"):  # An author's sections start at h1, beside the title.
            rename(heading, f"h{min(int((heading.tag or '')[1]) + 1, 6)}")
    drop(title, ".ingroups, .mlabels")
    prepend(rename(contents, "main"), rename(title, "h1"))


def _list_members(table: LexborNode) -> None:
    """A row is a heading, a member's template line, its type and name, or its description."""
    box, members, item = element(table, "div"), None, None
    for row in filter(words, rows(table)):
        kind = row.attrs.get("class") or ""
        drop(row, "img, br")
        for text in texts(row):
            text.replace_with((text.text_content or "").replace("\xa0", ""))
        inner: list[LexborNode | str] = []
        for cell in elements(row):
            inner += [*children(cell), " "]
        if not kind.startswith(("memitem", "memdesc")):
            box.insert_child(element(row, "div", *inner), move=True)
            members = item = None
        elif item is not None and (kind.startswith("memdesc") or item.attrs.get("title") == kind):
            for node in (": " if kind.startswith("memdesc") else "", *inner):
                item.insert_child(node, move=True)
        else:
            if members is None:
                box.insert_child(members := element(row, "ul"), move=True)
            members.insert_child(item := element(row, "li", *inner), move=True)
            item.attrs["title"] = kind if row.css_first(".memTemplParams") else ""
    table.replace_with(box, move=True)


def _list_parameters(table: LexborNode) -> None:
    """As a table, it would have its first parameter for a head."""
    items = []
    for *named, description in filter(None, map(elements, rows(table))):
        name = element(table, "code", " ".join(filter(None, map(words, named))))
        items.append(element(table, "li", name, ": ", *children(description)))
    table.replace_with(element(table, "ul", *items), move=True)


def _write_signature(prototype: LexborNode) -> None:
    """It takes the place of the bare name above it."""
    if (name := prototype.css_first("table.memname")) is None:
        return
    signature = " ".join(" ".join(map(words, name.css("td"))).split())
    signature = signature.replace(" ( ", "(").replace(" )", ")")
    heading = element(prototype, "h3", element(prototype, "code", signature))
    notes = [element(node, "code", words(node)) for node in prototype.css(".memtemplate, .mlabel")]
    title = neighbour(prototype.parent, "prev") if prototype.parent else None
    if title is not None and title.tag == "h2" and title.attrs.get("class") == "memtitle":
        title.replace_with(heading, move=True)
    else:
        prototype.insert_before(heading, move=True)
    prototype.replace_with(
        element(prototype, "p", *(node for note in notes for node in (note, " "))), move=True
    )
