// Finding the rows that match a query, and the places in a text where it matches.

// How well a term matches a field.
const NONE = 0, INSIDE_A_WORD = 1, START_OF_A_WORD = 2, WHOLE_WORD = 3, WHOLE_VALUE = 4;
const ID_FIELD = 0, TEXT_FIELD = 1, FIRST_CELL = 2;

// Without case, accents and typographic punctuation.
const fold = (text) =>
  text
    .replace(/[‘’ʼ´`]/g, "'")
    .replace(/[“”„«»]/g, '"')
    .replace(/[‐‑–—−]/g, "-")
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase()
    .replaceAll("ς", "σ");

// So that 1,200.50 finds 1200.5. As text, since a float would round a long id.
const normalise = (text) =>
  fold(text)
    .replace(/(?<=\d),(?=\d{3}(?!\d))/g, "")
    .replace(/^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$/, "$1$2");

const escapeForRegExp = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const columnKey = (name) => fold(name).replaceAll("_", " ");

const fieldOfColumn = new Map([
  ...data.textColumns.map((name) => [columnKey(name), TEXT_FIELD]),
  [columnKey(data.idName), ID_FIELD],
  ...data.columns.map((name, column) => [columnKey(name), FIRST_CELL + column]),
]);
const columnNames = [...fieldOfColumn.keys()]
  .filter(Boolean)
  .sort((a, b) => b.length - a.length)
  .map((name) => escapeForRegExp(name).replaceAll(" ", "[ _]"));
// A word or words in quotes, perhaps after a column's name and a colon, an equals sign or a space.
const TERM = new RegExp(
  `(?:"?(${columnNames.join("|")})"?(\\s*[:=]\\s*|\\s+))?(?:"([^"]+)"?|([^\\s"]+))`,
  "g",
);

let normalisedRecords;
const searchable = () =>
  (normalisedRecords ??= data.records.map((record) =>
    record.map((text, field) => (field === TEXT_FIELD && data.kind === "images" ? "" : normalise(text))),
  ));

// Scripts without spaces, which start at Thai, have no borders between words to look for.
const LETTER = "(?![\\u0e00-\\u{10ffff}])[\\p{L}\\p{M}\\p{N}]";

function makeTerm(typed, field) {
  const text = normalise(typed);
  const start = new RegExp(`^${LETTER}`, "u").test(text) ? `(?<!${LETTER}|\\d\\.(?=\\d))` : "";
  const end = new RegExp(`${LETTER}$`, "u").test(text) ? `(?!${LETTER}|(?<=\\d)\\.\\d)` : "";
  const pattern = start + escapeForRegExp(text);
  return { text, field, asStart: new RegExp(pattern, "u"), asWord: new RegExp(pattern + end, "u") };
}

function parse(query) {
  return [...fold(query).matchAll(TERM)].flatMap(([, column, separator, quoted, word]) => {
    if (column === undefined) return [makeTerm(quoted ?? word)];
    const term = makeTerm(quoted ?? word, fieldOfColumn.get(columnKey(column)));
    // With only a space between them, "order problem" names no column unless that has this value.
    const namesColumn = separator.trim() || searchable().some((row) => row[term.field] === term.text);
    return namesColumn ? [term] : [...column.split(" "), quoted ?? word].map((each) => makeTerm(each));
  });
}

function matchOf(term, text) {
  if (!text.includes(term.text)) return NONE;
  if (text === term.text) return WHOLE_VALUE;
  if (term.asWord.test(text)) return WHOLE_WORD;
  return term.asStart.test(text) ? START_OF_A_WORD : INSIDE_A_WORD;
}

const appliesTo = (term, field) => term.field === undefined || term.field === field;

// For each row, how well its best field matches. Among whole values, a rare one such as an id wins.
function scoresOf(term) {
  const nWholeValues = new Map();
  const matches = searchable().map((record) => {
    let best = { match: NONE };
    record.forEach((text, field) => {
      const match = appliesTo(term, field) ? matchOf(term, text) : NONE;
      if (match === WHOLE_VALUE) nWholeValues.set(field, (nWholeValues.get(field) ?? 0) + 1);
      if (match > best.match) best = { match, field };
    });
    return best;
  });
  return matches.map(({ match, field }) => match + (match === WHOLE_VALUE ? 1 / nWholeValues.get(field) : 0));
}

// Every term must occur. In a `whole` row each is a whole word or value, and in a `partial` one not.
function search(query) {
  const terms = parse(query), scores = terms.map(scoresOf);
  const worst = data.records.map((_, i) => Math.min(...scores.map((own) => own[i])));
  const rows = [...data.records.keys()];
  return {
    query,
    terms,
    whole: rows.filter((i) => worst[i] >= WHOLE_WORD),
    partial: rows.filter((i) => worst[i] > NONE && worst[i] < WHOLE_WORD),
    scores: rows.map((i) => scores.reduce((sum, own) => sum + own[i], worst[i] >= WHOLE_WORD ? 1000 : 0)),
  };
}

// The [start, end] of each match in the text as it is written, in order.
function matchingRanges(text, field, terms) {
  const own = terms.filter((term) => term.text && appliesTo(term, field));
  if (!own.length) return [];
  if (own.some((term) => term.text === normalise(text))) return [[0, text.length]];
  // Folding changes lengths, so note where each folded character came from.
  let folded = "", position = 0;
  const origins = [];
  for (const character of text) {
    folded += fold(character);
    while (origins.length < folded.length) origins.push(position);
    position += character.length;
  }
  const patterns = own.map((term) => (term.asWord.test(folded) ? term.asWord.source : escapeForRegExp(term.text)));
  return [...folded.matchAll(new RegExp(patterns.join("|"), "gu"))].map((match) => [
    origins[match.index],
    origins[match.index + match[0].length] ?? text.length,
  ]);
}
