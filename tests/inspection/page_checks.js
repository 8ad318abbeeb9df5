// What makes a page hard to read or unsafe. Each entry lists the elements at fault.
() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const visible = (selector) => all(selector).filter((e) => e.checkVisibility({ visibilityProperty: true }));
  const box = (element) => element.getBoundingClientRect();
  const overlap = (a, b) =>
    Math.min(a.right, b.right) > Math.max(a.left, b.left) && Math.min(a.bottom, b.bottom) > Math.max(a.top, b.top);

  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminances = new Map();
  function luminance(colour) {
    if (!luminances.has(colour)) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
      const linear = (level) => (level <= 10 ? level / 3294.6 : ((level / 255 + 0.055) / 1.055) ** 2.4);
      const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
      luminances.set(colour, 0.2126 * red + 0.7152 * green + 0.0722 * blue);
    }
    return luminances.get(colour);
  }
  function background(element) {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? background(element.parentElement) : colour;
  }
  function contrast(element) {
    const both = [getComputedStyle(element).color, background(element)].map(luminance);
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  }
  const words = (element) => [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  function splitsAWord(node) {
    const range = new Range();
    return [...node.data.matchAll(/(?<!\S)[a-z]{2,14}(?!\S)/gi)].some((word) => {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      return new Set([...range.getClientRects()].map((part) => part.top)).size > 1;
    });
  }

  const filtered = document.querySelector("#rows.filtered");
  const dots = all(filtered ? "#found path" : ".dots").flatMap((path) =>
    [...path.getAttribute("d").matchAll(/M(\d+) (\d+)/g)].map(([, x, y]) => {
      const at = new DOMPoint(x, y).matrixTransform(path.getScreenCTM());
      return new DOMRect(at.x - 1, at.y - 1, 2, 2);
    }),
  );
  const covers = visible(".label, .zoom button"), texts = visible("body *").filter((e) => words(e).length);
  const root = document.documentElement;
  const faults = {
    tooWide: root.scrollWidth > root.clientWidth ? [...visible("body *").filter((e) => box(e).right > root.clientWidth && !e.closest("nav, #hits")), root] : [],
    cutOff: visible("td, article p, .panel li").filter((e) => box(e).right > box(e.closest(".panel")).right + 1),
    splitWords: visible("table *").filter((e) => words(e).some(splitsAWord)),
    tinyText: texts.filter((e) => parseFloat(getComputedStyle(e).fontSize) < 11),
    lowContrast: texts.filter((e) => contrast(e) < 4.5),
    overlappingLabels: covers.filter((a) => covers.some((b) => a !== b && overlap(box(a), box(b)))),
    hiddenDots: covers.filter((e) => dots.some(overlap.bind(null, box(e)))),
    brokenImages: all("img").filter((e) => e.complete && !e.naturalWidth),
    foreign: all("#made, link, [src]:not([src^='data:']), a:not([href^='#'])"),
    deadLinks: all("a").filter((e) => !document.getElementById(e.hash.slice(1))),
  };
  return Object.entries(faults).flatMap(([name, found]) => found.slice(0, 3).map((e) => `${name}: ${e.outerHTML.slice(0, 150)}`));
}
