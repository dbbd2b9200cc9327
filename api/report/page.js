// The lists and panels. The user's text enters the page only as text nodes, through `el`.

const RANKINGS = [
  ["Probability", "The most probable words"],
  ["Relevance", "Probable here and less so elsewhere (λ = 0.6)"],
  ["Distinctive", "Found mostly in this topic (λ = 0.2)"],
];
const RESULTS_PER_PAGE = 30;

const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(share < 0.01 ? 2 : 1)}%`;
const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

let report, documents, index;
let showOnMap = () => {};
const state = { topic: 0, ranking: 0, terms: [] };

function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

function fill(node, ...children) {
  node.replaceChildren(el("div", {}, children));
  node.scrollTop = 0;
}

function unpack(name) {
  const binary = atob(byId(`data-${name}`).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

// Pieces

const colourOf = (k) => `--colour: ${report.map.colours[k]}`;

function topicButton(k, figure) {
  return el("button", { className: "topic", value: k, onclick: () => openTopic(k) },
    el("b", { className: "number", style: colourOf(k) }, `${k}`),
    el("span", {}, report.topics[k].label.join(", ")),
    el("small", {}, figure));
}

function bars(k, rows) {
  const longest = Math.max(...rows.map(([, value]) => value));
  return rows.map(([name, value, title = name]) =>
    el("div", { className: "bar", style: colourOf(k), title },
      el("span", {}, name), el("i", { style: `width: ${(100 * value) / longest}%` }), el("small", {}, percent(value))));
}

function termPattern() {
  // Terms hold only letters and digits, so they are safe in a pattern.
  const patterns = state.terms.map((term) => (UNSPACED.test(term) ? term : `(?<![\\p{L}\\p{N}])${term}`));
  return new RegExp(`(${patterns.join("|")})`, "iu");
}

function highlighted(text) {
  if (!state.terms.length) return text;
  return text.split(termPattern()).map((part, i) => (i % 2 ? el("mark", {}, part) : part));
}

// A few lines of a text: its start, or the place where the search first matches.
function passage(text) {
  const at = text.search(termPattern());
  return at > 80 ? `…${text.slice(at - 40, at + 400)}` : text.slice(0, 500);
}

const emptyFlag = (doc) => documents.empty.has(doc) && el("span", { className: "flag" }, "no counted words");

function documentButton(doc, figure) {
  // A short first paragraph is a title.
  const [, title, rest] = documents.texts[doc].match(/^(?:(.{1,200})(?:\r?\n){2})?([^]*)$/);
  return el("button", { className: "document", onclick: () => openDocument(doc) },
    el("small", {}, el("span", { className: "id" }, documents.ids[doc]), emptyFlag(doc), figure),
    el("p", { dir: "auto" }, title && [el("b", {}, highlighted(title)), " "], highlighted(passage(rest))));
}

function documentList(docs) {
  const next = () => more.replaceWith(...documentList(docs.slice(RESULTS_PER_PAGE)));
  const more = el("button", { className: "more", onclick: next }, "Show more");
  const buttons = docs.slice(0, RESULTS_PER_PAGE).map((doc) => documentButton(doc, `topic ${documents.topics[0][doc]}`));
  return docs.length > RESULTS_PER_PAGE ? [...buttons, more] : buttons;
}

// Views

function listTopics() {
  const order = byId("order").value;
  const numbers = [...report.topics.keys()];
  const value = (k) => report.topics[k][order] ?? -2;
  if (order !== "number") numbers.sort((a, b) => value(b) - value(a));
  const figure = ({ share, coherence }) => (order === "coherence" ? coherence?.toFixed(2) : percent(share));
  fill(byId("topic-list"), numbers.map((k) => topicButton(k, figure(report.topics[k]))));
  markCurrentTopic();
  return numbers;
}

function markCurrentTopic() {
  for (const button of byId("topic-list").querySelectorAll("button")) {
    button.setAttribute("aria-current", Number(button.value) === state.topic);
  }
}

function openTopic(k) {
  byId("dialog").close();
  byId("search").value = "";
  Object.assign(state, { topic: k, terms: [] });
  showTopic();
  markCurrentTopic();
  byId("topic-list").querySelector("[aria-current=true]").scrollIntoView({ block: "nearest" });
  byId("panel").scrollIntoView({ block: "nearest" });
}

function showTopic() {
  const k = state.topic;
  const { share, coherence, words, entities } = report.topics[k];
  const rankings = RANKINGS.map(([name, title], ranking) => el("button", {
    title, ariaPressed: `${ranking === state.ranking}`,
    onclick: () => { state.ranking = ranking; showTopic(); },
  }, name));
  const neighbours = report.map.edges.filter((edge) => edge.includes(k)).map(([a, b]) => a + b - k);
  fill(byId("panel"),
    el("h2", {}, `Topic ${k}`),
    el("p", { className: "soft" }, `${percent(share)} of the corpus`, coherence !== null && ` · coherence ${coherence.toFixed(2)} (NPMI)`),
    el("div", { className: "switch" }, rankings),
    el("div", { id: "words" }, bars(k, words[state.ranking])),
    entities.length && el("div", { id: "entities" }, el("h3", {}, "Entities"),
      bars(k, entities.map(([id, name, value]) => [name, value, `${name} (${id})`]))),
    el("h3", {}, "Top documents"),
    documents.top[k].map(([doc, value]) => documentButton(doc, percent(value))),
    neighbours.length && [el("h3", {}, "Correlated topics"), neighbours.map((other) => topicButton(other))]);
  showOnMap({ selected: k, lit: null });
}

function showSearch() {
  const query = byId("search").value.trim();
  state.terms = fold(query);
  if (!query) return showTopic();
  const docs = findDocuments(index, documents, query);
  const weights = report.topics.map(() => 0);
  documents.topics.forEach((topics, rank) => docs.forEach((doc) => (weights[topics[doc]] += documents.percents[rank][doc])));
  const floor = Math.max(...weights) / 8;
  const leading = [...weights.keys()].filter((k) => weights[k] > floor).sort((a, b) => weights[b] - weights[a]);
  fill(byId("panel"),
    el("h2", {}, `${count(docs.length, "document")} found`),
    el("small", {}, documents.notes.join(" ")),
    leading.length && [el("h3", {}, "Their topics"), leading.slice(0, 5).map((k) => topicButton(k, percent(weights[k] / 100 / docs.length)))],
    docs.length && [el("h3", {}, "Documents"), documentList(docs)]);
  byId("panel").scrollIntoView({ block: "nearest" });
  showOnMap({ selected: -1, lit: new Set(leading) });
}

function showDialog(...children) {
  const dialog = byId("dialog");
  fill(dialog.lastChild, children);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function openDocument(doc) {
  const community = documents.communities?.[doc];
  const topics = documents.topics.map((column, rank) => [column[doc], documents.percents[rank][doc]]);
  showDialog(
    el("h2", {}, documents.ids[doc]), emptyFlag(doc),
    community !== undefined && el("button", {
      className: "more", onclick: () => openCommunity(report.communities.numbers.indexOf(community)),
    }, `Community ${community}`),
    el("h3", {}, "Leading topics"),
    topics.filter(([, value], rank) => value || !rank).map(([k, value]) => topicButton(k, `${value}%`)),
    documents.texts[doc] && [el("h3", {}, "Text"), el("p", { className: "text", dir: "auto" }, highlighted(documents.texts[doc]))]);
}

function openCommunity(disc) {
  const { numbers, sizes, topics, rows, discOf } = report.communities;
  const docs = rows.filter((row, i) => discOf[i] === disc && documents.ofRow.has(row)).map((row) => documents.ofRow.get(row));
  showDialog(
    el("h2", {}, `Community ${numbers[disc]}`),
    el("p", { className: "soft" }, count(sizes[disc], "document")),
    el("h3", {}, "Leading topics"), topics[disc].map(([k, share]) => topicButton(k, percent(share))),
    el("h3", {}, "Most linked documents"), documentList(docs));
}

function showFit() {
  const { model, nDocuments, nLinks, nWords, nEmpty, topics, communities, facts, warnings } = report;
  document.title = `${model} · topyro report`;
  byId("model").textContent = model;
  byId("headline").textContent = [
    count(nDocuments, "document") + (nEmpty ? ` (${nEmpty.toLocaleString("en")} without words)` : ""),
    nLinks && count(nLinks, "link"), count(nWords, "distinct word"), count(topics.length, "topic"),
    communities && count(communities.numbers.length, "community", "communities"),
  ].filter(Boolean).join(" · ");
  byId("facts").append(...Object.entries(facts).filter(([, rows]) => rows.length).map(([title, rows]) =>
    el("div", {}, el("h3", {}, title), rows.map(([name, value]) =>
      el("div", { className: "fact" }, el("span", { className: "soft" }, name), el("span", {}, value))))));
  byId("warnings").hidden = byId("to-warnings").hidden = !warnings.length;
  byId("to-warnings").textContent = count(warnings.length, "warning");
  byId("warnings").querySelector("ul").append(...warnings.map((warning) => el("li", {}, warning)));
  byId("notes").textContent = documents.notes.join(" ");
}

async function showCommunities() {
  const { rows, links, columns } = report.communities;
  byId("communities").hidden = byId("to-communities").hidden = false;
  byId("network-caption").textContent =
    `Drawn: ${rows.length.toLocaleString("en")} of ${count(report.nDocuments, "document")}, the most linked at the centre of ` +
    `each community, and ${count(links.length, "link")}. Bands join the communities that share the most links.`;
  byId("grid-caption").textContent =
    `The share of each topic in each community, for ${columns.length} of ${count(report.topics.length, "topic")}.`;
  const describe = (row) => {
    const doc = documents.ofRow.get(row);
    return doc === undefined ? "" : `${documents.ids[doc]} ${documents.texts[doc].slice(0, 70).split("\n")[0]}`;
  };
  await drawNetwork(byId("network"), report, describe, ({ row, disc }) =>
    (documents.ofRow.has(row) ? openDocument(documents.ofRow.get(row)) : openCommunity(disc)));
  await drawGrid(byId("grid"), report, openTopic);
}

async function start() {
  [report, documents] = await Promise.all([unpack("overview").json(), unpack("documents").json()]);
  let row = 0;
  documents.ofRow = new Map(documents.rows.map((gap, doc) => [(row += gap), doc]));
  documents.empty = new Set(documents.empty);
  showFit();
  openTopic(listTopics()[0]);
  byId("order").onchange = listTopics;
  byId("dialog").onclick = ({ target }) => target === byId("dialog") && target.close();

  document.head.append(el("script", {}, await unpack("plotly").text()));
  showOnMap = await drawTopicMap(byId("map"), report, openTopic);
  showOnMap({ selected: state.topic });

  const bytes = async (name) => new Uint8Array(await unpack(name).arrayBuffer());
  index = readIndex(await unpack("words").text(), await bytes("high"), await bytes("low"));
  Object.assign(byId("search"), { disabled: false, oninput: showSearch });

  if (report.communities) await showCommunities();
  if (report.elbo.x.length) await drawElbo(byId("elbo"), report.elbo);
  else byId("elbo").append(el("p", { className: "soft" }, "This fit has no ELBO: Gibbs sampling does not compute one."));
  document.body.dataset.ready = true;
}

start().catch((error) => {
  byId("headline").textContent = `This report could not be shown: ${error.message}`;
  throw error;
});
