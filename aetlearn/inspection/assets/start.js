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

document.documentElement.classList.add("with-script");
restoreView();
showStored();

addEventListener("popstate", () => {
  const isBack = history.state !== null && explorer.contains(document.activeElement);
  restoreView();
  if (isBack) lastOpener?.focus({ preventScroll: true });
});
addEventListener("storage", showStored); // the same report in another tab
addEventListener("pageshow", (event) => event.persisted && showStored());
addEventListener("resize", placeLabels);
