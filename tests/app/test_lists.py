import csv
import gzip
import tempfile

import pytest

from crawler.app.inputs import blocklists, lists
from crawler.core.errors import UsageError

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
    "empty last column": f"From https://c.org/\nurl,note\n{A},\n{B},\n",
    "no header": f"One Inc.|{A}|3\nTwo|{B}|4\n",
    "tabs": f"{A}\tOne\n{B}\tTwo\n",
    "ranked": "1,a.org/x\n2,b.org/y\n",
    "error in a rank": "rank,url\n#N/A,a.org/x\n#DIV/0!,b.org/y\n",
    "ranked with header": "#,Domain,Visits\n1,a.org/x,1.5\n2,b.org/y,2.5\n",
    "excel": f"sep=;\n{A};;\n{B};;\n",
    "cell of two lines": f'note,url\n"see\nhttps://c.org/",{A}\n"say ""hi""",{B}\n',
    "hash in a cell": f'"see\n# this",{A}\nTwo,{B}\n',
    "large cell": f'url,content\n{A},"{"x" * 200_000}"\n{B},\n',
    "names beside": f"Shop {A}\n{B}   the other\n",
    "one line": f"{A} {B}\n",
    "objects with commas": f'{{"url": "{A}"}},\n{{"url": "{B}"}},\n',
    "export": f'{{"url": "{A}", "parent": "{B}"}}\n{{"url": "{B}"}}\n',
}


def read(tmp_path, data, column=None):
    (tmp_path / "s.txt").write_bytes(data.encode() if isinstance(data, str) else data)
    warnings = []
    return list(lists.read_urls("s.txt", "s.txt", warnings.append, column)), warnings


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
    assert "quotes" in warning and "--column" in warning
    assert read(tmp_path, f"{A},One\n{B},Two\n", "1") == ([A, B], [])


@pytest.mark.parametrize("column", [None, "link"])
@pytest.mark.parametrize("line", ["{}", "- {} # a, b", '"{}",', "'{}',", "<{}>", "Shop {}"])
@pytest.mark.parametrize(
    "end", ["?ids=1,2", "?t=a,b", "?a=1;b=2", "?f=a|b", ";v=1", "/@1.5,-2.5,3z", ",_Texas"]
)
def test_separators_that_belong_to_a_url(end, line, column, tmp_path):
    urls = [A + end, B + end]
    assert read(tmp_path, "\n".join(map(line.format, urls)), column)[0] == urls


@pytest.mark.parametrize("cell", ["One", "2024-01-02"])
def test_a_name_or_a_date_after_a_query_is_a_column(cell, tmp_path):
    found, warnings = read(tmp_path, f"{A}?id=1,{cell}\n{B}?id=2,{cell}\n")
    assert found == [f"{A}?id=1", f"{B}?id=2"]
    assert "--column 1" in warnings[0]


def test_a_column_number_settles_a_query_before_a_count(tmp_path):
    data = f"{A}?id=1,5\n{B}?id=2,7\n"
    found, (warning,) = read(tmp_path, data)
    assert found == data.split()
    assert "--column 1" in warning
    assert read(tmp_path, data, "1") == ([f"{A}?id=1", f"{B}?id=2"], [])
    assert read(tmp_path, f"{A};v=1,5\n{B}\n", "1") == ([f"{A};v=1", B], [])


@pytest.mark.parametrize("data", [f"n,url\n1,{A}?ids=1,2\n2,{B}\n", f"1,{B}\n2,{A}?ids=1,2\n"])
def test_a_url_that_a_table_may_have_cut_is_named(data, tmp_path):
    found, (warning,) = read(tmp_path, data)
    assert sorted(found) == [f"{A}?ids=1", B]
    assert warning.startswith("s.txt:2") and "quotes" in warning


TWO_COLUMNS = f"Links\nFrom;To\nhttps://c.org/;{A}\nhttps://d.org/;{B}\n"


def test_a_column_by_name_or_number(tmp_path):
    assert read(tmp_path, TWO_COLUMNS, "TO") == read(tmp_path, TWO_COLUMNS, "2") == ([A, B], [])
    assert read(tmp_path, f'{{"url": "{A}", "to": "{B}"}}', "to") == ([B], [])
    for unknown in "target", "0", "3":
        with pytest.raises(UsageError, match=r"s\.txt are: 1, 2"):
            read(tmp_path, TWO_COLUMNS, unknown)


def test_a_choice_between_columns_of_urls_is_announced(tmp_path):
    found, (warning,) = read(tmp_path, TWO_COLUMNS)
    assert found == ["https://c.org/", "https://d.org/"]
    assert "--column" in warning


def test_the_limit_of_the_csv_module_is_left_alone(tmp_path):
    limit = csv.field_size_limit()
    read(tmp_path, SAME["large cell"])
    assert csv.field_size_limit() == limit < 200_000


def test_a_gzipped_list(tmp_path):
    packed = gzip.compress(f"\ufeff{A}\n".encode()) + gzip.compress(B.encode())
    assert read(tmp_path, packed) == ([A, B], [])
    for damaged in packed[:-9], packed[:2], packed[:12] + b"\xff" * 40, packed[:-8] + bytes(8):
        with pytest.raises(UsageError, match=r"s\.txt: the gzip file is damaged"):
            read(tmp_path, damaged)


@pytest.mark.parametrize("start", [b"PK\x03\x04\n\0", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"])
def test_a_workbook_is_refused_with_advice(start, tmp_path):
    with pytest.raises(UsageError, match="save it as CSV"):
        read(tmp_path, start)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_open_file_is_rewound_and_left_open(pack):
    urls = [f"{A}{n}" for n in range(2000)]
    with tempfile.TemporaryFile() as file:
        file.write(pack("\n".join(urls).encode()))
        abandoned = lists.read_urls(file, "pipe", pytest.fail)
        assert next(abandoned) == urls[0]
        assert list(lists.read_urls(file, "pipe", pytest.fail)) == urls
        del abandoned
        assert list(lists.read_urls(file, "pipe", pytest.fail)) == urls


def test_a_column_of_hosts(tmp_path):
    (tmp_path / "hosts").write_text("domain,tracker\na.org,b.org\n")
    assert list(blocklists.read_hosts("hosts", "tracker")) == ["b.org"]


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
