// The report's data, and helpers for elements. The scripts are joined in the order of SCRIPTS in
// _page.py, and share one scope. Users' text only ever enters the page as text nodes.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const count = (n) => n.toLocaleString("en-US");
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

// Throughout, k is a cluster's position in `clusters`, and i a row's position in `data.records`.
const data = JSON.parse(one("#data").textContent);
const clusters = data.clusters;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const isolated = (...children) => make("bdi", {}, ...children);
const badge = (k) => make("b", { className: `badge c${k}` }, String(clusters[k].badge));
const plainButton = (text, onclick) => make("button", { className: "plain", onclick }, text);

// A cluster's name, which follows the edits.
function nameElement(k) {
  const element = isolated(nameOf(k));
  element.dataset.nameOf = k;
  return element;
}

const clusterLink = (k) =>
  make("a", { className: "cluster", href: `#cluster-${k}` }, badge(k), nameElement(k));

// Unlike navigator.clipboard, this works in a notebook's frame too.
function copy(text, status) {
  const focused = document.activeElement;
  const field = make("textarea", { className: "off-screen", value: text, readOnly: true });
  document.body.append(field);
  field.select();
  status.textContent = document.execCommand("copy") ? "Copied." : "The browser refused to copy.";
  field.remove();
  focused.focus({ preventScroll: true });
}

// Let Tab stop in only one child of a long list, and the arrow keys move to the others.
// Returns a function to call when the children have changed.
function useArrowKeys(list) {
  const controls = (item) => all("a:not(.pointer-only), button, input", item);
  const itemOf = (element) => [...list.children].find((item) => item.contains(element));
  let current;

  function makeCurrent(item) {
    for (const control of current ? controls(current) : []) control.tabIndex = -1;
    current = item;
    for (const control of current ? controls(current) : []) control.tabIndex = 0;
  }

  list.addEventListener("focusin", ({ target }) => makeCurrent(itemOf(target) ?? current));
  list.addEventListener("keydown", (event) => {
    const side = { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling" }[event.key];
    const item = itemOf(event.target);
    if (!side || !item?.[side] || event.isComposing) return;
    event.preventDefault();
    const others = controls(item[side]);
    (others[controls(item).indexOf(event.target)] ?? others[0])?.focus();
  });
  return () => {
    for (const control of controls(list)) control.tabIndex = -1;
    makeCurrent(list.contains(current ?? null) ? current : list.firstElementChild);
  };
}
