// The table of clusters: its order, and the figure from the context that it shows.

const table = one("#clusters"), tableRows = all("#clusters tbody tr");
const resetTableKeys = useArrowKeys(one("tbody", table));
const clusterOf = (tableRow) => Number(tableRow.dataset.cluster);
const DESCENDING_AT_FIRST = ["size", "atFit", "change", "compared"];
let shownTable; // the part of the view that the table shows

function showTable() {
  // Moving the rows for any other change would lose the focus.
  const wanted = [view.sortKey, view.ascending, view.comparison].join();
  if (wanted === shownTable) return;
  shownTable = wanted;
  showComparison(data.comparisons[view.comparison]);
  const value = (tableRow) => (view.ascending ? 1 : -1) * tableRow.dataset[view.sortKey];
  one("tbody", table).append(...[...tableRows].sort((a, b) => value(a) - value(b)));
  for (const heading of all("th[data-key]", table)) {
    const order = view.ascending ? "ascending" : "descending";
    heading.setAttribute("aria-sort", heading.dataset.key === view.sortKey ? order : "none");
  }
  one("#sort-clusters").value = view.sortKey;
  resetTableKeys();
}

function showComparison(comparison) {
  if (!comparison) return;
  const [label, texts, ranks] = comparison;
  one("#comparison").value = view.comparison;
  for (const element of all(".compared-label")) element.textContent = label;
  for (const tableRow of tableRows) {
    const k = clusterOf(tableRow), cell = one(".compared", tableRow);
    tableRow.dataset.compared = ranks[k];
    cell.dataset.name = label;
    cell.textContent = texts[k];
  }
}

function sortBy(sortKey, ascending = !DESCENDING_AT_FIRST.includes(sortKey), changes = {}) {
  changeView({ sortKey, ascending, ...changes });
  table.parentElement.scrollTop = 0;
  if (table.getBoundingClientRect().top < one("nav").offsetHeight) table.scrollIntoView();
}

for (const heading of all("th[data-key]", table)) {
  const { key } = heading.dataset;
  one("button", heading).onclick = () => sortBy(key, key === view.sortKey ? !view.ascending : undefined);
}
one("#sort-clusters").onchange = ({ target }) => sortBy(target.value);
one("#comparison")?.addEventListener("change", ({ target }) =>
  sortBy("compared", false, { comparison: Number(target.value) }),
);
