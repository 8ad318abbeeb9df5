// Search, lists, the map's zoom, sorting and edits. The page is readable without them.
// Users' text only ever enters the page as text nodes.
"use strict";
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const data = JSON.parse(one("#data").textContent);
const clusters = data.clusters;
const count = (n) => n.toLocaleString("en-US");

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const badge = (k) => make("b", { className: `badge c${k}` }, String(clusters[k].badge));
const nameOf = (k) => clusters[k].newName || clusters[k].name || clusters[k].caption;

// Rows

const PAGE = 60, EXCERPT = 320;
const search = one("#search"), only = one("#only"), order = one("#order");
const ORDERS = {
  typical: (i) => -data.typicality[i],
  odd: (i) => data.typicality[i],
  doubtful: (i) => data.confidence[i],
  row: (i) => data.row[i],
};
let folded, found = [], highlight = null;

// Remove case and accents, for the search.
const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

function marked(text) {
  const pieces = highlight ? text.split(highlight) : [text];
  return pieces.map((piece, i) => (i % 2 ? make("mark", {}, piece) : piece));
}

function quote(text) {
  if (text.length <= EXCERPT) return make("p", { dir: "auto" }, ...marked(text));
  const start = Math.max(0, (highlight ? text.search(highlight) : 0) - EXCERPT / 4);
  const part = `${start ? "…" : ""}${text.slice(start, start + EXCERPT)}… `;
  const more = make("button", { className: "plain" }, "more");
  const paragraph = make("p", { dir: "auto", tabIndex: -1 }, ...marked(part), more);
  more.onclick = () => {
    paragraph.replaceChildren(...marked(text));
    paragraph.focus();
  };
  return paragraph;
}

function item(i) {
  const [id, body, ...values] = data.records[i], k = data.cluster[i];
  const cells = values.map((value, column) =>
    make("div", {}, make("dt", {}, make("bdi", {}, data.columns[column])),
      make("dd", {}, make("bdi", {}, ...marked(value)))));
  const doubt = data.confidence[i] < 900 && data.runnerUp[i] >= 0;
  return make("li", { className: `c${k}` },
    data.kind === "images" ? make("img", { src: body, alt: id }) : quote(body),
    make("dl", { className: data.kind === "rows" ? "" : "context" }, ...cells),
    make("small", {}, make("bdi", {}, ...marked(id)),
      make("span", {}, badge(k), ` ${Math.round(data.confidence[i] / 10)}%`,
        ...(doubt ? [", else ", badge(data.runnerUp[i])] : []))));
}

function showMore() {
  const shown = one("#list").children.length;
  one("#list").append(...found.slice(shown, shown + PAGE).map(item));
  one("#more").hidden = shown + PAGE >= found.length;
}

function listRows() {
  // Every word must occur, and words in quotes must occur together.
  const terms = [...search.value.matchAll(/"([^"]+)"?|[^\s"]+/g)].map((m) => m[1] ?? m[0]);
  const escaped = terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  highlight = terms.length ? new RegExp(`(${escaped.join("|")})`, "i") : null;
  let matches = [...data.records.keys()];
  if (terms.length) {
    const isText = (_, field) => field !== 1 || data.kind !== "images";
    folded ??= data.records.map((record) => fold(record.filter(isText).join("\n")));
    const wanted = terms.map(fold);
    matches = matches.filter((i) => wanted.every((term) => folded[i].includes(term)));
  }
  const chosen = Number(only.value), key = ORDERS[order.value];
  found = chosen < 0 ? matches : matches.filter((i) => data.cluster[i] === chosen);
  found.sort((a, b) => key(a) - key(b));

  const hits = clusters.map(() => 0);
  if (terms.length) for (const i of matches) hits[data.cluster[i]]++;
  const best = [...hits.keys()].filter((k) => hits[k]).sort((a, b) => hits[b] - hits[a]);
  one("#hits").replaceChildren(...best.slice(0, 12).map((k) =>
    make("button", { title: nameOf(k), onclick: () => listMembers(k) }, badge(k), ` ${count(hits[k])}`)));
  const total = chosen < 0 ? clusters.reduce((sum, c) => sum + c.size, 0) : clusters[chosen].size;
  const listed = data.cluster.filter((k) => chosen < 0 || k === chosen).length;
  const sample = listed < total ? `, a sample of ${count(total)}` : "";
  one("#count").textContent = `${count(found.length)} of ${count(listed)} ${data.kind}${sample}`;
  one("#list").replaceChildren();
  one("#list").scrollTop = 0;
  showMore();
  markOnMap(terms.length || chosen >= 0 ? new Set(found) : null);
}

function listMembers(k) {
  only.value = k;
  listRows();
  one("#rows").focus({ preventScroll: true });
  one("#rows").scrollIntoView();
}

