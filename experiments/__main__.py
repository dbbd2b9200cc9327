"""`python -m topyro.experiments NAME` reruns a table of docs/results.md."""

import typer

from topyro.cli import run
from topyro.experiments import embeddings, gibbs_speed
from topyro.experiments.engines import correlated, engines, perplexity
from topyro.experiments.joint import joint, joint_links, joint_speed
from topyro.experiments.joint_samples import joint_samples
from topyro.experiments.large_graph import large_graph
from topyro.experiments.network_cases import case_study
from topyro.experiments.network_map import topic_map
from topyro.experiments.networks import ablations, network_speed, networks, peer_settings, table_2
from topyro.experiments.newsgroups import entities, speed
from topyro.experiments.pipeline import agreement, commands, pipeline
from topyro.experiments.race import race
from topyro.experiments.scale import scale
from topyro.experiments.study import study, study_times

app = typer.Typer(
    help=__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for command in (
    speed,
    race,
    entities,
    study,
    study_times,
    table_2,
    ablations,
    case_study,
    topic_map,
    peer_settings,
    networks,
    network_speed,
    joint,
    joint_links,
    joint_samples,
    joint_speed,
    engines,
    correlated,
    perplexity,
    pipeline,
    commands,
    agreement,
    scale,
    large_graph,
):
    app.command()(command)
app.command("gibbs")(gibbs_speed.main)
app.command("embeddings")(embeddings.main)

if __name__ == "__main__":
    run(app)
