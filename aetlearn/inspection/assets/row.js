// One row as an element, for the list and for the map's tooltip.

const EXCERPT_LENGTH = 320, N_CELLS_AT_FIRST = 8;
const DOUBTFUL_BELOW = 900; // a confidence in thousandths

function marked(text, field, terms) {
  let done = 0;
  const pieces = matchingRanges(text, field, terms).flatMap(([start, end]) => {
    const before = text.slice(done, start);
    done = end;
    return [before, make("mark", {}, text.slice(start, end))];
  });
  return [...pieces, text.slice(done)];
}

// A long text is cut around its first match.
function textElement(text, terms, isWhole) {
  let shown = text;
  if (!isWhole && text.length > EXCERPT_LENGTH) {
    const firstMatch = matchingRanges(text, TEXT_FIELD, terms)[0]?.[0] ?? 0;
    const start = Math.max(0, firstMatch - EXCERPT_LENGTH / 4), end = start + EXCERPT_LENGTH;
    shown = (start ? "…" : "") + text.slice(start, end) + (end < text.length ? "…" : "");
  }
  return make("p", { dir: "auto" }, ...marked(shown, TEXT_FIELD, terms));
}

// Of a wide row, first the cells that match, are odd, or mark its cluster.
function columnsToShow(i, terms, isWhole) {
  const columns = [...data.columns.keys()].filter((column) => data.columns[column] !== data.idName);
  if (isWhole || columns.length <= N_CELLS_AT_FIRST) return columns;
  const matches = (column) => {
    const field = FIRST_CELL + column, text = normalise(data.records[i][field]);
    return Math.max(NONE, ...terms.map((term) => (appliesTo(term, field) ? matchOf(term, text) : NONE)));
  };
  const marksCluster = (column) => clusters[data.cluster[i]].columns.includes(data.columns[column]);
  const priority = (column) => 4 * matches(column) + 2 * (column in data.odd[i]) + marksCluster(column);
  return columns.sort((a, b) => priority(b) - priority(a)).slice(0, N_CELLS_AT_FIRST);
}

function cellElement(i, column, terms) {
  const field = FIRST_CELL + column, usual = data.odd[i][column];
  const note = usual ? [" ", make("span", { className: "usual" }, "usually ", isolated(usual))] : [];
  return make(
    "div",
    { className: usual ? "odd" : "" },
    make("dt", {}, isolated(data.columns[column])),
    make("dd", {}, isolated(...marked(data.records[i][field], field, terms)), ...note),
  );
}

function factsElement(i, terms) {
  const id = isolated(...marked(data.records[i][ID_FIELD], ID_FIELD, terms));
  const isDoubtful = data.confidence[i] < DOUBTFUL_BELOW && data.runnerUp[i] >= 0;
  return make(
    "small",
    {},
    make("span", { className: "id" }, ...(data.idName === "file" ? [] : [isolated(data.idName), " "]), id),
    make("span", {}, clusterLink(data.cluster[i]), ` · ${Math.round(data.confidence[i] / 10)}%`),
    isDoubtful ? make("span", {}, "else ", clusterLink(data.runnerUp[i])) : "",
  );
}

function rowElement(i, terms, isWhole = false) {
  const [id, text] = data.records[i], isImage = data.kind === "images";
  const columns = columnsToShow(i, terms, isWhole);
  const element = make(
    "div",
    { className: "row" },
    isImage ? make("img", { src: text, alt: id }) : textElement(text, terms, isWhole),
    make("dl", { className: data.kind === "rows" ? "" : "context" }, ...columns.map((c) => cellElement(i, c, terms))),
    factsElement(i, terms),
  );
  const hasMoreCells = columnsToShow(i, terms, true).length > N_CELLS_AT_FIRST;
  if (hasMoreCells || (!isImage && text.length > EXCERPT_LENGTH)) {
    const toggle = () => {
      const other = rowElement(i, terms, !isWhole);
      element.replaceWith(other);
      one("button", other).focus();
    };
    element.lastChild.append(plainButton(isWhole ? "Show less" : "Show all of it", toggle));
  }
  return element;
}
