"""Section 4.4 of CeTe's paper: the documents on which CeTe and TopicVec part ways."""

from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from topyro.evaluation import sparse_svm
from topyro.experiments.datasets import Dataset
from topyro.experiments.grid import Run, grid_command
from topyro.experiments.network_grid import METHODS, chosen, dataset
from topyro.experiments.networks import SEEDS, Networks
from topyro.experiments.tables import print_table, save_table, show, summarise
from topyro.report.maps import shorten

TEST_SHARE = 0.1
N_EXAMPLES = 3
CORRECTED, BROKEN = "only CeTe right", "only TopicVec right"


def judge(
    data: Dataset, topicvec: np.ndarray, cete: np.ndarray, community: np.ndarray, seed: int
) -> pd.DataFrame:
    """A line for each test document, in random order, from the two models' `doc_topic_`.

    A community's label shares count training documents only, as the classifier sees them.
    """
    labelled = np.random.default_rng(seed).permutation(np.flatnonzero(pd.notna(data.labels)))
    test, train = np.split(labelled, [round(TEST_SHARE * len(labelled))])
    labels = data.labels.astype(str)
    with threadpool_limits(1):
        guesses = {
            name: sparse_svm.predict(features[train], labels[train], features[test])
            for name, features in [("TopicVec", topicvec), ("CeTe", cete)]
        }
    members = pd.crosstab(community[train], labels[train]).reindex(community[test], fill_value=0)
    right = {name: guess == labels[test] for name, guess in guesses.items()}
    outcomes = np.array([["both wrong", CORRECTED], [BROKEN, "both right"]])
    assert data.corpus.links is not None
    columns = {
        "label": labels[test],
        **guesses,
        "outcome": outcomes[1 * right["TopicVec"], 1 * right["CeTe"]],
        "links": np.bincount(data.corpus.links.ravel(), minlength=len(labels))[test],
        "community": community[test],
        "its labels": [_shares(row) for _, row in members.iterrows()],
        "with its community": members.idxmax(axis=1).to_numpy() == labels[test],
    }
    return pd.DataFrame(columns, test)


def _shares(members: pd.Series) -> str:
    largest = members[members > 0].nlargest(2) / members.sum()
    return ", ".join(f"{label}: {share:.0%}" for label, share in largest.items()) + (
        f" of {members.sum():,}"
    )


def tally(cases: pd.DataFrame) -> dict[str, int]:
    counts = {"test documents": len(cases), "both wrong": sum(cases["outcome"] == "both wrong")}
    for outcome in (CORRECTED, BROKEN):
        own = cases[cases["outcome"] == outcome]
        counts[outcome] = len(own)
        counts[f"{outcome}, linked"] = sum(own["links"] > 0)
        counts[f"{outcome}, label leads its community"] = sum(own["with its community"])
    return counts


def study(network: str, seed: int, quick: bool) -> dict[str, Any]:
    data, n_topics = dataset(network, quick)
    topicvec, cete = (METHODS[name](data.corpus, n_topics, seed) for name in ("TopicVec", "CeTe"))
    cases = judge(data, topicvec.doc_topic_, cete.doc_topic_, cete.doc_community_.argmax(1), seed)
    parted = cases[cases["outcome"].isin([CORRECTED, BROKEN]) & (cases["links"] > 0)]
    examples = parted.groupby("outcome").head(N_EXAMPLES).sort_values("outcome", kind="stable")
    assert data.corpus.texts is not None
    titles = [shorten(data.corpus.texts[row].split("\n\n")[0], 90) for row in examples.index]
    examples = examples.drop(columns="with its community").assign(title=titles)
    return tally(cases) | {"examples": examples.to_dict("list")}


@grid_command(SEEDS)
def case_study(run: Run, names: Networks = None) -> None:
    """Documents that TopicVec gets wrong and CeTe right, and the reverse, by community."""
    found = run.grid(study, [{"network": name} for name in chosen(run, names, ["dblp", "cora"])])
    counts = found.drop(columns=["seed", "examples"]).melt("network", var_name="documents")
    table = summarise(counts, "documents", "network", "value")
    show(run, "cete-cases", "A random tenth of the documents, classified", table, 0, plot=False)
    first = found.iloc[0]
    examples = pd.DataFrame(first["examples"]).set_index("title")
    print_table(run, f"Linked documents of {first['network']}, drawn at random", examples)
    save_table(run, "cete-case-examples", examples.reset_index())
