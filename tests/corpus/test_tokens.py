import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyro.corpus import ENGLISH_STOP_WORDS, Tokenizer


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Non-Abelian fields, (again).", "non-abelian fields again"),
        ("Mail <ann@cs.example.org> now", "mail ann@cs.example.org now"),
        ("see https://example.org/a.", "see https://example.org/a"),
        ("1,000 at 10:30,or 3.14;a,b", "1,000 at 10:30 or 3.14 a b"),
        ("wait--what... so—yes", "wait what so yes"),
        ("Einstein’s students' don’t", "einstein students don't"),
        ("C++ and C# or AT&T", "c++ and c# or at&t"),
        ("__init__ solve_ivp _", "init solve_ivp"),
        (r"K\"{a}hler Poincar\'e Schr{\"o}dinger", "kahler poincare schrodinger"),
        (r"$\frac{xy}{\alpha}$ {\rm mass} $\sigma$-model", "xy mass sigma-model"),
        ("Cafe\u0301 CAFÉ ﬁeld Yang–Mills co\u00adop", "café café field yang-mills coop"),
        ("Привет, МИР! Ελλάδα", "привет мир ελλάδα"),
        ("हिन्दी भाषा। தமிழ் كَتَبَ", "हिन्दी भाषा தமிழ் كَتَبَ"),
        ("主题，模型 한국어", "主题 模型 한국어"),
        ("nan null NA", "nan null na"),
        ("🙂 ... \x00 \ud800", ""),
    ],
)
def test_built_in_rule(text, tokens):
    assert Tokenizer()(text) == tokens.split()


@given(st.lists(st.text("ab1 _-'s.\\{}$\nि’Σ") | st.text(), max_size=6))
def test_tokens_do_not_depend_on_other_documents(texts):
    stream = Tokenizer().stream(texts)
    assert [stream.document(row) for row in range(len(texts))] == list(map(Tokenizer(), texts))


def test_stop_list_spares_content_words():
    assert {"the", "don't", "however"} <= ENGLISH_STOP_WORDS
    assert not ENGLISH_STOP_WORDS & {"system", "computer", "fire", "interest", "bill", "nan"}


def test_settings_survive_json():
    tokenizer = Tokenizer(frozenset({"Foo", "bar"}))
    assert Tokenizer.from_json(json.loads(json.dumps(tokenizer.to_json()))) == tokenizer


def test_a_reloaded_tokenizer_knows_that_its_function_is_gone():
    reloaded = Tokenizer.from_json(Tokenizer(function=str.split).to_json())
    with pytest.raises(ValueError, match="tokenizer function of your own"):
        reloaded("some text")


@pytest.mark.parametrize("function", [str.lower, lambda text: [1, 2], lambda text: None])
def test_a_function_must_return_strings(function):
    with pytest.raises(ValueError, match="list of strings"):
        Tokenizer(function=function)("some text")


def test_reading_imports_no_heavy_library(tmp_path):
    path = tmp_path / "docs.csv"
    path.write_text("id,text\na,cats purr\n")
    code = (
        "import sys, topyro.corpus as c; c.Corpus.read(sys.argv[1]);"
        "print({'jax', 'sklearn', 'pandas', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "set()\n"
