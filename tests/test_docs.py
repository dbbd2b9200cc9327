"""The examples of README.md and docs/ work. This is the rule for writing one.

A page's blocks run in order, in one namespace, in a folder with the files that `reader` makes.

- A `python` block runs. It may use the names that `Page` defines without making them itself.
- A block without a language, or in `sh`, holds commands. Each `topyro` command runs.
- Other commands install things or take hours, and a synopsis has placeholders in capitals. These
  are only checked, as are commands within a sentence: their programs, subcommands, options, extras
  and make targets must exist.
- So is a block after a line `<!-- not run: REASON -->`. Python must then compile and import.
"""

import ast
import os
import re
import shlex
import shutil
import sys
import textwrap
import tomllib
from dataclasses import replace
from importlib.util import find_spec
from itertools import permutations
from pathlib import Path

import nltk
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import topyro
from topyro import cli
from topyro.experiments.__main__ import app as experiments

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: [^\n]+ -->\s+)?```(\w*)\n(.*?)```", re.DOTALL)
INLINE = re.compile(r"`((?:topyro|python -m|pip install|make) [^`]+)`")
PLACEHOLDER = re.compile(r"\s\[?[A-Z]+\b(?!=)")
NOT_INSTALLED = re.compile(r"nltk\.downloader|spacy download")
NOUNS = "matrix filter signal vector distance point sample window image error".split()


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """A folder with the reader's files, and a part of SciPy's docstrings that they all hold.

    With one small corpus everywhere, the pages share their compiled code.
    """
    folder, docs = tmp_path_factory.mktemp("reader"), topyro.scipy_docs()
    rows = [row for row, label in enumerate(docs.labels) if label in ("linalg", "ndimage")]
    part = docs.corpus[rows]
    texts = [text[:300] for text in part.texts]
    papers = pd.DataFrame({"id": part.ids, "text": texts})
    papers.to_csv(folder / "papers.csv", index=False)
    papers.to_csv(folder / "docs.csv", index=False)
    papers.to_excel(folder / "papers.xlsx", index=False)
    synsets = [f"{noun}.n.01" for noun in NOUNS]
    triples = [(head, "near", tail) for head, tail in permutations(synsets, 2)]
    tables = {
        "citations.tsv": [(part.ids[a], part.ids[b]) for a, b in part.links],
        "aliases.csv": list(zip(synsets, NOUNS, strict=True)),
        "triples.tsv": triples[::3],
        "train.tsv": triples[::3],
        "valid.tsv": triples[1::9],
        "test.tsv": triples[2::9],
    }
    for name, table in tables.items():
        separator = "," if name.endswith(".csv") else "\t"
        pd.DataFrame(table).to_csv(folder / name, sep=separator, header=False, index=False)
    corpus = topyro.Corpus.read(folder / "papers.csv", links=folder / "citations.tsv")
    return folder, replace(docs, corpus=corpus, labels=[docs.labels[row] for row in rows])


class Page(dict):
    """A page's namespace, which supplies what a reader is expected to have."""

    def __init__(self, docs):
        self.docs = docs

    def __missing__(self, name):
        corpus = self.docs.corpus
        self[name] = {
            "corpus": lambda: corpus,
            "texts": lambda: corpus.texts,
            "ids": lambda: ["a", "b", *corpus.ids[2:]],
            "labels": lambda: self.docs.labels,
            "matrix": lambda: corpus.counts,
            "vocabulary": lambda: corpus.vocabulary,
            "model": lambda: topyro.LDA(20).fit(corpus),
        }[name]()
        return self[name]


