// All that the reader can change. The page is drawn from this, and never from its own controls.

// The view belongs to an entry of the browser's history, so that Back returns to the one before.
const PAGE_KEY = `${data.digest} ${data.comparisons.length}`;
const NO_FILTER = { query: "", cluster: -1, withPartial: false, onlySelected: false };
let view = { ...NO_FILTER, order: "best", sortKey: "size", ascending: false, comparison: 0 };

// The edits and the selection last as long as the browser's storage. They hold no value of a row.
const STORAGE_KEY = `aetlearn report ${data.digest}`;
const noEdits = () => ({ names: {}, groups: [], ticked: [] });
let edits = noEdits();
let selected = new Set(); // positions in X
let isStored = true;

const typedName = (k) => edits.names[k]?.trim() ?? "";
const nameOf = (k) => typedName(k) || clusters[k].name || clusters[k].caption;
const isSelected = (i) => selected.has(data.row[i]);

function changeView(changes, { addToHistory = false } = {}) {
  view = { ...view, ...changes };
  showView();
  history[addToHistory ? "pushState" : "replaceState"]({ view, page: PAGE_KEY }, "");
}

// An entry has no view if a link within the page made it, or if the file has been written anew.
const viewInHistory = () => (history.state?.page === PAGE_KEY ? history.state.view : undefined);

function store() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify({ edits, selected: [...selected] }));
  } catch {
    isStored = false; // as in a notebook's frame
  }
}

function load() {
  try {
    const stored = JSON.parse(localStorage.getItem(STORAGE_KEY));
    edits = stored?.edits ?? noEdits();
    selected = new Set(stored?.selected);
  } catch {
    isStored = false;
  }
}
