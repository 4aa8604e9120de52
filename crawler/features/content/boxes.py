"""Tabs, admonitions and folded sections, as the plain blocks that Markdown has."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from .nodes import (
    FLOW,
    HEADINGS,
    ancestors,
    below,
    elements,
    ids,
    is_alone,
    label,
    names,
    neighbour,
    prepend,
    rename,
    size,
    words,
)

Tab = tuple[LexborNode, LexborNode]
"""A label and its panel."""

# Few tools give an admonition a role, so the rest are the names that they have in common.
_ADMONITIONS = (
    ":is(div, aside, section, details, dl):is([role=note], [role=doc-notice], [role=doc-tip], .admonition, "
    ".admonitionblock, .theme-admonition, .callout, .markdown-alert, .custom-block, .notecard, "
    ".starlight-aside, .alert, .note, .tip, .important, .attention, .caution, .warning, .danger)"
    ":not(td *, th *, pre *), "
    "details:is(.abstract, .bug, .example, .failure, .info, .question, .quote, .success)"
)
_LONGEST_TITLE = 100


def label_tabs(body: LexborNode) -> None:
    """Each label moves to the top of its panel, and every panel is shown."""
    tablists = below(body, "[role=tablist], .nav-tabs")
    for tab, panel in [*_tabs_by_role(body, tablists), *_tabs_by_radio_buttons(body)]:
        if (text := words(tab) or tab.attrs.get("aria-label")) and not tab.css_first(HEADINGS):
            tab.decompose(recursive=False)
            if size(panel) or panel.css_first("img"):  # A script may fill it only once it is chosen.
                prepend(panel, label(panel, text))
        panel.attrs["role"] = "tabpanel"
    for tablist in tablists:
        if not size(tablist):
            tablist.decompose(recursive=False)


def _tabs_by_role(body: LexborNode, tablists: list[LexborNode]) -> Iterator[Tab]:
    """https://www.w3.org/WAI/ARIA/apg/patterns/tabs/"""
    panels = body.css("[role=tabpanel], .tab-pane") if tablists else []
    named = {panel.attrs.get(name): panel for name in ("aria-labelledby", "id") for panel in panels}
    for tablist in tablists:
        tabs = below(tablist, "[role=tab], [data-toggle=tab], [data-bs-toggle=tab]")
        keys = [(tab.attrs.get("aria-controls"), tab.id, (tab.attrs.get("href") or "")[1:]) for tab in tabs]
        found = [next((named[key] for key in each if key and key in named), None) for each in keys]
        if any(found):
            yield from ((tab, panel) for tab, panel in zip(tabs, found, strict=True) if panel)
        elif len(in_order := _panels_after(tablist)) == len(tabs):
            yield from zip(tabs, in_order, strict=True)


def _panels_after(tablist: LexborNode) -> list[LexborNode]:
    for holder in (tablist, *islice(ancestors(tablist), 2)):
        after = neighbour(holder, "next")
        panel = after.css_first("[role=tabpanel]") if after and after.is_element_node else None
        panels = []
        while panel is not None and panel.is_element_node and panel.attrs.get("role") == "tabpanel":
            panels.append(panel)
            panel = neighbour(panel, "next")
        if panels:
            return panels
    return []


def _tabs_by_radio_buttons(body: LexborNode) -> Iterator[Tab]:
    """Tabs that need no script. A panel follows its label, or a box of panels follows the box of labels."""
    buttons = {button.id for button in body.css("input[type=radio][id]:not(form *)")}
    groups: dict[int, list[LexborNode]] = defaultdict(list)
    for tab in body.css("label[for]") if buttons else ():
        if tab.attrs["for"] in buttons and tab.parent:
            groups[tab.parent.mem_id].append(tab)
    for tabs in groups.values():
        panels = [panel for tab in tabs if (panel := neighbour(tab, "next")) and panel.tag == "div"]
        if not panels and tabs[0].parent and (box := neighbour(tabs[0].parent, "next")) and box.tag == "div":
            panels = [panel for panel in elements(box) if panel.tag == "div"]
        if len(panels) == len(tabs):
            yield from zip(tabs, panels, strict=True)


def quote_admonitions(body: LexborNode) -> None:
    """A quotation shows where the warning ends."""
    for table in body.css(".admonitionblock > table"):
        table.attrs["role"] = "presentation"
    boxes = [box for box in below(body, _ADMONITIONS) if size(box) and not box.css_first("h1, main, article")]
    wrappers = ids(box.parent for box in boxes if box.parent and is_alone(box))
    for box in [box for box in boxes if box.mem_id not in wrappers]:
        first = next((node for node in elements(box) if size(node)), None)
        if first is not None and _is_a_title(first) and size(first) < size(box):
            first.replace_with(label(first, words(first)), move=True)
        for term in (node for node in elements(box) if node.tag in ("dt", "dd")):
            rename(term, "div")
        rename(box, "blockquote").attrs["class"] = box.attrs.get("class") or ""  # It may yet be boilerplate.


def _is_a_title(node: LexborNode) -> bool:
    is_named = any(name in names(node) for name in ("title", "heading", "header"))
    is_marked = node.tag in ("summary", "dt", "h2", "h3", "h4", "h5", "h6")
    return (is_named or is_marked) and size(node) <= _LONGEST_TITLE


def unfold_summaries(body: LexborNode) -> None:
    """The converter sets a summary in bold, which would break the blocks in it. Its heading leads them."""
    for summary in body.css("summary"):
        if summary.css_first(", ".join(("div", *FLOW))):
            unfolded = rename(summary, "div")
            if (heading := unfolded.css_first(HEADINGS)) is not None:
                prepend(unfolded, heading)
