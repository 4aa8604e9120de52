import pytest

from crawler.inputs import blocklists, lists
from crawler.model import UsageError

A, B = "https://a.org/x", "https://b.org/y"
SAME = {
    "plain": f"{A}\n{B}",
    "notepad": f"\ufeff# mine\r\n\r\n  {A}\u00a0\r\n\t{B}  # second\r\n",
    "old mac": f"{A}\r{B}\r",
    "quoted": f"\"{A}\"\n'{B}'\n",
    "curly quotes": f"“{A}”\n<{B}>\n",
    "list items": f"Sites to visit\n- {A}\n2. {B}\n",
    "pasted array": f'"{A}",\n"{B}"\n',
    "no scheme": "a.org/x\n//B.org/y\n",
    "header": f"url\n{A}\n{B}\n",
    "columns": f"Report for example.com\n\nname,referrer,URL\nOne,https://c.org/,{A}\n,,\nTwo,,{B}\n",
    "url first": f"Address;Title\n{A};One\n{B};Two\n",
    "no header": f"One Inc.|{A}|3\nTwo|{B}|4\n",
    "tabs": f"{A}\tOne\n{B}\tTwo\n",
    "ranked": "1,a.org/x\n2,b.org/y\n",
    "error in a rank": "rank,url\n#N/A,a.org/x\n#DIV/0!,b.org/y\n",
    "ranked with header": "#,Domain,Visits\n1,a.org/x,1.5\n2,b.org/y,2.5\n",
    "excel": f"sep=;\n{A};;\n{B};;\n",
    "cell of two lines": f'note,url\n"see\nhttps://c.org/",{A}\n"say ""hi""",{B}\n',
    "names beside": f"Shop {A}\n{B}   the other\n",
    "one line": f"{A} {B}\n",
    "export": f'{{"url": "{A}", "parent": "{B}"}}\n{{"url": "{B}"}}\n',
}


def read(tmp_path, data):
    (tmp_path / "s.txt").write_bytes(data.encode() if isinstance(data, str) else data)
    warnings = []
    return list(lists.read_urls("s.txt", "s.txt", warnings.append)), warnings


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it(name, tmp_path):
    assert read(tmp_path, SAME[name]) == ([A, B], [])


def test_encodings(tmp_path):
    assert read(tmp_path, f"{A}\r\n{B}".encode("utf-16")) == ([A, B], [])
    found, warnings = read(tmp_path, f"Name;URL\nCafé;{A}\nB;{B}é\n".encode("cp1252"))
    assert found == [A]
    assert "s.txt:3" in warnings[0] and "UTF-8" in warnings[0]


@pytest.mark.parametrize(
    "urls", [[f"{A}?b=1,2", B], [f"{A};v=1", f"{B};v=2"], [f"{A},1,a.html", f"{B},2,b.html"], [f"{A},y"]]
)
def test_commas_and_semicolons_in_urls_are_kept(urls, tmp_path):
    assert read(tmp_path, "\n".join(urls)) == (urls, [])


def test_a_guess_about_columns_is_announced(tmp_path):
    found, (warning,) = read(tmp_path, f"{A},One\n{B},Two\n")
    assert found == [A, B]
    assert "quotes" in warning


def test_bad_lines_are_named_and_the_rest_go_on(tmp_path):
    found, warnings = read(
        tmp_path, f"http://[bad\n{A}\n42\nftp://me:secret@c.org/\n1.5\nme@c.org\n{B}/my file\n"
    )
    assert found == [A, f"{B}/my%20file"]
    assert [warning.split(": ")[0] for warning in warnings] == [f"s.txt:{n}" for n in (1, 3, 4, 5, 6)]
    assert "secret" not in str(warnings)


def test_an_unclosed_quote_costs_no_other_line(tmp_path):
    assert B in read(tmp_path, f'name,url\n"One,{A}\nTwo,{B}\n')[0]


@pytest.mark.parametrize(
    "data", [b"PK\x03\x04\x14\0\0", A.encode("utf-16-le"), b"{\\rtf1 x}", b"x" * lists.MAX_LINE]
)
def test_what_is_not_a_list_is_refused(data, tmp_path):
    with pytest.raises(UsageError, match=r"s\.txt:1"):
        read(tmp_path, data)


@pytest.mark.parametrize(
    ("text", "url"),
    [("Example.org", "https://example.org/"), ("localhost", "http://localhost/"),
     ("wiki:8080/a", "https://wiki:8080/a"),
     ("10.0.0.1:81", "http://10.0.0.1:81/"), ("[::1]", "http://[::1]/"),
     ("bücher.example", "https://xn--bcher-kva.example/")],
)  # fmt: skip
def test_seeds_without_a_scheme(text, url):
    assert lists.to_url(text) == url


def test_lists_of_hosts(tmp_path, caplog):
    (tmp_path / "hosts").write_text(
        "# comment\n127.0.0.1 localhost\n::1 ip6-localhost\n0.0.0.0 0.0.0.0\n0.0.0.0\tA.org b.org # why\n"
        "*.c.org\n||d.org^\n! note\nhttps://e.org:8/x\nnot a host\n10.0.0.9\nbücher.example.\n"
    )
    expected = ["a.org", "b.org", "c.org", "d.org", "e.org", "10.0.0.9", "xn--bcher-kva.example"]
    assert list(blocklists.read_hosts("hosts")) == expected
    assert [message.split(": ")[0] for message in caplog.messages] == ["hosts:10"]


def test_a_range_of_addresses_is_not_taken_for_its_first(tmp_path, caplog):
    (tmp_path / "hosts").write_text("10.0.0.0/8\na.org\n")
    assert list(blocklists.read_hosts("hosts")) == ["a.org"]
    assert "hosts:1" in caplog.text
    assert "range of addresses" in caplog.text


def test_an_empty_list_of_hosts_is_named(tmp_path, caplog):
    (tmp_path / "hosts").write_text("# The download failed.\n")
    assert list(blocklists.read_hosts("hosts")) == []
    assert caplog.messages == ["hosts holds no host"]
