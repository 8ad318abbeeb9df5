// Each cluster's label goes beside one of its dots, where it covers no dot and no other label.
// Under a filter, only the hits have labels and are avoided.

const CELL = 3, GAP = 8, DOT_RADIUS = 4; // in pixels
// More of either would place a few more labels, and make dragging slow.
const MAX_LABELS_TRIED = 150, MAX_DOTS_TRIED = 30;
const MAX_FULL_LABELS = 24; // more leave no room for the other clusters' numbers
const labels = new Map(all(".label").map((label) => [Number(label.dataset.members), label]));

// Which cells of a square are taken. A box is [left, top, width, height].
function makeGrid(side) {
  const nCells = Math.ceil(side / CELL), taken = new Uint8Array(nCells * nCells);
  const span = (start, length) =>
    [start, start + length].map((at) => clamp(Math.floor(at / CELL), 0, nCells - 1));
  function lines([left, top, width, height]) {
    const [x1, x2] = span(left, width), [y1, y2] = span(top, height);
    const line = (y) => taken.subarray(y * nCells + x1, y * nCells + x2 + 1);
    return Array.from({ length: y2 - y1 + 1 }, (_, y) => line(y1 + y));
  }
  const isInside = ([left, top, width, height]) =>
    left >= 0 && top >= 0 && left + width <= side && top + height <= side;
  return {
    take: (box) => lines(box).forEach((line) => line.fill(1)),
    isFree: (box) => isInside(box) && !lines(box).some((line) => line.includes(1)),
  };
}

function* boxesBeside(places, [width, height]) {
  const median = (axis) => places.map((place) => place[axis]).sort((a, b) => a - b)[places.length >> 1];
  const middle = [median(0), median(1)];
  const distance = ([x, y]) => Math.hypot(x - middle[0], y - middle[1]);
  // The farthest dots are strays among other clusters.
  const central = places.sort((a, b) => distance(a) - distance(b)).slice(0, Math.ceil(0.9 * places.length));
  const step = Math.ceil(central.length / MAX_DOTS_TRIED);
  for (const [x, y] of central.filter((_, rank) => rank % step === 0)) {
    yield [x - width / 2, y - GAP - height, width, height];
    yield [x - width / 2, y + GAP, width, height];
    yield [x + GAP, y - height / 2, width, height];
    yield [x - GAP - width, y - height / 2, width, height];
  }
}

function placeLabels() {
  const frame = map.getBoundingClientRect(), plane = svg.getBoundingClientRect();
  if (!plane.width) return;
  const grid = makeGrid(frame.height), margin = plane.left - frame.left;
  const buttons = one(".zoom").getBoundingClientRect();
  grid.take([buttons.left - frame.left, buttons.top - frame.top, buttons.width, buttons.height]);

  const places = clusters.map(() => []), scale = (plane.width * camera.zoom) / SIDE;
  for (const i of isFiltered() ? distinctPlaces(listed) : sampled) {
    const [x, y] = data.points[i];
    const place = [margin + (x - camera.left) * scale, margin + (y - camera.top) * scale];
    if (place.some((at) => at < 0 || at > frame.height)) continue;
    grid.take([place[0] - DOT_RADIUS, place[1] - DOT_RADIUS, 2 * DOT_RADIUS, 2 * DOT_RADIUS]);
    places[data.cluster[i]].push(place);
  }

  // All labels are measured before any is moved, which takes one layout and not one for each.
  for (const label of labels.values()) label.classList.remove("placed", "short");
  const sizeOf = (element) => [element.offsetWidth, element.offsetHeight];
  const candidates = [...labels]
    .filter(([k]) => places[k].length)
    .sort(([a], [b]) => places[b].length - places[a].length)
    .slice(0, MAX_LABELS_TRIED)
    .map(([k, label]) => ({ k, label, full: sizeOf(label), short: sizeOf(one(".badge", label)) }));

  let nFull = 0;
  for (const { k, label, full, short } of candidates) {
    const freeBox = (size) => [...boxesBeside(places[k], size)].find(grid.isFree);
    const fullBox = nFull < MAX_FULL_LABELS ? freeBox(full) : undefined;
    const box = fullBox ?? freeBox(short);
    if (!box) continue;
    grid.take(box);
    nFull += Boolean(fullBox);
    label.classList.add("placed", ...(fullBox ? [] : ["short"]));
    // Its centre in percent, which stays right when a printer makes the map larger.
    label.style.setProperty("--x", (100 * (box[0] + box[2] / 2 - margin)) / plane.width);
    label.style.setProperty("--y", (100 * (box[1] + box[3] / 2 - margin)) / plane.width);
  }
}
