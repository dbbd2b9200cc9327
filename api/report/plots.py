"""The report's plots as Matplotlib figures, for notebooks and papers."""

import io
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, PowerNorm, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from topyro.report import maps, rankings
from topyro.report.fitted import Fitted

DPI = 100
POINTS_PER_PIXEL = 72 / DPI
CJK_FONTS = ["Noto Sans CJK JP", "Hiragino Sans", "PingFang SC", "Microsoft YaHei", "Malgun Gothic"]


class Plot(Figure):
    """A figure that shows itself once in a notebook, and leaves pyplot's state alone."""

    def _repr_png_(self) -> bytes:
        full, small = io.BytesIO(), io.BytesIO()
        self.savefig(full, format="png")
        # A palette of 256 colours keeps notebooks small.
        palette = Image.open(full).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        palette.save(small, format="png")
        return small.getvalue()


def topics(fitted: Fitted, chosen: list[int] | None, n_words: int, relevance: float) -> Figure:
    shares = rankings.topic_shares(fitted)
    if chosen is None:
        chosen = sorted(rankings.largest(shares, 12))
    if len(chosen) == 0 or not set(chosen) <= set(range(len(shares))):
        raise ValueError(f"Choose one or more topics from 0 to {len(shares) - 1}, not {chosen}.")
    ranked = rankings.top_words(fitted, n_words, relevance)
    n_columns = min(4, len(chosen))
    n_rows = -(-len(chosen) // n_columns)
    figure = new_figure(2.3 * n_columns, (0.6 + 0.17 * len(ranked[0])) * n_rows)
    for place, topic in enumerate(chosen):
        axes = figure.add_subplot(n_rows, n_columns, place + 1)
        words = ranked[topic]
        colour = maps.PALETTE[place % len(maps.PALETTE)]
        axes.barh(range(len(words)), fitted.topic_word[topic, words], color=colour)
        names = [maps.shorten(fitted.vocabulary[word]) for word in words]
        axes.set_yticks(range(len(words)), names, **_user_text())
        axes.set_title(f"Topic {topic} · {shares[topic]:.1%}", loc="left", fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.invert_yaxis()
        tidy(axes)
    figure.supxlabel("Probability of the word in the topic", fontsize=9)
    return figure


def topic_map(fitted: Fitted) -> Figure:
    return _discs(maps.topic_map(fitted), tint=0.5)[0]


def network(fitted: Fitted) -> Figure:
    layout = maps.network(fitted, rankings.communities(fitted))
    figure, axes = _discs(layout.discs, tint=0.1)
    links = list(layout.points[layout.links])
    axes.add_collection(LineCollection(links, colors="#5b6878", linewidths=0.3, alpha=0.1))
    colours = layout.discs.colours[layout.disc_of]
    x, y = layout.points.T
    axes.scatter(x, y, s=5, c=colours, linewidths=0, zorder=3)
    return figure


def communities(fitted: Fitted) -> Figure:
    found = rankings.communities(fitted)
    rows, columns = rankings.community_grid(found)
    labels = maps.topic_labels(fitted, 2)
    figure = new_figure(3 + 0.16 * len(columns), 2.4 + 0.15 * len(rows))
    axes = figure.add_subplot()
    image = axes.imshow(
        found.topic_shares[np.ix_(rows, columns)],
        cmap=LinearSegmentedColormap.from_list("shares", maps.HEAT_COLOURS),
        norm=PowerNorm(0.5, vmin=0),
        aspect="auto",
        interpolation="nearest",
    )
    names = [f"{' '.join(labels[topic])} · {topic}" for topic in columns]
    slant: dict[str, Any] = {"rotation": 55, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(columns)), names, **slant, **_user_text())
    axes.set_yticks(range(len(rows)), [f"C{row} ({found.sizes[row]:,})" for row in rows])
    axes.set_ylabel("Community (documents)", fontsize=9)
    tidy(axes)
    bar = figure.colorbar(image, format=PercentFormatter(1, decimals=0), aspect=35, pad=0.02)
    bar.set_label("Share of the topic in the community", fontsize=9)
    bar.ax.tick_params(labelsize=8)
    return figure


def elbo(fitted: Fitted) -> Figure:
    if len(fitted.elbo) == 0:
        raise ValueError("This fit has no ELBO: Gibbs sampling does not compute one.")
    figure = new_figure(5.5, 3)
    axes = figure.add_subplot()
    iterations = np.arange(1, len(fitted.elbo) + 1)
    axes.plot(iterations, fitted.elbo, color=maps.PALETTE[0], marker="o", markersize=2.5)
    axes.set_xlabel("Iteration", fontsize=9)
    axes.set_ylabel("ELBO", fontsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter("{x:,.12g}")
    tidy(axes)
    return figure


def _discs(discs: maps.Discs, tint: float) -> tuple[Figure, Axes]:
    """Draw discs at one map unit to the pixel, the scale at which their labels were placed."""
    margin = 20
    width, height = maps.SIZE
    figure = Plot(((width + 2 * margin) / DPI, (height + margin) / DPI), DPI)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), aspect="equal")
    axes.set(xlim=(-margin, width + margin), ylim=(-margin / 2, height + margin / 2))
    axes.set_axis_off()
    edges, widths = list(discs.points[discs.edges]), discs.edge_widths * POINTS_PER_PIXEL
    axes.add_collection(LineCollection(edges, linewidths=widths, colors="#ccd3dd", zorder=0))
    text: dict[str, Any] = _user_text() | {
        "fontsize": maps.FONT_SIZE * POINTS_PER_PIXEL,
        "color": "#1b2430",
    }
    text["path_effects"] = [withStroke(linewidth=2, foreground="white", alpha=0.8)]
    for i, (x, y) in enumerate(discs.points):
        fill = 1 - tint * (1 - np.array(to_rgb(discs.colours[i])))
        axes.add_patch(Circle((x, y), discs.radii[i], fc=fill, ec=discs.colours[i], lw=0.5))
        if discs.label_zooms[i] <= 1:
            x, y = discs.label_points[i]
            axes.text(x, y, "\n".join(discs.labels[i]), ha="center", va="center", zorder=4, **text)
    return figure, axes


def new_figure(width: float, height: float) -> Figure:
    return Plot((width, height), DPI, layout="constrained")


def _user_text() -> dict[str, Any]:
    """Keep `$` from starting a formula, and add fonts for scripts that the default one lacks."""
    installed = font_manager.get_font_names()
    families = rcParams["font.family"] + [name for name in CJK_FONTS if name in installed]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#ccd3dd")
    axes.tick_params(labelsize=8, length=0)
