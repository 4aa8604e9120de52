"""Tables that Markdown cannot hold, since a row of its tables is a single line."""

from selectolax.lexbor import LexborNode

from .nodes import HEADINGS, below, element, elements, label, prepend, rename, rows, size, words

_LONG_CELL = 400


def unfold_tables(root: LexborNode) -> LexborNode:
    """Their cells become blocks. Gives the root."""
    for table in [table for table in root.css("table") if _is_layout(table) or _has_listing(table)]:
        _name_cells(own := rows(table))
        for part in [*(node for row in own for node in (*elements(row), row)), *elements(table)]:
            rename(part, "div")
        unfolded = rename(table, "div")
        root = unfolded if table.mem_id == root.mem_id else root
    for block in below(root, "table pre"):
        block.replace_with(element(block, "code", block.text().strip()), move=True)
    return root


def _is_layout(table: LexborNode) -> bool:
    if table.attrs.get("role") in ("presentation", "none") or table.css_first("h1"):
        return True
    cells = [cell for row in rows(table) for cell in row.iter()]
    if any(node.tag in ("th", "thead", "caption") for node in (*cells, *table.iter())):
        return False
    if len(cells) == 1 or below(table, f"table, pre, {HEADINGS}"):
        return True
    longest = max(cells, key=size, default=table)
    return size(longest) > max(_LONG_CELL, size(table) // 2) and len(longest.css("p, br, li, div")) > 1


def _has_listing(table: LexborNode) -> bool:
    return any("\n" in block.text().strip() for block in table.css("pre"))


def _name_cells(own: list[LexborNode]) -> None:
    """With the columns gone, each cell needs its column's heading above it."""
    heads, *others = [elements(row) for row in own] or [[]]
    if not others or not all(cell.tag == "th" and not cell.css_first("pre, h1") for cell in heads):
        return
    names = list(map(words, heads))
    regular = [cells for cells in others if len(cells) == len(heads)]
    for cells in regular:
        for name, cell in zip(names, cells, strict=True):
            if name and size(cell):
                prepend(cell, label(cell, name))
    for cell in heads if len(regular) == len(others) else ():
        cell.decompose(recursive=False)
