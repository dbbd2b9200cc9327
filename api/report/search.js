// Search over the index that search.py builds.

// Scripts without spaces have no word starts, so their terms may lie anywhere in a run of letters.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/u;

function fold(text) {
  return text.normalize("NFKC").toLowerCase().split(/[^\p{L}\p{N}]+/u).filter(Boolean);
}

function readIndex(words, high, low) {
  const starts = [0];
  for (let at = 0; at < low.length; at++) if (!high[at] && !low[at]) starts.push(at + 1);
  return { words: words.split(" "), starts, high, low };
}

// For each document: 2 if it has the term as a word, 1 if as the start of one, otherwise 0.
function matches({ words, starts, high, low }, term, nDocuments) {
  const found = new Uint8Array(nDocuments);
  const anywhere = UNSPACED.test(term);
  words.forEach((word, w) => {
    if (!(anywhere ? word.includes(term) : word.startsWith(term))) return;
    const score = word === term ? 2 : 1;
    for (let at = starts[w], doc = -1; at < starts[w + 1] - 1; at++) {
      doc += 256 * high[at] + low[at];
      found[doc] = Math.max(found[doc], score);
    }
  });
  return found;
}

// The documents that have every term or whose id holds the query. An exact id comes first, then
// whole words, then matches that can be seen in the opening of the text.
function findDocuments(index, documents, query) {
  const terms = fold(query);
  const byTerm = terms.map((term) => matches(index, term, documents.ids.length));
  const wanted = query.toLowerCase();
  const hits = [];
  documents.ids.forEach((id, doc) => {
    const inText = terms.length > 0 && byTerm.every((found) => found[doc]);
    if (!inText && !id.toLowerCase().includes(wanted)) return;
    const opening = documents.texts[doc].slice(0, 100).toLowerCase();
    let score = id.toLowerCase() === wanted ? 1e6 : 0;
    terms.forEach((term, t) => (score += 2 * byTerm[t][doc] + opening.includes(term)));
    hits.push([doc, score]);
  });
  return hits.sort((a, b) => b[1] - a[1]).map(([doc]) => doc);
}
