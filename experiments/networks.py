"""CeTe on citation networks."""

import tempfile

from topyro import CeTe
from topyro.experiments.datasets import data_dir, load
from topyro.experiments.measure import print_means, quality, time_command, timed

N_TOPICS = {"cora": 50, "hep-small": 30, "hep-large": 200, "dblp": 50}


def networks(names: list[str], seeds: int = 3, without_links: bool = True) -> None:
    """CeTe at its defaults, with and without the links."""
    rows = []
    for name in names:
        data = load(name)
        versions = [("", data.corpus), (", no links", data.corpus.with_links(None))]
        for title, corpus in versions[: 1 + without_links]:
            for seed in range(seeds):
                model = CeTe(N_TOPICS[name], random_state=seed).fit(corpus)
                rows.append((name + title, quality(data, model.doc_topic_, model.topic_word_)))
    print_means(rows)


def network_speed(names: list[str]) -> None:
    """CeTe as a whole command, and as a second fit in one process."""
    rows = []
    for name in names:
        folder, model = data_dir() / name, CeTe(N_TOPICS[name])
        command = "fit", folder / "docs.jsonl.gz", "--links", folder / "links.tsv.gz"
        with tempfile.TemporaryDirectory() as cache:
            for run in ("first run", "compiled code cached"):
                figures = time_command(*command, "--topics", N_TOPICS[name], cache=cache)
                rows.append((f"{name}, `topyro fit`, {run}", figures))
        seconds = [timed(model.fit, load(name).corpus)[1] for _ in range(2)]
        rows.append((f"{name}, warm fit", {"seconds": seconds[1]}))
    print_means(rows)
