// Drawing the page from the state, at the start and whenever the browser brings it back.

function showView() {
  showTable();
  showRows();
}

function showStored() {
  load();
  showEdits();
  showSelection();
}

function followHistory() {
  const earlier = viewInHistory();
  if (!earlier) return history.replaceState({ view, page: PAGE_KEY }, "");
  // The same view is not drawn again, so that the list stays where it was scrolled to.
  if (JSON.stringify(earlier) === JSON.stringify(view)) return;
  const wasInList = explorer.contains(document.activeElement);
  changeView(earlier);
  if (wasInList) lastOpener?.focus({ preventScroll: true });
}

document.documentElement.classList.add("with-script");
load();
changeView(viewInHistory());
showEdits();

addEventListener("popstate", followHistory);
addEventListener("storage", showStored); // the same report in another tab
addEventListener("pageshow", (event) => event.persisted && showStored());
addEventListener("resize", placeLabels);
