/* Sample tuples, rejected rows and the log, newest first. */
import { h } from "./dom.js";
import { clock } from "./format.js";
import { hasEnded } from "./measures.js";
import { route } from "./route.js";
import { redraw, state } from "./state.js";
import { choices, hint } from "./widgets.js";

/** @typedef {import("./state.js").Watch} Watch */

/** @type {Record<string, string[]>} */
const FILTERS = {
  All: ["row", "rejected", "punctuation", "watermark", "barrier"],
  Rows: ["row"],
  Punctuations: ["punctuation"],
  Watermarks: ["watermark"],
  Barriers: ["barrier"],
};

/**
 * Each is coloured by its scheme, and names it too.
 * @param {SampleValue} value
 */
function valueView({ name, scheme, text }) {
  return h("span.value", { "data-scheme": scheme ?? "plain" },
    h("span.field", {}, name, scheme && h("b", {}, ` ${scheme}`)), " ",
    text === null ? h("i", {}, "null") : h("code", {}, text));
}

/** @param {Sample & {serial: number}} sample */
function sampleView({ serial, kind, time, task, stream, values, text }) {
  const isNamed = stream && stream !== "default" && stream !== kind;
  return h("li", { key: serial, "data-kind": kind },
    h("small", {}, `${clock(Date.parse(time))} · task ${task}`, isNamed && ` · ${stream}`),
    kind !== "row" && [h("b.kind", {}, kind), " "],
    values?.length ? h("div", {}, values.map(valueView)) : h("code", {}, text));
}

/** @param {Watch} watch @param {string} what */
const motionNote = (watch, what) =>
  `Newest first. ${watch.atMs === null ? `Pause to hold the ${what} still.` : `Playback does not move ${what}.`}`;

/** @param {Watch} watch @param {Watch["samples"]["items"]} samples */
function sampleList(watch, samples) {
  const isSealed = samples.some((sample) => sample.values?.some((value) => value.scheme));
  return samples.length > 0 && [
    hint(motionNote(watch, "samples"), isSealed && " Ciphertext shows as a short hash."),
    h("ol.samples", {}, samples.map(sampleView)),
  ];
}

/** @param {string} name */
function chooseFilter(name) {
  state.sampleFilter = name;
  redraw();
}

/** @param {Watch} watch @param {Status} status */
export function samplesView(watch, status) {
  const { operator, task, tab } = route();
  const feed = watch.samples;
  if (feed.subject !== `${operator}/${tab}` || !feed.isLoaded) return hint("Loading…");
  if (feed.withheld) return h("p.withheld", {}, `Withheld: ${feed.withheld}`);
  const samples = feed.items.filter((sample) => task === null || String(sample.task) === task);
  if (tab === "rejected") return sampleList(watch, samples) || hint("No rejected rows are kept.");
  const isLive = !hasEnded(status) && watch.atMs === null;
  return [
    choices("Kind of tuple", Object.keys(FILTERS), state.sampleFilter, chooseFilter),
    sampleList(watch, samples.filter((sample) => FILTERS[state.sampleFilter].includes(sample.kind))) ||
      hint(isLive ? "Waiting for tuples…" : "Samples are taken only live."),
  ];
}

/** @param {Watch} watch @param {LogLine["stream"]} stream @param {?string} operator Whose lines to keep */
export function logView(watch, stream, operator) {
  if (watch.log.subject !== stream || !watch.log.isLoaded) return hint("Loading…");
  const lines = watch.log.items.filter((line) => !operator || line.text.split(/[^\w-]+/).includes(operator));
  if (lines.length) {
    return [hint(motionNote(watch, "lines")),
      h("ol.log", {}, lines.map((line) => h("li", { key: line.serial }, line.text)))];
  }
  if (stream === "rows") return hint('No rows have been written to "-" lately.');
  return hint(operator ? "No recent message names this operator." : "No recent messages.");
}
