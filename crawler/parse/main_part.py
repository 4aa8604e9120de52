"""Where a page's main part is, by its landmarks: https://www.w3.org/WAI/ARIA/apg/practices/landmark-regions/"""

from selectolax.lexbor import LexborNode

NAVIGATION = "nav, [role=navigation], [role=search], [role=banner], [role=contentinfo]"
_BOILERPLATE = f"{NAVIGATION}, [role=complementary], :is(aside, footer):not(article *), body > header"
_OUTERMOST_MAIN = "main:not(main *, [role=main] *), [role=main]:not(main, main *, [role=main] *)"
_UNSEEN = ["script", "style", "noscript", "template", "svg", "select", "button"]


def marked_main(body: LexborNode) -> list[LexborNode]:
    """What the page marks as its main part. It may mark nothing, or several elements."""
    return body.css(_OUTERMOST_MAIN)


def main_parts(body: LexborNode) -> list[LexborNode]:
    """Copies of the marked main part, or else of the body, without the boilerplate."""
    parts = [node.clone() for node in marked_main(body) or [body]]
    for part in parts:
        part.strip_tags(_UNSEEN, recursive=True)
        for node in reversed(list(dict.fromkeys(part.css(_BOILERPLATE)))):
            if node.mem_id != part.mem_id:
                node.decompose()
    return parts
