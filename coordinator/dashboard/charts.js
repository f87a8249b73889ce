/* Rates, load, parallelism and latency over time, with the scaling events. */
import { h } from "./dom.js";
import { eventList, eventTitle } from "./events.js";
import { clock, compact, duration, percent, rate, shorten } from "./format.js";
import { chartWindow } from "./history.js";
import { chainHeads, clamp, isScaling, most, own } from "./measures.js";
import { seek } from "./playback.js";
import { route } from "./route.js";
import { redraw, refresh, state } from "./state.js";
import { choices } from "./widgets.js";

/**
 * @typedef {import("./state.js").Watch} Watch
 * @typedef {{name: string, colour: string | number, read: (point: Point) => number | undefined}} Line
 * @typedef {{title: string, lines: Line[], format: (value: number) => string, leastTop: number,
 *            isStepped?: boolean, threshold?: number}} Chart
 * @typedef {{x: (timeMs: number) => number, y: (value: number) => number}} Scales
 */

/** @type {Record<string, number>} */
const RANGES = { "2 min": 120e3, "15 min": 900e3, "1 h": 3600e3, All: Infinity };
const PLOT = { left: 50, right: 8, top: 12, bottom: 96, height: 114 };
const GAP = 20;
const COLOURS = 4;
const EVENTS_SHOWN = 50;

/**
 * The chain that each colour stands for, so that a line keeps its colour while it is shown.
 * @type {string[]}
 */
let coloured = [];

/**
 * The selected operator, or else the chains that have scaled and the busiest.
 * @param {Watch} watch @param {Status} status @returns {string[]} By colour
 */
function chooseOperators(watch, status) {
  const { operator } = route();
  if (operator && own(status.operators, operator)) return [operator];
  const scaled = new Set(watch.events.filter(isScaling).map((event) => own(status.operators, event.operator)?.chain));
  const interest = (/** @type {string} */ name) => Number(scaled.has(name)) + (coloured.includes(name) ? 0.1 : 0) +
    most(watch.chart.points, (point) => own(point.operators, name)?.busy ?? 0);
  const chosen = chainHeads(status).map(([name]) => ({ name, interest: interest(name) }))
    .sort((a, b) => b.interest - a.interest).slice(0, COLOURS).map(({ name }) => name);
  const added = chosen.filter((name) => !coloured.includes(name));
  coloured = Array.from({ length: COLOURS }, (_, at) =>
    (chosen.includes(coloured[at]) ? coloured[at] : added.shift() ?? ""));
  return coloured;
}

/** @param {Watch} watch @param {Status} status @returns {Chart[]} */
function describeCharts(watch, status) {
  const names = chooseOperators(watch, status);
  const selected = own(status.operators, route().operator);
  /** @type {(measure: keyof Measures) => Line[]} */
  const linesOf = (measure) => names.flatMap((name, colour) =>
    (name ? [{ name, colour, read: (point) => own(point.operators, name)?.[measure] }] : []));
  const threshold = Number(selected?.scale?.out.busy);
  /** @type {Line[]} */
  const totals = [
    { name: "input", colour: "input", read: (point) => point.rate_in },
    { name: "output", colour: "output", read: (point) => point.rate_out },
  ];
  return [
    { title: "Rows", lines: selected ? linesOf("rate") : totals, format: rate, leastTop: 2 },
    { title: "Mean load", lines: linesOf("busy"), format: percent, leastTop: 1, threshold },
    { title: "Parallelism", lines: linesOf("parallelism"), format: compact, leastTop: 2, isStepped: true },
    { title: "Latency", lines: linesOf("latency_ms"), format: duration, leastTop: 0.1 },
  ];
}

/**
 * A round number that has a round half.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** @param {Line} line @param {Point[]} points @param {Scales} scales */
function pathOf(line, points, { x, y }, isStepped = false) {
  let isDrawing = false;
  return points.map((point) => {
    const [value, wasDrawing] = [line.read(point), isDrawing];
    isDrawing = value !== undefined;
    if (value === undefined) return "";
    const [left, top] = [x(point.time_ms).toFixed(1), y(value).toFixed(1)];
    return !wasDrawing ? `M${left} ${top}h0` : isStepped ? `H${left}V${top}` : `L${left} ${top}`;
  }).join("");
}

/** @param {JobEvent} event @param {number} x */
function marker(event, x) {
  const head = { "scale-out": "M-5 9L0 0L5 9z", "scale-in": "M-5 1L0 10L5 1z" }[event.kind] ?? "M-4 1h8v8h-8z";
  return h("g.marker", { transform: `translate(${x.toFixed(1)} 0)`, "data-kind": event.kind },
    h("title", {}, `${eventTitle(event)}: ${event.reason}`),
    h("line", { y1: 10, y2: PLOT.bottom }),
    h("path", { d: head }));
}

