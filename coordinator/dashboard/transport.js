/* The playback bar. */
import { h } from "./dom.js";
import { clock, duration } from "./format.js";
import { clamp, hasEnded, isScaling } from "./measures.js";
import { fastForward, goLive, isMoving, position, reverse, seek, slowDown, togglePause } from "./playback.js";

/** @typedef {import("./state.js").Watch} Watch */

const ICONS = {
  Reverse: "M8 3v10L1 8zM15 3v10L8 8z",
  Pause: "M3 3h3.5v10H3zM9.5 3H13v10H9.5z",
  Play: "M4 2.5v11L13.5 8z",
  Slow: "M2.5 3H5v10H2.5zM7 3v10l7.5-5z",
  "Fast-forward": "M1 3v10l7-5zM8 3v10l7-5z",
};
const MAX_TICKS = 200;

/** @param {keyof ICONS} name @param {string} key @param {() => void} onclick @param {?boolean} isOn */
function button(name, key, onclick, isOn) {
  return h("button.icon", { onclick, title: `${name} (${key})`, "aria-label": name, "aria-pressed": isOn },
    h("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[name] })));
}

/**
 * It counts whole seconds, so that the arrow keys step from frame to frame.
 * @param {Watch} watch
 */
function scrubber(watch) {
  const { firstMs, lastMs } = watch.stored;
  const seconds = (/** @type {number} */ timeMs) => Math.ceil((timeMs - firstMs) / 1000);
  const ticks = watch.events.filter((event) => isScaling(event) && event.timeMs >= firstMs).slice(-MAX_TICKS);
  return h("div.scrubber", {},
    h("svg", { "aria-hidden": true }, ticks.map((event) => h("rect", { width: 3, height: "100%",
      "data-kind": event.kind, x: `${100 * clamp((event.timeMs - firstMs) / (lastMs - firstMs || 1), 0, 1)}%` }))),
    h("input", { type: "range", min: 0, max: seconds(lastMs), value: seconds(position(watch)), "aria-label": "Time",
      "aria-valuetext": watch.atMs === null ? "live" : clock(watch.atMs),
      oninput: (event) => seek(watch, firstMs + 1000 * event.target.valueAsNumber) }));
}

/** @param {Watch} watch @param {Frame} frame */
function readout({ atMs, speed, stored }, frame) {
  const behindMs = Math.max(0, Math.round((stored.lastMs - frame.time_ms) / 1000) * 1000);
  const motion = speed === 0 ? "paused" : `${speed}×`.replace("-", "−");
  return h("div.readout", {}, h("b", {}, clock(frame.time_ms)),
    h("small", {}, atMs === null ? (hasEnded(frame.status) ? "ended" : "now") :
      [motion, behindMs > 0 && `, ${duration(behindMs)} back`]));
}

/** @param {Watch} watch @param {Frame} frame */
export function transportView(watch, frame) {
  const { speed } = watch;
  const isLive = watch.atMs === null;
  return h("footer.transport", { role: "region", "aria-label": "Playback", "data-live": isLive },
    h("div.buttons", {},
      button("Reverse", "j", () => reverse(watch), speed < 0),
      button(isMoving(watch) ? "Pause" : "Play", "k", () => togglePause(watch), null),
      button("Slow", "s", () => slowDown(watch), speed > 0 && speed < 1),
      button("Fast-forward", "l", () => fastForward(watch), speed > 1)),
    scrubber(watch),
    readout(watch, frame),
    h("button.live", { onclick: () => goLive(watch), title: "Back to now (n)", "aria-pressed": isLive }, "Live"));
}
