"""The closed-form ELBO against a naive one, NumPyro's estimate, and the exact evidence."""

from dataclasses import replace

import jax
import numpy as np
import pytest
import reference
import tiny
from enumerated import every, log_links, log_mentions, log_polya, tokens
from numpyro.infer import Trace_ELBO
from scipy.special import logsumexp
from tiny import float64  # noqa: F401

from topyro.models.design import Pairs

pytestmark = pytest.mark.parametrize("name", tiny.MODELS)


def test_closed_form_equals_the_naive_elbo(name):
    case = tiny.case(name)
    for seed in range(3):
        params = case.params(seed)
        expected = reference.elbo(case, reference.with_responsibilities(case, params))
        assert case.problem.elbo(params) == pytest.approx(expected, abs=1e-9)


def token_by_token(case, params):
    """The design with a position for every token, and the guide's parameters for its tied rows."""
    design, params = case.design, dict(params)
    words, mentions = design.words.expanded(), design.mentions and design.mentions.expanded()
    params["word_topic.probs"] = params["word_topic.probs"][case.words > 0]
    if case.variant == "a":
        params["mention_topic.probs"] = params["mention_topic.probs"][case.mentions > 0]
    if case.variant != "b":
        return replace(design, words=words, mentions=mentions), params
    row_of = np.cumsum(case.pairs).reshape(case.pairs.shape) - 1
    pairs = Pairs.of(words, mentions)
    rows = row_of[words.doc[pairs.token], mentions.item[pairs.mention], words.item[pairs.token]]
    doc, _, word = np.nonzero(case.pairs)
    params["pointer.probs"] = params["pointer.probs"] / case.words[doc, word]
    pairs = replace(pairs, row=rows, n_rows=design.pairs.n_rows)
    return replace(design, words=words, mentions=mentions, pairs=pairs), params


@pytest.mark.filterwarnings("error::UserWarning")
def test_closed_form_equals_numpyros_estimate_for_the_program_and_guide(name):
    case = tiny.case(name)
    params = reference.with_responsibilities(case, case.params())
    design, substituted = token_by_token(case, params)
    model, guide = case.spec.program()

    def particle(key):
        return -Trace_ELBO().loss(key, substituted, model, guide, design)

    keys = jax.random.split(jax.random.key(0), 20_000)
    draws = np.asarray(jax.jit(lambda keys: jax.lax.map(particle, keys))(keys))
    tolerance = 4 * draws.std() / np.sqrt(len(draws))
    assert case.problem.elbo(case.params()) == pytest.approx(draws.mean(), abs=tolerance)
    assert min(map(abs, reference.elbo_terms(case, params).values())) > 2 * tolerance


def log_evidence(case, params):
    """log p(data, point estimates), summed over every assignment."""
    alpha, (doc, word) = params.get("alpha.value", tiny.ALPHA), tokens(case.words)
    topics = every(tiny.N_TOPICS, len(doc))
    by_doc, by_word = np.einsum("snk,nd->sdk", topics, doc), np.einsum("snk,nw->skw", topics, word)
    if case.name in tiny.CETE:
        logs = np.asarray(reference.embedded_logs(params["topic_embedding.value"]))
        joint = [
            log_polya(z.sum(0, keepdims=True), tiny.COMMUNITY_PRIOR)
            + log_links(case, params, z.argmax(1))
            + logsumexp(log_polya(z.T @ by_doc, alpha) + (by_word * logs).sum((1, 2)))
            for z in every(tiny.N_COMMUNITIES, tiny.N_DOCS)
        ]
        return logsumexp(joint) - tiny.N_TOPICS * reference.log_ball_volume(case.radius)
    words = log_polya(by_word, tiny.BETA)
    if not case.variant:
        return logsumexp(words + log_polya(by_doc, alpha))
    mention_doc, entity = tokens(case.mentions)
    states = every(tiny.N_TOPICS, len(entity))
    if case.variant == "a":
        given = log_polya(by_doc[:, None] + np.einsum("tmk,md->tdk", states, mention_doc), alpha)
    else:  # a uniform pointer finds a topic as often as the document's words have it
        own = mention_doc @ by_doc
        shares = np.einsum("smk,tmk->stm", own / own.sum(-1, keepdims=True), states).prod(-1)
        given = log_polya(by_doc, alpha)[:, None] + np.log(shares.clip(1e-300))
    return logsumexp(words[:, None] + given + log_mentions(case, states, entity))


def test_elbo_is_a_close_lower_bound_on_the_evidence(name):
    words, mentions = np.zeros_like(tiny.WORDS), np.zeros_like(tiny.MENTIONS)
    words[[0, 0, 1, 2, 5], [0, 1, 0, 2, 6]] = [2, 1, 1, 1, 1]
    mentions[[0, 2], [0, 1]] = [2, 1]
    case = tiny.Case(name, words, mentions)
    params, elbos = case.ascend(40)
    gap = log_evidence(case, jax.device_get(params)) - elbos[-1]
    assert 0 < gap < 5