def choose_among_one(model, corpus, choose_size=topyro.choose_size, **options):
    """Each size compiles afresh, so an example tries only the middle one of a list."""
    sizes = {name: [v[len(v) // 2]] for name, v in options.items() if isinstance(v, list)}
    return choose_size(model, corpus, **options | sizes)


@pytest.fixture
def page(reader, tmp_path, monkeypatch):
    folder, docs = reader
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "reader"))
    monkeypatch.setattr(topyro, "scipy_docs", lambda: docs)
    monkeypatch.setattr(topyro, "choose_size", choose_among_one)
    if data := os.environ.get("TOPYRO_DATA"):
        monkeypatch.setattr(nltk.data, "path", [str(Path(data) / "nltk_data")])
    monkeypatch.setenv("TOPYRO_DATA", str(tmp_path))  # so that no example downloads a data set
    monkeypatch.setenv("TOPYRO_CACHE", str(tmp_path))
    return Page(docs)


def commands(block):
    """Each command of a block. A line continues after a backslash, or if the next is indented."""
    lines = re.sub(r"\\\n|\n +(?=\S)", " ", block).splitlines()
    return [line for line in lines if shlex.split(line, comments=True)]


def check_options(app, words):
    command, words = typer.main.get_command(app), list(words)
    while hasattr(command, "commands") and words and not re.match(r"-|[A-Z]+$|…", words[0]):
        assert words[0] in command.commands, f"There is no command {words[0]}"
        command = command.commands[words.pop(0)]
    known = {name for option in command.params for name in option.opts + option.secondary_opts}
    unknown = set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(words))) - known - {"--help"}
    assert not unknown, f"There is no option {unknown}"


def check(words):
    match words:
        case [setting, *rest] if re.match(r"[A-Z_]+=", setting):
            check(rest or ["export"])
        case ["topyro", *rest] | ["python", "-m", "topyro", *rest]:
            check_options(cli.app, rest)
        case ["python", "-m", "topyro.experiments", *rest]:
            check_options(experiments, rest)
        case ["python", "-m", module, *_]:
            assert find_spec(module), f"There is no module {module}"
        case ["pip", "install", requirement]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
            path, *extras = re.findall(r"[^][,]+", requirement)
            assert path == ".", "topyro is installed from a clone"
            assert set(extras) <= set(project["optional-dependencies"]), f"No extra {extras}"
        case ["make", target, *_]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8"), f"No target {target}"
        case [program, *_] if program not in ("cd", "export"):
            path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
            assert shutil.which(program, path=path), f"There is no program {program}"


def run_command(line, only_check):
    words = shlex.split(line, comments=True)
    check(words)
    if words[0] == "topyro" and not only_check and not PLACEHOLDER.search(" ".join(words)):
        result = CliRunner().invoke(cli.app, words[1:], catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"


def run_python(code, only_check, page):
    tree = ast.parse(code)
    if only_check:
        tree.body = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    exec(compile(tree, "<example>", "exec"), page)


def run_examples(text, page):
    for line in INLINE.findall(BLOCK.sub("", text)):
        run_command(line, only_check=True)
    for not_run, language, indented in BLOCK.findall(text):
        code = textwrap.dedent(indented)
        if language == "python":
            run_python(code, bool(not_run), page)
        elif language in ("", "sh", "bash", "shell"):
            for line in commands(code):
                run_command(line, bool(not_run))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_examples(path, page):
    try:
        run_examples(path.read_text("utf-8"), page)
    except FileNotFoundError as error:
        if not NOT_INSTALLED.search(str(error)):
            raise
        pytest.skip(f"The rest of the page needs more: {error}")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nprint(undefined)\n```", "undefined"),
        ("<!-- not run: slow -->\n```python\nfrom topyro import Absent\n```", "Absent"),
        ("```\ntopyro fit absent.csv --out results\n```", "absent.csv"),
        ("```\ntopyro fit papers.csv\n```", "Missing option"),
        ("```\ntopyro fit DOCS --out DIR\n    [--colours N]\n```", "--colours"),
        ("```sh\nA=1 python -m topyro.experiments embeddings \\\n--rounds 3\n```", "--rounds"),
        ("```\nmake demo\ntopiro demo\n```", "no program topiro"),
        ("Run `topyro kg shrink`.", "no command shrink"),
        ("Run `python -m topyro.absent`.", "no module"),
        ('Run `pip install ".[parse,absent]"`.', "No extra"),
        ("Run `make tea`.", "No target"),
    ],
)
def test_a_wrong_example_fails(text, complaint, page):
    with pytest.raises(Exception, match=complaint):
        run_examples(text, page)
