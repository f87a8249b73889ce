/* Small parts that several views share. */
import { h } from "./dom.js";
import { percent } from "./format.js";
import { clamp, loadLevel } from "./measures.js";

/** @param {number} share */
export const bar = (share, level = "low") =>
  h("svg.bar", { "data-level": level, "aria-hidden": true },
    h("rect.track", { width: "100%", height: "100%" }),
    h("rect.fill", { width: percent(clamp(share, 0, 1)), height: "100%" }));

/** @param {number} load */
export const gauge = (load) => h("span.gauge", {}, bar(load, loadLevel(load)), h("span", {}, percent(load)));

/**
 * The state of a topology or a worker.
 * @param {string} name
 */
export const stateBadge = (name) => h("span.badge", { "data-state": name }, name);

/** @param {?string} scheme */
export const schemeBadge = (scheme) => h("span.scheme", { "data-scheme": scheme ?? "plain" }, scheme ?? "plain");

/** @param {...View} text */
export const hint = (...text) => h("p.hint", {}, text);

/** @param {string} title @param {...View} content */
export const section = (title, ...content) => h("section", { key: title }, h("h3", {}, title), content);

/**
 * Labelled figures. One without a value is left out.
 * @param {[string, View][]} entries
 */
export const facts = (entries) =>
  h("dl.facts", {}, entries.map(([name, value]) =>
    value !== null && value !== false && h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))));

/**
 * @param {string[]} headings
 * @param {{key: string | number, cells: View[]}[]} rows
 * @param {number} textColumns How many columns come before the numbers, which are aligned to the right
 */
export function table(headings, rows, textColumns = 1) {
  const cell = (/** @type {string} */ tag) => (/** @type {View} */ content, /** @type {number} */ column) =>
    h(column < textColumns ? tag : `${tag}.number`, {}, content);
  return h("table", {},
    h("thead", {}, h("tr", {}, headings.map(cell("th")))),
    h("tbody", {}, rows.map(({ key, cells }) => h("tr", { key }, cells.map(cell("td"))))));
}

/**
 * Buttons of which one is pressed.
 * @param {string} label @param {string[]} names @param {string} chosen @param {(name: string) => void} choose
 */
export const choices = (label, names, chosen, choose) =>
  h("div.choices", { role: "group", "aria-label": label }, names.map((name) =>
    h("button", { "aria-pressed": name === chosen, onclick: () => choose(name) }, name)));

/** @param {string} label @param {{text: string, href: string, isCurrent: boolean}[]} links */
export const tabs = (label, links) =>
  h("nav.tabs", { "aria-label": label }, links.map(({ text, href, isCurrent }) =>
    h("a", { href, "aria-current": isCurrent }, text)));