/** @param {Chart} chart @param {number} top @param {number} right @param {Scales} scales */
function grid(chart, top, right, { y }) {
  const rule = (/** @type {string} */ look, /** @type {number} */ value) =>
    h(`line.${look}`, { x1: PLOT.left, x2: right, y1: y(value), y2: y(value) });
  return [
    [0, top / 2, top].map((value) =>
      [rule("rule", value), h("text.end", { x: PLOT.left - 6, y: y(value) + 3.5 }, value ? chart.format(value) : "0")]),
    chart.threshold ? rule("threshold", chart.threshold) : null,
  ];
}

/**
 * Each line's name, and its value at the time that is pointed at or shown.
 * @param {Chart} chart @param {number} width @param {Point} [point]
 */
function legend(chart, width, point) {
  return h("ul.legend", {}, chart.lines.map((line) => {
    const value = point && line.read(point);
    return h("li", { key: line.name }, h("i", { "data-colour": line.colour }), shorten(line.name, width < 400 ? 9 : 14),
      h("b", {}, value === undefined ? "–" : chart.format(value)));
  }));
}

/**
 * The times at both ends, which give way to the cursor's.
 * @param {number} fromMs @param {number} toMs @param {?number} cursorMs @param {Scales} scales
 */
function timeAxis(fromMs, toMs, cursorMs, { x }) {
  const y = PLOT.height - 3;
  const room = clock(fromMs).length * 6;
  const isClear = (/** @type {number} */ endMs) => cursorMs === null || Math.abs(x(cursorMs) - x(endMs)) > 1.6 * room;
  return [
    isClear(fromMs) && h("text", { x: x(fromMs), y }, clock(fromMs)),
    isClear(toMs) && h("text.end", { x: x(toMs), y }, clock(toMs)),
    cursorMs !== null && h("text.now", { x: Math.min(x(cursorMs), x(toMs) - room / 2), y }, clock(cursorMs)),
  ];
}

/** @param {?number} timeMs */
function hover(timeMs) {
  state.hoverMs = timeMs;
  redraw();
}

/** @param {Watch} watch @param {Chart} chart @param {number} width @param {Watch["events"]} events */
function chartView(watch, chart, width, events) {
  const { fromMs, toMs } = chartWindow(watch);
  const points = watch.chart.points.filter((point) => point.time_ms >= fromMs);
  const [right, spanMs] = [width - PLOT.right, Math.max(toMs - fromMs, 1)];
  const highest = most(chart.lines, (line) => most(points, (point) => line.read(point) ?? 0));
  const top = roundUp(Math.max(chart.leastTop, highest));
  /** @type {Scales} */
  const scales = {
    x: (timeMs) => PLOT.left + clamp((timeMs - fromMs) / spanMs, 0, 1) * (right - PLOT.left),
    y: (value) => PLOT.bottom - (value / top) * (PLOT.bottom - PLOT.top),
  };
  const timeOf = (/** @type {MouseEvent & {currentTarget: Element}} */ event) => fromMs + spanMs *
    clamp((event.clientX - event.currentTarget.getBoundingClientRect().left - PLOT.left) / (right - PLOT.left), 0, 1);
  const cursorMs = state.hoverMs ?? watch.atMs;
  return h("figure.chart", {},
    h("figcaption", {}, h("h3", {}, chart.title),
      legend(chart, width, points.filter((point) => point.time_ms <= (cursorMs ?? toMs)).at(-1))),
    h("svg", { width, height: PLOT.height, role: "img", "aria-label": `${chart.title} over time`,
      onmousemove: (event) => hover(timeOf(event)), onmouseleave: () => hover(null),
      onclick: (event) => seek(watch, timeOf(event)) },
    grid(chart, top, right, scales),
    toMs > 0 && timeAxis(fromMs, toMs, cursorMs, scales),
    events.map((event) => marker(event, scales.x(event.timeMs))),
    [...chart.lines].reverse().map((line) =>
      h("path.line", { d: pathOf(line, points, scales, chart.isStepped), "data-colour": line.colour })),
    cursorMs !== null &&
      h("line.cursor", { x1: scales.x(cursorMs), x2: scales.x(cursorMs), y1: PLOT.top, y2: PLOT.bottom })));
}

function rangeButtons() {
  const names = Object.keys(RANGES);
  return choices("Time range", names, names[Object.values(RANGES).indexOf(state.rangeMs)], (name) => {
    state.rangeMs = RANGES[name];
    refresh();
  });
}

/** @param {Watch} watch @param {Status} status */
export function chartsView(watch, status) {
  const { fromMs, toMs } = chartWindow(watch);
  const chain = own(status.operators, route().operator)?.chain;
  const events = watch.events.filter(isScaling)
    .filter((event) => event.timeMs >= fromMs && (watch.chart.endMs === null || event.timeMs <= toMs))
    .filter((event) => !chain || own(status.operators, event.operator)?.chain === chain);
  const width = Math.floor(state.width > 640 ? (state.width - GAP) / 2 : state.width);
  return h("section.card", { id: "history" },
    h("header", {}, h("h2", {}, chain ? `History of ${route().operator}` : "History"), rangeButtons()),
    h("div.charts", {}, describeCharts(watch, status).map((chart) => chartView(watch, chart, width, events))),
    events.length > 0 && eventList(watch, events.slice(-EVENTS_SHOWN)));
}
