/* Fetches what is on show, one round at a time, and nothing while the page is hidden. */
import { ApiError, get } from "./api.js";
import { loadNewestPoints, loadWindow } from "./history.js";
import { hasEnded, own } from "./measures.js";
import { advance } from "./playback.js";
import { linkTo, route } from "./route.js";
import { Feed, redraw, refresh, signals, state, Watch } from "./state.js";
import { forgetToken, storedToken } from "./token.js";

const LIVE_MS = 1000;
const PLAYING_MS = 250;
const SELDOM_MS = 5000;
const SAMPLES_OF_A_KIND = 50;
const MAX_LOG_LINES = 500;

/**
 * When each thing was last asked for.
 * @type {Map<string, number>}
 */
const askedAt = new Map();

/** @param {string} what @param {number} intervalMs */
function isDue(what, intervalMs) {
  const now = performance.now();
  if (now - (askedAt.get(what) ?? -Infinity) < intervalMs - PLAYING_MS / 2) return false;
  askedAt.set(what, now);
  return true;
}

/** After a command, which may have changed anything. */
export function refreshEverything() {
  askedAt.clear();
  refresh();
}

/**
 * With no token, this signs out.
 * @param {?string} problem
 */
export function startSession(problem = null) {
  Object.assign(state, { session: null, topologies: null, watch: null, problem, notice: null });
  refreshEverything();
}

/**
 * The one in the address, or else the newest, preferring one that runs.
 * @param {Listing[]} topologies
 */
function chooseTopology(topologies) {
  const wanted = route().topology;
  if (wanted !== null) return topologies.find((listing) => listing.name === wanted);
  const newestFirst = [...topologies].sort((a, b) => Date.parse(b.submitted) - Date.parse(a.submitted));
  const chosen = newestFirst.find((listing) => listing.state === "running") ?? newestFirst[0];
  if (chosen) history.replaceState(null, "", linkTo({ topology: chosen.name }));
  return chosen;
}

async function loadTopologies() {
  const isOnShow = state.watch?.name === route().topology;
  if (isDue("topologies", isOnShow ? SELDOM_MS : 0)) state.topologies = await get(["topologies"]);
  const listing = chooseTopology(state.topologies ?? []);
  if (listing?.name === state.watch?.name && listing?.submitted === state.watch?.submitted) return;
  state.watch = listing ? new Watch(listing) : null;
  askedAt.clear();
}

/**
 * What an event would have changed.
 * @param {?Frame} frame
 */
const outline = (frame) => frame && JSON.stringify([frame.status.state,
  Object.values(frame.status.operators).map((operator) => operator.tasks.map((task) => task.id))]);

/** @param {Watch} watch */
async function loadFrame(watch) {
  const at = watch.atMs === null ? null : Math.max(Math.round(watch.atMs), watch.stored.firstMs);
  const isSettled = at !== null || (watch.frame !== null && hasEnded(watch.frame.status));
  if (at === watch.frameAtMs && !isDue("frame", isSettled ? SELDOM_MS : LIVE_MS)) return;
  /** @type {Frame} */
  const frame = await get(["topologies", watch.name, "frame"], { at });
  if (!frame.status.edges) throw new ApiError(0, `The status of ${watch.name} is from a version without a dashboard.`);
  if (at === null && outline(frame) !== outline(watch.frame)) askedAt.delete("events");
  watch.frame = frame;
  watch.frameAtMs = at;
}

/** @param {Watch} watch */
async function loadEvents(watch) {
  if (!isDue("events", SELDOM_MS)) return;
  /** @type {JobEvent[]} */
  const events = await get(["topologies", watch.name, "events"]);
  watch.events = events.map((event, serial) => ({ ...event, serial, timeMs: Date.parse(event.time) }));
}

/**
 * Like samples, the log stands still during playback so that it can be read.
 * @param {Watch} watch @param {LogLine["stream"]} stream
 */
async function loadLog(watch, stream) {
  if (watch.log.subject !== stream) watch.log = new Feed(stream);
  const { log } = watch;
  if (log.isLoaded && (watch.atMs !== null || !isDue("log", LIVE_MS))) return;
  /** @type {{lines: LogLine[], cursor: number, caught_up: boolean}} */
  const answer = await get(["topologies", watch.name, "logs"], { cursor: log.cursor });
  // Rather than fall behind a busy log, it skips to the end.
  const cursor = answer.caught_up ? answer.cursor : null;
  log.add(answer.lines.filter((line) => line.stream === stream), cursor, MAX_LOG_LINES);
}

/**
 * Asking is what makes tasks take samples.
 * @param {Watch} watch @param {string} operator @param {string} tab
 */
async function loadSamples(watch, operator, tab) {
  if (watch.samples.subject !== `${operator}/${tab}`) watch.samples = new Feed(`${operator}/${tab}`);
  const { samples } = watch;
  if (samples.isLoaded && (watch.atMs !== null || !isDue("samples", LIVE_MS))) return;
  const answer = await get(["topologies", watch.name, "operators", operator, "samples"],
    { cursor: samples.cursor, rejected: tab === "rejected" });
  samples.add(answer.samples, answer.cursor, SAMPLES_OF_A_KIND, (sample) => sample.kind);
  samples.withheld = answer.withheld;
}

/** @param {Watch} watch */
async function loadPanel(watch) {
  const { operator, tab } = route();
  const isKnown = operator !== null && own(watch.frame?.status.operators ?? {}, operator);
  if (tab === "log" || tab === "output") await loadLog(watch, tab === "log" ? "messages" : "rows");
  else if ((tab === "samples" || tab === "rejected") && isKnown) await loadSamples(watch, operator, tab);
}

async function loadAll() {
  state.session ??= await get(["session"]);
  await loadTopologies();
  const { watch } = state;
  if (!watch) {
    state.workers = await get(["workers"]);
    return;
  }
  if (isDue("history", LIVE_MS)) await loadNewestPoints(watch);
  await loadFrame(watch);
  await Promise.all([loadWindow(watch), loadEvents(watch), loadPanel(watch)]);
}

async function round() {
  const token = storedToken();
  try {
    await loadAll();
    state.problem = null;
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    state.problem = error instanceof Error ? error.message : String(error);
    askedAt.clear();
    if (error instanceof ApiError && error.status === 401 && token === storedToken()) {
      forgetToken();
      startSession(state.problem);
      return;
    }
  }
  // What has just arrived was meant for somebody else.
  if (token !== storedToken()) startSession();
}

export async function pollForever() {
  let wake = () => {};
  let wakings = 0;
  const onWaking = () => {
    wakings++;
    wake();
  };
  signals.addEventListener("refresh", onWaking);
  document.addEventListener("visibilitychange", onWaking);
  for (;;) {
    const { watch } = state;
    const [startedAt, wakingsBefore, speed] = [performance.now(), wakings, watch?.atMs ? watch.speed : 0];
    const isActive = !document.hidden && storedToken() !== null;
    if (isActive) await round();
    redraw();
    let timer;
    await new Promise((resolve) => {
      wake = () => resolve(null);
      if (wakings !== wakingsBefore) wake();
      const interval = speed && !state.problem ? PLAYING_MS : LIVE_MS;
      if (isActive) timer = setTimeout(wake, Math.max(interval - (performance.now() - startedAt), interval / 2));
    });
    clearTimeout(timer);
    if (isActive && watch && speed === watch.speed) advance(watch, performance.now() - startedAt);
  }
}
