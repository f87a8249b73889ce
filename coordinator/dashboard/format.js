/* Numbers and times as people read them. */

/**
 * Three digits at most.
 * @param {number} value
 */
function rounded(value) {
  return String(Number(value.toPrecision(3)));
}

/** @param {number} value @param {number} base @param {string[]} units */
function scaled(value, base, units) {
  let step = 0;
  for (; Math.abs(value) >= 999.5 && step < units.length - 1; step++) value /= base;
  return rounded(value) + units[step];
}

/** @param {number} value */
export const compact = (value) =>
  scaled(Math.abs(value) < 10 ? Math.round(value * 10) / 10 : Math.round(value), 1000, ["", "k", "M", "G", "T"]);

/** @param {number} value */
export const count = (value) => value.toLocaleString("en-US");

/** @param {number} value */
export const rate = (value) => `${compact(value)}/s`;

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {number} value */
export const bytes = (value) => scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);

/** @param {number} ms */
export function duration(ms) {
  if (ms > 0 && ms < 0.9995) return `${Math.round(ms * 1000)} µs`;
  if (ms < 999.5) return `${rounded(ms)} ms`;
  if (ms < 120e3) return `${Math.round(ms / 100) / 10} s`;
  return ms < 7200e3 ? `${Math.round(ms / 60e3)} min` : `${Math.round(ms / 360e3) / 10} h`;
}

/**
 * In the browser's time zone, with the date unless it is today's.
 * @param {number} ms
 */
export function clock(ms) {
  const time = new Date(ms);
  const isToday = time.toDateString() === new Date().toDateString();
  const day = isToday ? "" : `${time.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} `;
  return day + time.toTimeString().slice(0, 8);
}

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/**
 * Cuts the middle, since names tend to differ at their ends.
 * @param {string} text @param {number} length
 */
export function shorten(text, length) {
  const tail = Math.floor((length - 1) / 2);
  return text.length <= length ? text : `${text.slice(0, length - 1 - tail)}…${text.slice(-tail)}`;
}
