from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from topyro.report import geometry, maps, rankings

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")  # the machine may have no CJK font


def test_the_map_keeps_families_of_topics_together(many_topics):
    layout = maps.topic_map(many_topics)
    nearest = np.argsort(geometry.squared_distances(layout.points))[:, 1]
    assert np.mean(nearest % 10 == np.arange(500) % 10) > 0.97
    assert (layout.edges[:, 0] % 10 == layout.edges[:, 1] % 10).all()
    assert ((layout.points >= 0) & (layout.points <= maps.SIZE)).all()


def test_drawn_labels_do_not_overlap_at_500_topics(explore, many_topics):
    figure = explore(many_topics).plot_topic_map()
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in figure.axes[0].texts]
    assert len(boxes) > 40
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("n", [2, 3, 4, 9])
def test_identical_topics_get_places_of_their_own(bare, n):
    same = replace(bare, doc_topic=np.full((2, n), 1 / n), topic_word=np.full((n, 2), 0.5))
    layout = maps.topic_map(same)
    assert (layout.label_zooms <= 1).all()


def test_the_network_draws_real_links_and_documents_inside_their_community(fitted):
    network = maps.network(fitted, rankings.communities(fitted))
    assert sorted(network.rows[network.links].tolist()) == sorted(fitted.links.tolist())
    np.testing.assert_array_equal(network.disc_of, network.rows % 4 // 2)
    offsets = network.points - network.discs.points[network.disc_of]
    assert (np.linalg.norm(offsets, axis=1) < network.discs.radii[network.disc_of]).all()


def test_figures_show_the_fit(explore, fitted):
    model = explore(fitted)
    bars = model.plot_topics([2], n_words=2).axes[0]
    assert [label.get_text() for label in bars.get_yticklabels()] == ["common", "bank"]
    assert [bar.get_width() for bar in bars.patches] == fitted.topic_word[2, [16, 8]].tolist()
    heat = model.plot_communities().axes[0].images[0].get_array()
    np.testing.assert_array_equal(heat, fitted.community_topic[:2, [0, 1, 3, 2]])
    np.testing.assert_array_equal(model.plot_elbo().axes[0].lines[0].get_ydata(), fitted.elbo)
    assert len(model.plot_network().axes[0].collections[-1].get_offsets()) == 41


@pytest.mark.parametrize("plot", ["topics", "topic_map", "communities", "network"])
def test_words_are_not_read_as_formulas(explore, fitted, plot):
    broken = replace(fitted, vocabulary=[f"$\\nosuch{i}$" for i in range(17)])
    assert getattr(explore(broken), f"plot_{plot}")()._repr_png_().startswith(b"\x89PNG")


def test_one_topic(explore, bare):
    assert [text.get_text() for text in explore(bare).plot_topic_map().axes[0].texts] == ["0 y\nx"]
