// The plotly.js charts. Positions, colours and labels come from maps.py.

const INK = "#1b2430";
const SOFT = "#626e7e";

// plotly.js reads tags and entities in any text that it draws.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const coordinates = (points) => ({ x: points.map((p) => p[0]), y: points.map((p) => p[1]) });

function tint(colour, strength) {
  const channel = (at) => Math.round(255 - strength * (255 - parseInt(colour.slice(at, at + 2), 16)));
  return `rgb(${[1, 3, 5].map(channel)})`;
}

function draw(node, traces, layout) {
  const font = { family: getComputedStyle(node).fontFamily, size: 11, color: SOFT };
  const hoverlabel = { bgcolor: "white", bordercolor: "#ccd3dd", font: { ...font, color: INK }, align: "left" };
  // The buttons are listed so that none can send the chart anywhere.
  const modeBarButtons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]];
  const config = {
    responsive: true, displaylogo: false, showTips: false, doubleClick: "reset", modeBarButtons,
    toImageButtonOptions: { format: "svg", filename: node.id, width: null, height: null },
  };
  return Plotly.newPlot(node, traces, { font, hoverlabel, showlegend: false, ...layout }, config);
}

function lines(points, pairs, line) {
  const path = pairs.flatMap(([from, to]) => [points[from], points[to], [null, null]]);
  return { ...coordinates(path), mode: "lines", hoverinfo: "skip", line };
}

// Draws labelled discs with `layers` of traces above them. Returns a function that changes which
// disc is `selected` and which are `lit`, the most important first.
async function drawDiscs(node, discs, style, { strength, hover, layers = [], onClick }) {
  const edges = [...new Set(discs.edgeWidths)].map((width) =>
    lines(discs.points, discs.edges.filter((_, e) => discs.edgeWidths[e] === width), { width, color: "#d5dbe4" }));
  const circles = {
    ...coordinates(discs.points), mode: "markers", hoverinfo: "text", hovertext: hover,
    customdata: discs.points.map((_, disc) => ({ disc })), marker: { opacity: 1 },
  };
  const labels = {
    x: [], y: [], mode: "text", hoverinfo: "skip", cliponaxis: false,
    textfont: { color: INK, shadow: "0 0 2px white, 0 0 2px white, 0 0 3px white" },
  };
  const traces = [...edges, circles, ...layers, labels];
  const axis = (length, pad) => ({ visible: false, range: [-pad, length + pad] });
  await draw(node, traces, {
    xaxis: axis(style.size[0], 10), yaxis: { ...axis(style.size[1], 8), scaleanchor: "x" },
    margin: { l: 0, r: 0, t: 0, b: 0 }, hovermode: "closest",
  });

  const view = { selected: -1, lit: null };
  function refresh() {
    const [left, right] = node.layout.xaxis.range;
    const zoom = node.clientWidth / (right - left);
    const isLit = (i) => !view.lit || view.lit.has(i);
    const growth = layers.length ? zoom : Math.min(zoom, Math.sqrt(zoom)); // filled discs keep their scale
    const font = style.font * Math.min(1, Math.max(0.8, zoom)); // a small window keeps its labels
    const fits = (i) => discs.labelZooms[i] <= (zoom * style.font) / font;
    const shown = view.lit ? [...view.lit].filter((i, rank) => rank < 3 || fits(i)) : [...discs.labels.keys()].filter(fits);
    Plotly.restyle(node, {
      "marker.size": [discs.radii.map((radius) => 2 * radius * growth)],
      "marker.color": [discs.colours.map((colour, i) => tint(colour, isLit(i) ? strength : 0.08))],
      "marker.line.color": [discs.colours.map((colour, i) => (i === view.selected ? INK : tint(colour, isLit(i) ? 1 : 0.2)))],
      "marker.line.width": [discs.colours.map((_, i) => (i === view.selected ? 2.5 : 0.7))],
    }, edges.length);
    const { x, y } = coordinates(shown.map((i) => discs.labelPoints[i]));
    Plotly.restyle(node, {
      x: [x], y: [y], text: [shown.map((i) => discs.labels[i].map(plain).join("<br>"))],
      "textfont.size": font,
    }, traces.length - 1);
  }
  node.on("plotly_relayout", refresh);
  node.on("plotly_click", ({ points }) => onClick(points[0].customdata));
  refresh();
  return (change) => {
    Object.assign(view, change);
    refresh();
  };
}

