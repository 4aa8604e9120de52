"""Markdown of the markup that documentation tools write."""

import pytest
from parse.test_parse import parse

TABS = "**A**\n\none\n\n**B**\n\ntwo"
NOTE = "> **Note**\n>\n> one\n\ntwo"
CODE = "```\nif a:\n\n    b()\n```"
SQUARE = "<msup><mi>x</mi><mn>2</mn></msup>"
MATHJAX = "<script src=mathjax.js></script>"
CASES = {
    "tabs by their ids": (
        "<nav role=tablist><button role=tab aria-controls=a>A</button><button role=tab id=b>B</button></nav>"
        "<div role=tabpanel id=a>one</div><div role=tabpanel aria-labelledby=b hidden>two</div>", TABS),
    "tabs by their order": (
        "<ul role=tablist><li role=tab>A<li role=tab>B</ul>"
        "<div><div role=tabpanel>one</div> <!----> <div role=tabpanel hidden>two</div></div>", TABS),
    "tabs with no roles": (
        "<ul class=nav-tabs><li><a data-toggle=tab href=#a>A</a><li><a data-toggle=tab href=#b>B</a></ul>"
        "<div class=tab-pane id=a>one</div><div class=tab-pane id=b style='display:none'>two</div>", TABS),
    "a box of labels": (
        "<input type=radio id=a><input type=radio id=b><div><label for=a>A</label><label for=b>B</label>"
        "</div><div><div>one</div><div>two</div></div>", TABS),
    "a label before each panel": (
        "<input type=radio id=a><label for=a>A</label><div>one</div>"
        "<input type=radio id=b><label for=b>B</label><div>two</div>", TABS),
    "an admonition": ("<div class=admonition><p class=admonition-title>Note<p>one</div><p>two", NOTE),
    "a folded one": ("<details class=tip><summary>Note</summary><p>one</details>two", NOTE),
    "one by its role": ("<aside role=note><h4>Note</h4><p>one</aside><p>two", NOTE),
    "one in a wrapper": ("<div class=note><dl class=note><dt>Note<dd>one</dl></div><p>two", NOTE),
    "two in a row": ("<div class=note>one</div><div class=alert>two</div>", "> one\n\n> two"),
    "one in a table": (
        "<div class=admonitionblock><table><tr><td><i class=icon-note title=Note></i><td>one</table></div>",
        "> Note\n>\n> one"),
    "a cookie alert": ("<div class='alert cookie-banner'>We use cookies</div><p>one", "one"),
    "code with a title": (
        "<table><tr><th colspan=2>a.py<tr><td><pre>1\n2\n3</pre><td><pre>if a:\n\n    b()</pre></table>",
        f"a.py\n\n{CODE}"),
    "links in code": ("<pre>if <a href=/a><code>a</code></a>:\n\n    <b>b</b>()</pre>", CODE),
    "code in a link": ("<a href=/a><pre>if a:\n\n    b()</pre></a>", CODE),
    "code by its white space": ("<div style='white-space: pre'>if a:\n\n    b()</div>", CODE),
    "lines as spans": (
        "<pre><span class=line>if a:</span><span class=line></span><span class=line>    b()</span></pre>",
        CODE),
    "a fence in code": ("<pre>```\na\n```</pre>", "````\n```\na\n```\n````"),
    "a listing in a table": (
        "<table><tr><th>In<th>Out<tr><td><pre>if a:\n\n    b()</pre><td>1</table>",
        f"**In**\n\n{CODE}\n\n**Out**\n\n1"),
    "Doxygen's code": (
        "<div class=fragment><div class=line><span class=lineno> 1</span>&#160;if <a href=/a>a</a>:</div>\n"
        "<div class=line> </div>\n<div class=line>    b()</div>\n<div class=ttc>A tooltip</div></div>", CODE),
    "Doxygen's signature": (
        "<h2 class=memtitle>f()</h2><div class=memitem><div class=memproto><table class=memname>"
        "<tr><td>int f <td>(<td>int <td>a, <tr><td><td><td>T <td>b <tr><td><td>)</table></div>"
        "<dl><dt>Parameters<dd><table class=params><tr><td>[in]<td>a<td>one<tr><td><td>b<td>two</table></dl>",
        "### `int f(int a, T b)`\n\nParameters\n\n- `[in] a`: one\n- `b`: two"),
    "Doxygen's members": (
        "<table class=memberdecls><tr class=heading><td><h2>Members</h2>"
        "<tr class=memitem:a><td>int<td>f()<tr class=memdesc:a><td>&#160;<td>one</table>",
        "## Members\n\n- int f() : one"),
    "Sphinx's signatures": (
        "<dl><dt class=sig id=C>class <b>C</b>(*<em>a</em>)<a class=headerlink href=#C>¶</a><dd>one"
        "<dl><dt class=sig id=C.f>f()<dt class=sig>f(a)<dd>two</dl></dl>",
        "## `class C(*a)`\n\none\n\n### `f()`\n\n`f(a)`\n\ntwo"),
    "KaTeX": (
        f"<p>Is <span><span><math><semantics>{SQUARE}<annotation encoding=application/x-tex>x^{{2}}"
        "</annotation></semantics></math></span><span aria-hidden=true>x2</span></span>.", "Is $x^{2}$."),
    "MathML alone": (
        f"<math display=block><mfrac>{SQUARE}<msqrt><mi>y</mi></msqrt></mfrac></math>",
        r"$$\frac{x^2}{\sqrt{y}}$$"),
    "MathJax 2": ("<p><span class=MathJax>ai</span><script type=math/tex>a_i < b</script>", "$a_i < b$"),
    "a picture of a formula": (r"<p><img class=formulaInl alt='$a_i * \pi$' src=f.png>", r"$a_i * \pi$"),
    "TeX in the text": (rf"{MATHJAX}<p>\(a_i * b[0]\) costs $5 or $6", "$a_i * b[0]$ costs $5 or $6"),
    "TeX in code": (rf"{MATHJAX}<p><code>\(a\)</code>", r"`\(a\)`"),
    "TeX with no typesetter": (r"<p>Not katex: $a*b$", r"Not katex: $a\*b$"),
    "TeX set as code": ("<pre class=arithmatex>\\[\na_i % i\n+ 1\n\\]</pre>", "$$a_i + 1$$"),
    "TeX with no delimiters": ("<p>Is <span class='math inline'>a_i * 2</span>", "Is $a_i * 2$"),
    "a numbered formula": (r"<div class=math><span class=eqno>(1)</span>\[a_i\]</div>", "$$a_i$$ (1)"),
    "an icon in a sentence": ("<p>Open <svg aria-label=Settings></svg> <svg></svg>now", "Open Settings now"),
    "brackets in a link": ("<a href=/a>operator[](i)</a>", r"[operator\[\](i)](http://h/a)"),
    "a word that may break": ("<p>current_<wbr>dir", "current_dir"),
    "a wrapped line that looks like a list": ("<p>one\n- two\n3. three", "one - two 3. three"),
    "our own marks": (
        "<p>\ufdd6b\ufdd7 <svg aria-label='\ufdd6b\ufdd7'></svg>", "\ufffdb\ufffd \ufffdb\ufffd"),
}  # fmt: skip
ICONS = {
    "<svg><title>Yes</title></svg>": "Yes",
    "<span title=Partly><svg></svg></span>": "Partly",
    "<i class='no-print fa fa-check'></i>": "✓",
    "<svg class='octicon octicon-x'></svg>": "✗",
    "<svg><use href=#x-circle-fill /></svg>": "✗",
    "<span><svg><path d='M21 7 9 19l-5.5-5.5' /></svg></span>": "✓",
    "<svg class=fa-x-twitter></svg>": "(icon)",
    "<i class=fa-check></i> <i class=fa-check></i>": "✓ ✓",
    "<img alt=✅ src=a.svg>": "✅",
}


