import csv
import gzip
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyro.corpus import Corpus, files, read_documents
from topyro.corpus.files import atomic_path
from topyro.corpus.tables import read_table

IDS = ("007", "NA", "null")
TEXTS = ('Cats purr, "dogs"; bark', "nan", "Café\nsociety")
FRAME = pd.DataFrame({"id": IDS, "text": TEXTS, "year": [1, 2, 3]})
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
TRIPLE = ("head", "relation", "tail")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


SAVED_FORMS = {
    "clean.csv": CLEAN,
    "bom.CSV": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": FRAME.to_csv(index=False, sep=";"),
    "hint.csv": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t"),
    "tabs.txt": FRAME.to_csv(index=False, sep="\t"),
    "case.csv": CLEAN.replace("id,text", " ID , Text"),
    "synonyms.csv": CLEAN.replace("id,text", "Paper ID,Abstract"),
    "title.csv": "Abstracts,,\nExported, by Ann, in May\n\n" + CLEAN,
    "blank.csv": CLEAN.replace("\nNA", "\n\n,,\nNA") + ",,\n \n",
    "joined.csv": CLEAN.replace("\nNA", "\nid,text,year\nNA"),
    "index.csv": FRAME.to_csv(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": FRAME.to_json(orient="records", lines=True) + "\n\n",
    "array.json": FRAME.to_json(orient="records", indent=2),
    "columns.parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_every_saved_form_reads_the_same(write, name):
    assert read_documents(write(name, SAVED_FORMS[name])) == (IDS, TEXTS)


def test_workbook_with_a_title_a_notes_sheet_and_a_padded_number(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Papers")
    for row in [["My papers"], [], ["ID", "Text"], [7, TEXTS[0]], [], *FRAME.values[1:, :2]]:
        sheet.append(list(row))
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "docs.xlsx")
    assert read_documents(tmp_path / "docs.xlsx") == (IDS, TEXTS)
    book.copy_worksheet(sheet)
    book.save(tmp_path / "docs.xlsx")
    with pytest.raises(ValueError, match="several sheets"):
        read_documents(tmp_path / "docs.xlsx")


def test_data_frames():
    assert read_documents(FRAME) == (IDS, TEXTS)
    assert read_documents(FRAME.set_index("id")) == (IDS, TEXTS)
    assert read_documents(FRAME[["text"]][1:])[0] == ("1", "2")
    frame = pd.DataFrame({"id": [1.0, 2.0, 3.0], "text": ["a", None, float("nan")]})
    assert read_documents(frame) == (("1", "2", "3"), ("a", "", ""))


def test_lines_keep_their_numbers(write):
    path = write("docs.txt", 'text, "first\x0c\u2028page\r\n\r\nthird\r\n\r\n')
    assert read_documents(path) == (("0", "1", "2"), ('text, "first\x0c\u2028page', "", "third"))


def test_folder(tmp_path, write):
    (tmp_path / "sub").mkdir()
    for name in ("b.txt", "sub/007.TXT", "a.txt", ".DS_Store", "figure.png"):
        write(name, name)
    assert read_documents(tmp_path) == (("a", "b", "sub/007"), ("a.txt", "b.txt", "sub/007.TXT"))


def test_one_column_with_commas_and_a_very_long_cell(write):
    texts = ("a, b; c", "", "word " * 40_000)
    limit = csv.field_size_limit()
    assert read_documents(write("a.csv", f'text\n{texts[0]}\n""\n{texts[2]}\n'))[1] == texts
    assert csv.field_size_limit() == limit


def test_quotation_marks_in_unquoted_tabs(write):
    path = write("a.tsv", 'id\ttext\n1\t"Hello," she said\n2\t"open\n')
    assert read_documents(path)[1] == ('"Hello," she said', '"open')


def test_named_columns_encoding_and_separator(write):
    path = write("a.csv", "key~words\nk~café\n".encode("cp1252"))
    options = {"text_column": "Words", "id_column": "key", "encoding": "cp1252", "separator": "~"}
    assert read_documents(path, **options) == (("k",), ("café",))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN.encode("cp1252"), "line 4.*--encoding"),
        ("a.csv", CLEAN.encode("utf-16"), "--encoding"),
        ("a.csv", "id,text\n1,a".encode("utf-16-le"), "--encoding"),
        ("a.csv", "key,summary\n1,a\n", "'key', 'summary'.*--text-column"),
        ("a.csv", "key,type,summary\n1,Document,a\n2,Memo,b\n", "--text-column"),
        ("a.csv", "id,abstract,body\n1,a,b\n", "abstract, body.*--text-column"),
        ("a.csv", "id,text,text\n1,a,b\n", "several columns"),
        ("a.csv", "id,text\n1,a\n2,b\n1,c\n", r"'1' \(2 times\)"),
        ("a.csv", "id,text\n1,a\n,b\n", "row 3, has no id"),
        ("a.csv", "id,text\n1,a\n2,b, and c\n", "row 3, has 3 cells"),
        ("a.csv", "id,text\n1,a\nrest of a\n", "row 3, has 1 cell"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "row 2.*quotation mark"),
        ("a.csv", "id,text\n", "no documents"),
        ("a.csv", "\n", "is empty"),
        ("a.txt", "\n", "is empty"),
        ("a.txt", "17\tCats purr\n18\tDogs bark\n", "Add a header"),
        ("a.jsonl", '{"text": "a"}\n{text}\n', "line 2"),
        ("a.jsonl", '{"text": "a"}\n"b"\n', "line 2"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("a.csv.bz2", CLEAN, "not a .bz2"),
        ("a.xlsx", CLEAN, "not a readable xlsx"),
        ("a.parquet", CLEAN, "not a readable Parquet"),
        ("a.xls", CLEAN, "Save it as xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_files_name_the_cause(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_documents(write(name, content))


def test_missing_file_and_missing_id_column(tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        read_documents(tmp_path / "nothing.csv")
    with pytest.raises(ValueError, match="--id-column"):
        read_documents(FRAME, id_column="key")


def test_links_are_not_matched_to_row_numbers_when_a_column_may_hold_the_ids(write):
    with pytest.raises(ValueError, match=r"'paper'.*--id-column"):
        Corpus.read(write("a.csv", "paper,text\n1,aa\n2,bb\n3,cc\n"), write("b.csv", "1,2\n"))


def test_links_go_by_row_number_when_no_column_can_hold_ids():
    frame = pd.DataFrame({"text": ["aa", "bb", "cc"], "label": [1, 1, 2]})
    assert Corpus.read(frame, [(2, 0)]).links.tolist() == [[0, 2]]


def test_the_size_limit_counts_uncompressed_bytes(write, monkeypatch):
    monkeypatch.setattr(files, "MAX_INPUT_BYTES", 1000)
    with pytest.raises(ValueError, match="limit"):
        read_documents(write("a.txt.gz", gzip.compress(b"word " * 1000)))


@given(
    st.lists(st.text("ab,;|\t\"'\n #é").map(lambda text: f"x{text}"), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_whatever_a_csv_writer_writes_reads_back(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert read_documents(path)[1] == tuple(texts)


@pytest.mark.parametrize(
    "content",
    [
        "007\tr\tNA\nb\ts\tc\n",
        "007 r  NA\n b s c \n",
        "My graph\n\n007;r;NA\nb;s;c",
        "# a comment, with, commas\n007,r,NA\n# more\nb,s,c\n",
        "Object,Subject,Predicate,Note\nNA,007,r,x\nc,b,s,\n",
        json.dumps(
            [{"head": "007", "relation": "r", "tail": "NA"}, dict(zip(TRIPLE, "bsc", strict=True))]
        ),
    ],
)
def test_tables_with_and_without_a_header(write, content):
    table = read_table(write("a.json" if content[0] == "[" else "a.txt", content), TRIPLE)
    assert table == {"head": ["007", "b"], "relation": ["r", "s"], "tail": ["NA", "c"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tr\tb\nc\td\n", "row 2"),
        ("a\tr\tb\nc\t\td\n", "row 2, has no relation"),
        ("head,tail,kind\na,b,r\n", "needs the 3 columns"),
        ("a\tr\tb\t-1\n", "needs the 3 columns"),
        ("New York\tUSA\nParis\tFrance\n", "needs the 3 columns"),
    ],
)
def test_tables_of_the_wrong_width(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(write("a.tsv", content), TRIPLE)


def test_atomic_path_keeps_the_old_file_after_a_failure(tmp_path, write):
    path = write("out.txt.gz", "old")
    mode = path.stat().st_mode
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    with atomic_path(path) as temporary:
        assert temporary.name.endswith(".txt.gz")
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode) == ("new", mode)
    assert list(tmp_path.iterdir()) == [path]
