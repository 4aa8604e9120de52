"""Forms, filled in from their page, and the other bodies that a request may have."""

import email
from pathlib import Path

import pytest
from sites import Answer, moved

from crawler import Request, Response, StateError, UsageError
from features.scripts.test_scraping import everything, scrape

SENT = {
    "a=x+y&b=&a=%C3%A9": "<input name=a value='x y'><input name=b><input><input type=hidden name=a value=é>",
    "a=on&a=": """<input type=checkbox name=a checked><input type=CHECKBOX name=a value checked>
        <input type=checkbox name=b>""",
    "r=2": """<input type=radio name=r value=1 checked><input type=radio name=r value=2 checked>
        <input type=radio name=b>""",
    "a=x+y": "<select name=a><option disabled><option> x  y </select><select name=b size=3><option></select>",
    "a=1&a=3": """<select name=a multiple><option selected>1<optgroup disabled><option selected>2</optgroup>
        <option selected value=3></select>""",
    "a=2": """<select name=a><option selected>1<option selected>2</select>
        <select name=b><option selected disabled>1<option>2</select>""",
    "a=1%0D%0A2+": "<textarea name=a>\n1\n2 </textarea>",
    "a=": """<fieldset disabled><legend><input name=a></legend><input name=b></fieldset>
        <input name=c disabled>""",
    "c=1": """<button type=button name=a>.</button><input type=reset name=b><button name=c value=1>.</button>
        <button name=d>.</button>""",
    "a.x=0&a.y=0": "<input type=image name=a><input type=submit name=b>",
    "a=&_charset_=UTF-8": "<input type=file name=a><input type=hidden name=_charset_><input name=b form=z>",
}


@pytest.mark.parametrize("sent", SENT)
def test_a_form_sends_what_a_browser_would(sent):
    request = Response.from_html(f"<form method=POST>{SENT[sent]}</form>").submit()
    assert (request.method, request.body.decode()) == ("POST", sent)


PAGE = """<base href=/app/><input name=early value=1 form=find>
<div class=box><form id=find action="find?old=1#top"><input name=q value=old>
<input type=checkbox name=on value=1>
<input type=checkbox name=off checked><input name=gone><button name=go value=a>A</button>
<button name=go value=b formmethod=post formaction=/b>B</button></form></div>
<table><form id=old method=post><tr><td><input name=cell value=1></td></tr></form></table>
<input name=outside>"""


def test_fields_buttons_and_actions():
    page = Response.from_html(PAGE, "https://a.test/page?p=1")
    fields = {"new": [1, 2], "q": "tea", "on": True, "off": False, "gone": None}
    for selector in "#find", ".box", "[name=q]", "//form":
        request = page.submit(selector, fields)
        assert request.url == "https://a.test/app/find?early=1&q=tea&on=1&go=a&new=1&new=2"
    for request in page.submit("[value=b]"), page.submit("#find", {"go": "b"}):
        assert (request.url, request.body) == ("https://a.test/b", b"early=1&q=old&off=on&gone=&go=b")
    assert (page.submit("#old").url, page.submit("#old").body) == (page.url, b"cell=1")


def test_a_form_is_sent_in_its_pages_encoding():
    html = "<meta charset=windows-1252><form><input name=a></form><form id=u accept-charset=utf-8></form>"
    page = Response.from_html(html.encode())
    assert page.submit("form", {"a": "é€緑"}).url.endswith("?a=%E9%80%26%2332209%3B")
    assert page.submit("#u", {"a": "é"}).url.endswith("?a=%C3%A9")


@pytest.mark.parametrize(
    ("html", "message"),
    [
        ("<p id=x>", "'#x' finds no form on https://a.test/page: it has none"),
        ("<form id=a></form><form action='/b?key=1'></form>", "its forms are #a, form[action^='/b']"),
        ("<form id=x action=javascript:go()></form>", "'#x' is sent by a script"),
    ],
)
def test_a_form_that_cannot_be_sent_is_named(html, message):
    with pytest.raises(UsageError) as raised:
        Response.from_html(html, "https://a.test/page?key=1").submit("#x")
    assert message in str(raised.value)