def content(html, form="markdown"):
    page = f"<meta name=generator content=mkdocs><main><h1>T</h1>{html}</main>"
    return parse(page, content=form).results["content"].partition("\n\n")[2]


@pytest.mark.parametrize("name", CASES)
def test_markdown_has_what_a_reader_sees(name):
    html, expected = CASES[name]
    assert content(html) == expected


@pytest.mark.parametrize("icon", ICONS, ids=range(len(ICONS)))
def test_an_icon_in_a_cell_is_data(icon):
    table = f"<table><tr><th>Plan<th>SSO<tr><td>Free<td>{icon}</table>"
    assert content(table).endswith(f"| Free | {ICONS[icon]} |")
    assert content(table, "text").endswith(f"Free\t{ICONS[icon]}")


def test_text_has_a_formula_once_and_no_marks():
    hidden = f"<span style='display: none'><math alttext='x_1^2'>{SQUARE}</math></span>"
    html = f"<h2>Area</h2><p>It is <span>{hidden}<img aria-hidden=true alt=x2 src=a.svg></span> at most."
    assert content(html, "text") == "Area\n\nIt is x_1^2 at most."


def test_a_selector_gives_the_same_markdown():
    html = f"<p>Outside<div id=part>{CASES['a box of labels'][0]}{CASES['an admonition'][0]}</div>"
    found = parse(html, content="markdown", content_selector="#part").results["content"]
    assert found == f"{TABS}\n\n{NOTE}"