const optionText = (k) => `${clusters[k].badge} ${nameOf(k)}`;
clusters.forEach((c, k) => c.size && only.append(new Option(optionText(k), k)));
only.onchange = order.onchange = listRows;
one("#more").onclick = () => {
  const first = one("#list").children.length;
  showMore();
  one("#list").children[first].scrollIntoView({ block: "nearest" });
};
search.oninput = () => {
  listRows();
  one("#rows").scrollIntoView();
};
search.onkeydown = (event) => {
  if (event.key === "Enter") one("#rows").focus();
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  search.focus();
});
for (const button of all("[data-members]")) {
  button.onclick = () => {
    search.value = "";
    listMembers(button.dataset.members);
  };
}

// The map. Its coordinates run from 0 to 1000.

const map = one(".map"), svg = one(".map svg"), tip = one("#tip"), { points } = data.map;
const MOST_ZOOM = 16, REACH_IN_PIXELS = 24;
const view = { left: 0, top: 0, zoom: 1 }, pointers = new Map();
const dot = (p) => `M${points[p][0]} ${points[p][1]}h.1`;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const unitsPerPixel = () => 1000 / view.zoom / svg.getBoundingClientRect().width;
const centre = () => [view.left + 500 / view.zoom, view.top + 500 / view.zoom];

function placeOf({ clientX, clientY }) {
  const box = svg.getBoundingClientRect(), scale = unitsPerPixel();
  return [view.left + (clientX - box.left) * scale, view.top + (clientY - box.top) * scale];
}

function move(dx, dy) {
  const side = 1000 / view.zoom;
  view.left = clamp(view.left + dx, 0, 1000 - side);
  view.top = clamp(view.top + dy, 0, 1000 - side);
  svg.setAttribute("viewBox", `${view.left} ${view.top} ${side} ${side}`);
  map.classList.toggle("zoomed", view.zoom > 1);
  const style = { zoom: view.zoom, shrink: view.zoom ** -0.7, left: view.left / 10, top: view.top / 10 };
  for (const name in style) map.style.setProperty(`--${name}`, style[name]);
}

function zoom(factor, [x, y] = centre()) {
  const before = view.zoom;
  view.zoom = clamp(before * factor, 1, MOST_ZOOM);
  const kept = 1 - before / view.zoom;
  move((x - view.left) * kept, (y - view.top) * kept);
}

function describe([x, y], reach) {
  const distances = points.map(([px, py]) => Math.hypot(px - x, py - y));
  const p = distances.indexOf(Math.min(...distances));
  tip.hidden = !(distances[p] < reach);
  one("#hovered").setAttribute("d", tip.hidden ? "" : dot(p));
  if (tip.hidden) return;
  const k = data.map.cluster[p], record = data.map.record[p];
  const heading = make("li", {}, badge(k), " ", make("b", {}, make("bdi", {}, nameOf(k))));
  tip.replaceChildren(heading, ...(record < 0 ? [] : [item(record)]));
  tip.classList.toggle("above", points[p][1] > centre()[1]);
}

function markOnMap(records) {
  const paths = clusters.map(() => "");
  data.map.record.forEach((i, p) => records?.has(i) && (paths[data.map.cluster[p]] += dot(p)));
  one("#found").replaceChildren(...paths.flatMap((d, k) => {
    const path = document.createElementNS(svg.namespaceURI, "path");
    path.setAttribute("class", `c${k}`);
    path.setAttribute("d", d);
    return d ? [path] : [];
  }));
  map.classList.toggle("filtered", records !== null);
}

