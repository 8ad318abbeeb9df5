// The map: the listed and the selected rows as dots, pointing, selecting and zooming.

const SIDE = 1000, MAX_ZOOM = 16; // the coordinates run from 0 to SIDE
const REACH_IN_PIXELS = 24, MIN_DRAG_IN_PIXELS = 5, KEY_STEP = 50;
const map = one(".map"), svg = one(".map svg"), tip = one("#tip");
const camera = { left: 0, top: 0, zoom: 1 };
const sampled = [...data.records.keys()].slice(0, data.nSampled); // the rows that always have a dot
let current = -1; // the row under the pointer, or with the focus in the list

const unitsPerPixel = () => SIDE / camera.zoom / svg.getBoundingClientRect().width;
const centre = () => [camera.left, camera.top].map((start) => start + SIDE / 2 / camera.zoom);

// Drawing

// Of the rows that share a place, such as thousands of hits do, one is enough to draw.
function distinctPlaces(rows) {
  const cell = rows.length > 5000 ? 4 : 1;
  const key = (i) => data.points[i].map((at) => Math.floor(at / cell)).join();
  return [...new Map(rows.map((i) => [key(i), i])).values()];
}

// Strokes without length, which round caps turn into dots.
const dots = (rows) => rows.map((i) => `M${data.points[i].join(" ")}h.1`).join("");

function markHits() {
  const rows = isFiltered() ? distinctPlaces(listed) : [];
  const byCluster = clusters.map(() => []);
  for (const i of rows) byCluster[data.cluster[i]].push(i);
  const paths = byCluster.flatMap((own, k) => {
    if (!own.length) return [];
    const path = document.createElementNS(svg.namespaceURI, "path");
    path.setAttribute("class", `c${k}`);
    path.setAttribute("d", dots(own));
    return [path];
  });
  one("#outlines").setAttribute("d", dots(rows));
  one("#found").replaceChildren(...paths);
  placeLabels();
}

const markSelected = (rows) => one("#selected").setAttribute("d", dots(distinctPlaces(rows)));

function markCurrent(i) {
  current = i;
  one("#current").setAttribute("d", i < 0 ? "" : dots([i]));
}

// Show the row whose dot is nearest to a place, if it is within reach.
function pointAt([x, y], reach) {
  let nearest = -1;
  for (const i of isNarrowed() ? listed : [...sampled, ...selectedRows()]) {
    const distance = Math.hypot(data.points[i][0] - x, data.points[i][1] - y);
    if (distance < reach) [nearest, reach] = [i, distance];
  }
  markCurrent(nearest);
  tip.hidden = nearest < 0;
  if (tip.hidden) return;
  tip.replaceChildren(rowElement(nearest, result.terms));
  tip.classList.toggle("above", data.points[nearest][1] > centre()[1]);
}

const pointAway = () => pointAt([0, 0], 0);
const toggleCurrent = () => current >= 0 && select([current], !isSelected(current));

// The camera

function move(dx, dy) {
  const side = SIDE / camera.zoom;
  camera.left = clamp(camera.left + dx, 0, SIDE - side);
  camera.top = clamp(camera.top + dy, 0, SIDE - side);
  svg.setAttribute("viewBox", `${camera.left} ${camera.top} ${side} ${side}`);
  map.classList.toggle("zoomed", camera.zoom > 1);
  placeLabels();
}

function zoom(factor, [x, y] = centre()) {
  const before = camera.zoom;
  camera.zoom = clamp(before * factor, 1, MAX_ZOOM);
  const kept = 1 - before / camera.zoom;
  move((x - camera.left) * kept, (y - camera.top) * kept);
}

// Pointers. A drag draws a box to select with, or moves a zoomed map. Two fingers zoom.

const pointers = new Map(); // the last event of each that is down
let press; // the event that started a click or a drag
let isBoxing = false;

function placeOf({ clientX, clientY }) {
  const box = svg.getBoundingClientRect(), scale = unitsPerPixel();
  return [camera.left + (clientX - box.left) * scale, camera.top + (clientY - box.top) * scale];
}

function boxTo(event) {
  const [[x1, y1], [x2, y2]] = [placeOf(press), placeOf(event)];
  return { x: Math.min(x1, x2), y: Math.min(y1, y2), width: Math.abs(x2 - x1), height: Math.abs(y2 - y1) };
}

function drawBox(box) {
  for (const [name, value] of Object.entries(box)) one("#box").setAttribute(name, value);
}

function selectWithin({ x, y, width, height }) {
  const isInside = ([px, py]) => px >= x && px <= x + width && py >= y && py <= y + height;
  const rows = matching.filter((i) => isInside(data.points[i]));
  if (!rows.length) return;
  select(rows, true);
  changeView({ onlySelected: true }, { addToHistory: !view.onlySelected });
}

const isOnControl = (event) => event.target.closest("a, button");
const pointWith = (event) => pointAt(placeOf(event), REACH_IN_PIXELS * unitsPerPixel());

map.onpointerdown = (event) => {
  if (isOnControl(event) || event.button) return;
  map.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
  press = event;
  isBoxing = event.pointerType === "mouse" && (event.shiftKey || camera.zoom === 1);
  pointWith(event);
};
map.onpointermove = (event) => {
  const last = pointers.get(event.pointerId);
  if (!last) return isOnControl(event) ? pointAway() : pointWith(event);
  if (isBoxing) return drawBox(boxTo(event));
  const other = [...pointers.values()].find((each) => each !== last);
  pointers.set(event.pointerId, event);
  const [x, y] = placeOf(event), [lastX, lastY] = placeOf(last);
  if (!other) return move(lastX - x, lastY - y);
  const [atX, atY] = placeOf(other);
  zoom(Math.hypot(x - atX, y - atY) / Math.hypot(lastX - atX, lastY - atY) || 1, [atX, atY]);
};
map.onpointerup = map.onpointercancel = (event) => {
  // A tap only shows a row, since a finger cannot point without it.
  if (!pointers.delete(event.pointerId) || event.pointerType !== "mouse") return;
  drawBox({ width: 0, height: 0 });
  const distance = Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY);
  if (distance < MIN_DRAG_IN_PIXELS) toggleCurrent();
  else if (isBoxing) selectWithin(boxTo(event));
};
// Lifting a finger also fires pointerleave, but the tapped row should stay visible.
map.onpointerleave = (event) => event.pointerType === "mouse" && pointAway();
map.onblur = pointAway;
map.ondblclick = (event) => isOnControl(event) || zoom(2, placeOf(event));
map.addEventListener(
  "wheel",
  (event) => {
    // Otherwise the page could not be scrolled past the map. A trackpad's pinch sets ctrlKey.
    if (!event.ctrlKey && !map.contains(document.activeElement)) return;
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.25 : 0.8, placeOf(event));
  },
  { passive: false },
);
for (const button of all("[data-zoom]")) button.onclick = () => zoom(Number(button.dataset.zoom));

// The keyboard

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_FACTORS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };
let cursor = centre();

map.tabIndex = 0;
map.onkeydown = (event) => {
  if (event.target !== map || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in STEPS) {
    cursor = cursor.map((at, axis) => clamp(at + (KEY_STEP * STEPS[event.key][axis]) / camera.zoom, 0, SIDE));
  } else if (event.key in ZOOM_FACTORS) zoom(ZOOM_FACTORS[event.key]);
  else if (event.key === " ") toggleCurrent();
  else return;
  event.preventDefault();
  move(cursor[0] - centre()[0], cursor[1] - centre()[1]);
  pointAt(cursor, Infinity);
};