def parts(request):
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    return [
        (part.get_param("name", header="content-disposition"), part.get_filename(), part["content-type"],
         part.get_payload(decode=True))
        for part in email.message_from_bytes(head + request.body).get_payload()
    ]  # fmt: skip


def test_files_and_raw_bodies():
    Path("a.csv").write_bytes(b"1,2")
    files = {"f": [Path("a.csv"), ('b"\n', "é", "a/b")], "g": b"\xff"}
    request, again = (Request("https://a.test/", form={"n": 1}, files=files) for _ in range(2))
    assert (request.method, request.body) == ("POST", again.body)
    assert parts(request) == [
        ("n", None, None, b"1"), ("f", "a.csv", "text/csv", b"1,2"), ("f", "b%22%0A", "a/b", "é".encode()),
        ("g", "g", "application/octet-stream", b"\xff"),
    ]  # fmt: skip
    page = Response.from_html("<form method=post enctype=multipart/form-data><input type=file name=f></form>")
    assert parts(page.submit()) == [("f", "", "application/octet-stream", b"")]
    assert parts(page.submit(files={"f": ("a.txt", b"x")})) == [("f", "a.txt", "text/plain", b"x")]
    for bad in (
        {"body": {}},
        {"body": "", "json": 1},
        {"files": {"f": "a.csv"}},
        {"files": {"f": ("a", "", "\n")}},
    ):
        with pytest.raises(UsageError):
            Request("https://a.test/", **bad)


def test_bodies_arrive_whole_and_a_form_names_its_page(serve):
    def handle(response):
        if response.depth == 0:
            yield [response.submit("#get"), response.submit("#post")]
            yield response.follow("/raw", body=bytes(range(256)), headers={"Content-Type": "a/b"})
            yield response.follow("/text", method="PUT", body="é")

    site = serve(
        {"/": "<form id=get action=/get></form><form id=post action=/post method=post></form>", ...: ""}
    )
    scrape(site.url, handle)
    names = "Origin", "Referer", "Content-Type"
    sent = {visit.path: (visit.method, visit.body, *map(visit.headers.get, names)) for visit in site.visits}
    source = site.url, f"{site.url}/"
    assert sent["/get?"] == ("GET", b"", None, source[1], None)
    assert sent["/post"] == ("POST", b"", *source, "application/x-www-form-urlencoded")
    assert sent["/raw"] == ("POST", bytes(range(256)), *source, "a/b")
    assert sent["/text"] == ("PUT", "é".encode(), *source, "text/plain; charset=utf-8")


@pytest.mark.parametrize("encoding", ["", "multipart/form-data"])
def test_a_login_submits_its_form(serve, encoding):
    form = f"<form method=post enctype='{encoding}'><input type=hidden name=t value=t0ken>"
    form += "<input type=password name=p>"

    def answer(visit):
        return moved("/", 303) if b"t0ken" in visit.body and b"sesame" in visit.body else Answer(form)

    def logging_in(selector, password):
        async def login(session):
            page = await session.get(f"{site.url}/login")
            await session.get(f"{site.url}/other")
            await session.submit(page, selector, {"p": password})

        return login

    site = serve({"/login": answer, ...: "page"})
    assert len(scrape(site.url, everything, login=logging_in("form", "sesame"))) == 1
    assert site.sent("Referer")["/login"] == f"{site.url}/login"
    with pytest.raises(StateError, match="asked for the password again"):
        scrape(site.url, everything, login=logging_in("form", "wrong"))
    with pytest.raises(StateError, match=r"test_forms.py:\d+: '#signin' finds no form.* answered 200"):
        scrape(site.url, everything, login=logging_in("#signin", "sesame"))