function drawTopicMap(node, { map, topics, style }, onTopic) {
  const hover = topics.map((topic, k) =>
    `<b>Topic ${k}</b><br>${topic.words[0].slice(0, 6).map(([word]) => plain(word)).join(", ")}`);
  return drawDiscs(node, map, style, { strength: 0.5, hover, onClick: ({ disc }) => onTopic(disc) });
}

function drawNetwork(node, { communities, style }, describe, onClick) {
  const { discs, numbers, sizes, rows, points, discOf, links } = communities;
  const documents = {
    ...coordinates(points), mode: "markers", hoverinfo: "text",
    hovertext: rows.map((row, i) => `<b>Community ${numbers[discOf[i]]}</b><br>${plain(describe(row))}`),
    customdata: rows.map((row, i) => ({ row, disc: discOf[i] })),
    marker: { size: 3.5, color: discOf.map((disc) => discs.colours[disc]), line: { width: 0 } },
  };
  const layers = [lines(points, links, { width: 0.4, color: "rgba(91,104,120,0.11)" }), documents];
  const hover = numbers.map((number, i) => `<b>Community ${number}</b><br>${count(sizes[i], "document")}`);
  return drawDiscs(node, discs, style, { strength: 0.1, hover, layers, onClick });
}

async function drawGrid(node, { communities, topics, style }, onTopic) {
  const { numbers, sizes, columns, shares } = communities;
  const name = (k) => `${plain(topics[k].label.slice(0, 2).join(" "))} · ${k}`;
  const ticks = (texts) => ({
    tickvals: [...texts.keys()], ticktext: texts, ticks: "", tickfont: { size: 10 },
    automargin: true, showgrid: false, zeroline: false,
  });
  const marks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 1];
  await draw(node, [{
    type: "heatmap", z: shares.map((row) => row.map(Math.sqrt)), zmin: 0, zmax: Math.sqrt(Math.max(...shares.flat())),
    xgap: 1, ygap: 1, hoverinfo: "text",
    text: shares.map((row, q) => row.map((share, c) => `<b>Community ${numbers[q]}</b><br>${name(columns[c])}: ${percent(share)}`)),
    colorscale: style.heat.map((colour, i) => [i / (style.heat.length - 1), colour]),
    colorbar: { thickness: 8, outlinewidth: 0, tickvals: marks.map(Math.sqrt), ticktext: marks.map((mark) => `${100 * mark}%`) },
  }], {
    xaxis: { ...ticks(columns.map(name)), tickangle: -60 },
    yaxis: {
      ...ticks(numbers.map((number, q) => `C${number} (${sizes[q].toLocaleString("en")})`)),
      autorange: "reversed", title: { text: "Community (documents)", standoff: 8 },
    },
    margin: { l: 90, r: 10, t: 10, b: 10 },
  });
  node.on("plotly_click", ({ points }) => onTopic(columns[points[0].x]));
}

function drawElbo(node, elbo) {
  const axis = { gridcolor: "#eef1f5", zeroline: false, automargin: true };
  return draw(node, [{
    ...elbo, mode: "lines+markers", line: { color: "#4c7fc0" }, marker: { size: 4 },
    hovertemplate: "Iteration %{x}: %{y:,.1f}<extra></extra>",
  }], { xaxis: { ...axis, title: { text: "Iteration", standoff: 8 } }, yaxis: axis, margin: { l: 70, r: 20, t: 10, b: 50 } });
}
