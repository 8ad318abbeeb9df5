// Renaming and merging. The ticked clusters are one group, until it is closed to start another.

const editableRows = tableRows.filter((tableRow) => one("input", tableRow));
const boxOf = (tableRow) => one("[type=checkbox]", tableRow);
const fieldOf = (tableRow) => one("[type=text]", tableRow);
const groupsToMerge = () => [...edits.groups, edits.ticked].filter((group) => group.length > 1);
// Where an unnamed cluster has something shorter than its caption, or nothing.
const firstTexts = new Map(all("[data-name-of]").map((element) => [element, element.textContent]));

function changeEdits(changes) {
  edits = { ...edits, ...changes };
  store();
  showEdits();
}

function showEdits() {
  const grouped = new Set([...edits.groups.flat(), ...edits.ticked]);
  for (const tableRow of editableRows) {
    const k = clusterOf(tableRow), name = edits.names[k] ?? clusters[k].name;
    boxOf(tableRow).checked = grouped.has(k);
    if (fieldOf(tableRow).value !== name) fieldOf(tableRow).value = name;
  }
  showNames();
  const code = python(groupsToMerge());
  one("#edits").hidden = !code && !edits.ticked.length;
  one("#merges").replaceChildren(...groupsToMerge().map(mergeElement));
  one("#code").textContent = code;
  one("#code").hidden = one("#copy").disabled = !code;
  one("#next-group").disabled = edits.ticked.length < 2;
  const advice = isStored ? "" : "Copy this before a reload: here the browser cannot keep it.";
  one("#note").textContent = edits.ticked.length === 1 ? "Tick another cluster to merge with this one." : advice;
}

function showNames() {
  for (const element of all("[data-name-of]")) {
    const k = element.dataset.nameOf;
    const text = typedName(k) || (firstTexts.get(element) ?? nameOf(k));
    if (element.textContent !== text) element.textContent = text;
  }
  for (const option of all("#only option").slice(1)) {
    option.text = `${clusters[option.value].badge} ${nameOf(option.value)}`;
  }
  placeLabels();
}

function mergeElement(group) {
  const keeper = keeperOf(group), quoted = (name) => ["“", isolated(name), "”"];
  const dropped = new Set(group.map(givenName).filter((name) => name && name !== givenName(keeper)));
  const outcome = givenName(keeper) ? [" as ", ...quoted(givenName(keeper))] : [];
  const losses = [...dropped].flatMap((name) => [". The name ", ...quoted(name), " is dropped"]);
  return make("li", {}, "Merge", ...group.flatMap((k) => [" ", badge(k)]), ...outcome, ...losses, ".");
}

function tick(k, isOn) {
  const without = (group) => group.filter((other) => other !== k);
  if (isOn) return changeEdits({ ticked: [...edits.ticked, k].sort((a, b) => a - b) });
  changeEdits({ ticked: without(edits.ticked), groups: edits.groups.map(without).filter((group) => group.length > 1) });
}

for (const tableRow of editableRows) {
  const k = clusterOf(tableRow);
  boxOf(tableRow).onchange = ({ target }) => tick(k, target.checked);
  fieldOf(tableRow).oninput = ({ target }) => changeEdits({ names: { ...edits.names, [k]: target.value } });
}

// These two disable or hide themselves, so they pass the focus on.
const focusTable = () => one("[type=checkbox][tabindex='0']", table)?.focus({ preventScroll: true });
one("#next-group").onclick = () => {
  changeEdits({ groups: [...edits.groups, edits.ticked], ticked: [] });
  focusTable();
};
one("#undo").onclick = () => {
  changeEdits(noEdits());
  focusTable();
};
one("#copy").onclick = () => copy(one("#code").textContent, one("#note"));
