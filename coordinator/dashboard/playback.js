/* Moves through stored history. Nothing here reaches the job. */
import { clamp, hasEnded } from "./measures.js";
import { refresh } from "./state.js";

/** @typedef {import("./state.js").Watch} Watch */

/** Each press of a button takes the next of its speeds. */
const REVERSE = [-1, -4, -16, -64];
const FORWARD = [4, 16, 64];
const SLOW = [0.5, 0.25];

/** @param {Watch} watch */
export const position = (watch) => watch.atMs ?? watch.stored.lastMs;

/** @param {Watch} watch */
export function goLive(watch) {
  watch.atMs = null;
  watch.speed = 1;
  refresh();
}

/**
 * Pauses at that time.
 * @param {Watch} watch @param {number} timeMs
 */
export function seek(watch, timeMs) {
  if (!watch.stored.lastMs) return;
  watch.atMs = clamp(timeMs, watch.stored.firstMs, watch.stored.lastMs);
  watch.speed = 0;
  refresh();
}

/** @param {Watch} watch @param {number[]} speeds */
function play(watch, speeds) {
  if (!watch.stored.lastMs) return;
  const isRerun = speeds[0] > 0 && watch.frame && hasEnded(watch.frame.status) &&
    position(watch) >= watch.stored.lastMs;
  watch.atMs = isRerun ? watch.stored.firstMs : position(watch);
  watch.speed = speeds[(speeds.indexOf(watch.speed) + 1) % speeds.length];
  refresh();
}

/** @param {Watch} watch */
export const isMoving = (watch) =>
  watch.atMs === null ? !(watch.frame && hasEnded(watch.frame.status)) : watch.speed !== 0;

/** @param {Watch} watch */
export const togglePause = (watch) => (isMoving(watch) ? seek(watch, position(watch)) : play(watch, [1]));

/** @param {Watch} watch */
export const reverse = (watch) => play(watch, REVERSE);

/** @param {Watch} watch */
export const fastForward = (watch) => play(watch, FORWARD);

/** @param {Watch} watch */
export const slowDown = (watch) => play(watch, SLOW);

/**
 * Pauses at the start of history, and goes live at its end.
 * @param {Watch} watch @param {number} elapsedMs
 */
export function advance(watch, elapsedMs) {
  if (watch.atMs === null) return;
  const { firstMs, lastMs } = watch.stored;
  watch.atMs = Math.max(firstMs, watch.atMs + watch.speed * elapsedMs);
  if (watch.speed < 0 && watch.atMs === firstMs) watch.speed = 0;
  // History grows by the second, so slow playback may be a little past its end without having caught up.
  if (watch.atMs > lastMs + (watch.speed < 1 ? 2000 : 0)) goLive(watch);
}
