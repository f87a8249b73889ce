/* Keeps the points that the charts show. Most refreshes fetch only the newest. */
import { get } from "./api.js";
import { state } from "./state.js";

/** @typedef {import("./state.js").Watch} Watch */

const POINTS = 240;
/** After a longer absence than this many points, the window is fetched afresh. */
const TAIL_POINTS = 5;

/**
 * The times at the charts' left and right.
 * @param {Watch} watch
 */
export function chartWindow({ chart, stored }) {
  const toMs = chart.endMs ?? stored.lastMs;
  return { fromMs: Math.max(stored.firstMs, toMs - chart.rangeMs), toMs };
}

/**
 * Playback turns a page when it leaves the window.
 * @param {Watch} watch
 */
function wantedEnd({ atMs, chart, stored }) {
  if (atMs === null || atMs >= stored.lastMs - state.rangeMs) return null;
  const isInside = chart.endMs !== null && atMs <= chart.endMs && atMs >= chart.endMs - state.rangeMs;
  return isInside ? chart.endMs : Math.round(atMs + state.rangeMs / 2);
}

/** @param {Watch} watch @param {Record<string, ?number>} query @returns {Promise<Series>} */
const fetchSeries = (watch, query) => get(["topologies", watch.name, "history"], query);

/**
 * Learns where history now ends, and extends the charts if they follow it.
 * @param {Watch} watch
 */
export async function loadNewestPoints(watch) {
  const series = await fetchSeries(watch, { from: watch.stored.lastMs + 1, points: TAIL_POINTS });
  watch.stored = { firstMs: series.first_ms ?? 0, lastMs: series.last_ms ?? 0 };
  const { chart } = watch;
  if (chart.endMs !== null) return;
  const { fromMs } = chartWindow(watch);
  const newestMs = chart.points.at(-1)?.time_ms ?? 0;
  chart.points = [...chart.points.filter((point) => point.time_ms >= fromMs),
    ...series.points.filter((point) => point.time_ms > newestMs)];
  chart.isStale ||= series.points.length >= TAIL_POINTS || chart.points.length > 1.5 * POINTS;
}

/**
 * Fetches the whole window, if it is not the one that is wanted.
 * @param {Watch} watch
 */
export async function loadWindow(watch) {
  const chart = { rangeMs: state.rangeMs, endMs: wantedEnd(watch), isStale: false, points: [] };
  if (!watch.chart.isStale && chart.rangeMs === watch.chart.rangeMs && chart.endMs === watch.chart.endMs) return;
  const { fromMs, toMs } = chartWindow({ ...watch, chart });
  const { points } = await fetchSeries(watch, { from: fromMs, to: toMs, points: POINTS });
  watch.chart = { ...chart, points };
}
