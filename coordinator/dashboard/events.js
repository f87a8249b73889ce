/* Events with their reasons. Each one's time rewinds to just before it. */
import { h } from "./dom.js";
import { clock } from "./format.js";
import { seek } from "./playback.js";

/** @typedef {import("./state.js").Watch} Watch */

/** An event is recorded when its change is complete, and frames are a second apart. */
const LEAD_MS = 1500;

/** @param {JobEvent} event */
export function eventTitle({ kind, operator, from, to }) {
  const change = from !== null && to !== null && from !== to && `${from} → ${to}`;
  return [kind, operator, change].filter(Boolean).join(" ");
}

/**
 * Newest first.
 * @param {Watch} watch @param {Watch["events"]} events
 */
export function eventList(watch, events) {
  return h("ol.events", {}, [...events].reverse().map((event) =>
    h("li", { key: event.serial, "data-kind": event.kind },
      h("button.link", { title: "Rewind to just before this", onclick: () => seek(watch, event.timeMs - LEAD_MS) },
        clock(event.timeMs)),
      h("p", {}, h("b", {}, eventTitle(event)), " ", h("span", {}, event.reason)))));
}