const point = (event) => describe(placeOf(event), REACH_IN_PIXELS * unitsPerPixel());
const onControl = (event) => event.target.closest("a, button");
map.tabIndex = 0;
map.onpointerdown = (event) => {
  if (onControl(event)) return;
  map.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
  point(event);
};
map.onpointermove = (event) => {
  const last = pointers.get(event.pointerId);
  if (!last) return point(event);
  const other = [...pointers.values()].find((each) => each !== last);
  pointers.set(event.pointerId, event);
  const [x, y] = placeOf(event), [lastX, lastY] = placeOf(last);
  if (!other) return move(lastX - x, lastY - y);
  const [atX, atY] = placeOf(other);
  zoom(Math.hypot(x - atX, y - atY) / Math.hypot(lastX - atX, lastY - atY) || 1, [atX, atY]);
};
map.onpointerup = map.onpointercancel = (event) => pointers.delete(event.pointerId);
// Lifting a finger also fires pointerleave, but the tapped row should stay visible.
map.onpointerleave = (event) => event.pointerType === "mouse" && describe([0, 0], 0);
map.onblur = () => describe([0, 0], 0);
map.ondblclick = (event) => onControl(event) || zoom(2, placeOf(event));
map.addEventListener("wheel", (event) => {
  // Otherwise the page could not be scrolled past the map. A trackpad's pinch sets ctrlKey.
  if (!event.ctrlKey && !map.contains(document.activeElement)) return;
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.25 : 0.8, placeOf(event));
}, { passive: false });
let cursor = centre();
map.onkeydown = (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
  if ((!step && factor === undefined) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (step) cursor = cursor.map((at, axis) => clamp(at + (50 * step[axis]) / view.zoom, 0, 1000));
  else zoom(factor);
  move(cursor[0] - centre()[0], cursor[1] - centre()[1]);
  describe(cursor, Infinity);
};
for (const button of all("[data-zoom]")) button.onclick = () => zoom(Number(button.dataset.zoom));

// Sorting the clusters

const lines = all("tbody tr");

function sortClusters(key, ascending) {
  for (const th of all("th")) th.removeAttribute("aria-sort");
  one(`th[data-key=${key}]`).setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const sign = ascending ? 1 : -1;
  one("tbody").append(...[...lines].sort((a, b) => sign * (a.dataset[key] - b.dataset[key])));
}

for (const th of all("th[data-key]")) {
  const { key } = th.dataset;
  const button = make("button", { className: "plain" }, th.textContent);
  button.onclick = () => {
    const now = th.getAttribute("aria-sort");
    sortClusters(key, now ? now === "descending" : key !== "size");
  };
  th.replaceChildren(button);
}
one("#sort-clusters").onchange = ({ target }) => sortClusters(target.value, target.value !== "size");

// Renaming and merging. A ticked box that is disabled belongs to a finished group.

const box = (line) => line.querySelector("[type=checkbox]");
const field = (line) => line.querySelector("[type=text]");
const ticked = () => lines.filter((line) => box(line).checked && !box(line).disabled);
const positions = (group) => group.map((line) => Number(line.dataset.cluster)).sort((a, b) => a - b);
let groups = [];

// A JSON string is also a valid Python string literal.
function python(merges) {
  const literal = (k) => clusters[k].literal;
  const named = [...clusters.keys()].filter((k) => clusters[k].newName);
  if (!named.length && !merges.length) return "";
  const names = `{${named.map((k) => `${literal(k)}: ${JSON.stringify(clusters[k].newName)}`).join(", ")}}`;
  if (data.editTarget === "labels") {
    // A group takes the label of its first named cluster, or else of its first.
    const joins = merges.flatMap((group) => {
      const kept = group.find((k) => named.includes(k)) ?? group[0];
      return group.filter((k) => k !== kept).map((k) => `${literal(k)}: ${literal(kept)}`);
    });
    const calls = (joins.length ? `.replace({${joins.join(", ")}})` : "") + (named.length ? `.replace(${names})` : "");
    return `labels = report.rows["cluster"]${calls}`;
  }
  // Renaming comes first, since merging renumbers.
  const lists = merges.map((group) => `[${group.map(literal).join(", ")}]`).join(", ");
  const calls = (named.length ? `.rename(${names})` : "") + (merges.length ? `.merge([${lists}])` : "");
  if (data.editTarget === "model") return `model = model${calls}`;
  return `step, clusterer = model.steps[-1]\nmodel.steps[-1] = step, clusterer${calls}`;
}

function showEdits() {
  const open = ticked(), code = python([...groups, open].filter((g) => g.length > 1).map(positions));
  one("#edits").hidden = !code && !open.length;
  one("#code").textContent = code;
  one("#code").hidden = one("#copy").disabled = !code;
  one("#next-group").disabled = open.length < 2;
  one("#note").textContent = open.length === 1 ? "Tick another cluster to merge with this one." : "";
}

const shownNames = all("[data-name-of]").map((element) => [element, element.textContent]);

function rename(line) {
  const k = line.dataset.cluster, typed = field(line).value.trim();
  clusters[k].newName = typed === clusters[k].name ? "" : typed;
  for (const [element, first] of shownNames) {
    if (element.dataset.nameOf === k) element.textContent = clusters[k].newName || first;
  }
  one(`#only [value="${k}"]`).text = optionText(k);
  showEdits();
}

for (const line of lines) {
  field(line).oninput = () => rename(line);
  box(line).onchange = showEdits;
}
one("#next-group").onclick = () => {
  groups.push(ticked());
  for (const line of groups.at(-1)) box(line).disabled = true;
  showEdits();
  lines.map(box).find((each) => !each.disabled)?.focus({ preventScroll: true });
};
one("#undo").onclick = () => {
  groups = [];
  for (const line of lines) {
    box(line).checked = box(line).disabled = false;
    field(line).value = field(line).defaultValue;
    if (clusters[line.dataset.cluster].newName) rename(line);
  }
  showEdits();
};
one("#copy").onclick = () => {
  // Unlike navigator.clipboard, this works in a notebook's frame too.
  getSelection().selectAllChildren(one("#code"));
  one("#note").textContent = document.execCommand("copy") ? "Copied." : "Selected: copy it by hand.";
};

document.documentElement.classList.add("with-script");
listRows();
// A browser may fill the fields again after a reload.
addEventListener("pageshow", () => {
  lines.filter((line) => field(line).value !== field(line).defaultValue).forEach(rename);
  showEdits();
});
