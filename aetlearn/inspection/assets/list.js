// The filter, the list of the rows that pass it, and the selection. The map shows the same rows.

const PAGE_SIZE = 60, N_CLUSTERS_WITH_HITS = 6;
const searchField = one("#search"), list = one("#list"), explorer = one("#rows");
const resetListKeys = useArrowKeys(list);

let result = {}; // of the last search
let matching = []; // the rows that pass the search and the choice of a cluster
let listed = []; // those, or the selected among them, in order
let lastOpener; // the control that led to the list, to which Back returns the focus

const ORDERS = {
  best: (a, b) => result.scores[b] - result.scores[a] || data.typicality[b] - data.typicality[a],
  odd: (a, b) => data.typicality[a] - data.typicality[b],
  doubtful: (a, b) => data.confidence[a] - data.confidence[b],
  row: (a, b) => data.row[a] - data.row[b],
};
const isNarrowed = () => result.terms.length > 0 || view.cluster >= 0;
const isFiltered = () => isNarrowed() || view.onlySelected;

function showRows() {
  if (result.query !== view.query) result = search(view.query);
  const hits = view.withPartial || !result.whole.length ? [...result.whole, ...result.partial] : result.whole;
  matching = hits.filter((i) => view.cluster < 0 || data.cluster[i] === view.cluster);
  listed = matching.filter((i) => !view.onlySelected || isSelected(i)).sort(ORDERS[view.order]);

  if (searchField.value !== view.query) searchField.value = view.query;
  one("#only").value = view.cluster;
  one("#order").value = view.order;
  one("#clear").hidden = !isFiltered();
  explorer.classList.toggle("filtered", isFiltered());
  showCount();
  showHitsByCluster(result.terms.length ? hits : []);
  list.replaceChildren();
  list.scrollTop = 0;
  listMore();
  showSelection();
  markHits();
}

function showCount() {
  const isInScope = (k) => view.cluster < 0 || k === view.cluster;
  const nRows = clusters.reduce((sum, { size }, k) => sum + size * isInScope(k), 0);
  const nOnPage = data.cluster.filter(isInScope).length;
  const sample = nOnPage < nRows ? `, a sample of ${count(nRows)}` : "";
  one("#count").textContent = `${count(listed.length)} of ${count(nOnPage)} ${data.kind}${sample}`;
  const nPartial = result.partial.filter((i) => isInScope(data.cluster[i])).length;
  one("#partial").hidden = !nPartial || !result.whole.length;
  one("#partial").textContent = `${view.withPartial ? "Leave out" : "Add"} ${count(nPartial)} within longer words`;
}

function showHitsByCluster(hits) {
  const counts = clusters.map(() => 0);
  for (const i of hits) counts[data.cluster[i]]++;
  const withHits = [...counts.keys()].filter((k) => counts[k]).sort((a, b) => counts[b] - counts[a]);
  const buttons = withHits.slice(0, N_CLUSTERS_WITH_HITS).map((k, place) => {
    const onclick = () => {
      changeView({ cluster: k === view.cluster ? -1 : k }, { addToHistory: true });
      one("#hits").children[place].focus();
    };
    const button = make("button", { className: "cluster", onclick }, badge(k), nameElement(k));
    button.append(make("b", {}, count(counts[k])));
    button.setAttribute("aria-pressed", k === view.cluster);
    return button;
  });
  const nOthers = withHits.length - buttons.length;
  one("#hits").replaceChildren(...buttons, nOthers ? make("small", {}, `and ${nOthers} more`) : "");
}

function listItem(i) {
  const box = make("input", { type: "checkbox", checked: isSelected(i) });
  box.setAttribute("aria-label", `Select ${data.idName} ${data.records[i][ID_FIELD]}`);
  box.onchange = () => select([i], box.checked);
  const item = make("li", { className: `c${data.cluster[i]}` }, box, rowElement(i, result.terms));
  for (const type of ["pointerenter", "focusin"]) item.addEventListener(type, () => markCurrent(i));
  for (const type of ["pointerleave", "focusout"]) item.addEventListener(type, () => markCurrent(-1));
  return item;
}

function listMore() {
  const nShown = list.children.length;
  list.append(...listed.slice(nShown, nShown + PAGE_SIZE).map(listItem));
  one("#more").hidden = list.children.length === listed.length;
  resetListKeys();
}

// Bring the list and the map into view, as a step that Back undoes.
function openRows(changes) {
  lastOpener = document.activeElement;
  changeView(changes, { addToHistory: true });
  explorer.scrollIntoView();
}

// The selection

const selectedRows = () => [...data.records.keys()].filter(isSelected).sort(ORDERS.row);

function select(rows, isOn) {
  for (const i of rows) selected[isOn ? "add" : "delete"](data.row[i]);
  store();
  showSelection();
}

function showSelection() {
  const rows = selectedRows();
  all("li > input", list).forEach((box, place) => (box.checked = isSelected(listed[place])));
  one("#selection").hidden = !rows.length && !view.onlySelected;
  one("#only-selected").checked = view.onlySelected;
  one("#n-selected").textContent = count(rows.length);
  one("#copied").textContent = "";
  markSelected(rows);
}

// As in the CSV file: a spreadsheet must neither run an id nor drop its digits.
const asSpreadsheetText = (id) => (/^("*\s*[=+\-@＝＋－＠]|0\d+$|\d{16,}$)/.test(id) ? `'${id}` : id);

one("#select-all").onclick = () => select(listed, true);
one("#select-none").onclick = () => {
  select(selectedRows(), false);
  if (view.onlySelected) changeView({ onlySelected: false });
  one("#select-all").focus();
};
one("#only-selected").onchange = ({ target }) => changeView({ ...NO_FILTER, onlySelected: target.checked });
one("#copy-ids").onclick = () =>
  copy(selectedRows().map((i) => asSpreadsheetText(data.records[i][ID_FIELD])).join("\n"), one("#copied"));
one("#copy-positions").onclick = () =>
  copy(`[${selectedRows().map((i) => data.row[i]).join(", ")}]`, one("#copied"));

// The filter's controls

// A search starts from all rows. A cluster can be chosen afterwards.
searchField.oninput = () => {
  const changes = { ...NO_FILTER, query: searchField.value };
  if (!view.query) return openRows(changes);
  changeView(changes);
  explorer.scrollIntoView();
};
searchField.onkeydown = (event) => {
  if (event.key === "Enter") explorer.focus();
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("[type=text], [type=search]")) return;
  event.preventDefault();
  searchField.focus();
});
one("#only").onchange = ({ target }) => changeView({ cluster: Number(target.value) });
one("#order").onchange = ({ target }) => changeView({ order: target.value });
one("#partial").onclick = () => changeView({ withPartial: !view.withPartial });
one("#clear").onclick = () => {
  changeView(NO_FILTER, { addToHistory: true });
  explorer.focus({ preventScroll: true });
};
one("#more").onclick = () => {
  const first = list.children.length;
  listMore();
  one("input", list.children[first]).focus();
};
for (const control of all("[data-members]")) {
  control.onclick = (event) => {
    event.preventDefault();
    openRows({ ...NO_FILTER, cluster: Number(control.dataset.members) });
    explorer.focus({ preventScroll: true });
  };
}
