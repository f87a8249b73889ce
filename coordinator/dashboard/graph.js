/* The logical view: operators with their load, and streams with their rates and back-pressure. */
import { focus, h } from "./dom.js";
import { compact, percent, plural, rate, shorten } from "./format.js";
import { layOut, NODE } from "./layout.js";
import { clamp, loadLevel, loadOf, most, NOTABLY_BLOCKED, pressureLevel } from "./measures.js";
import { linkToOperator, route } from "./route.js";
import { redraw, state } from "./state.js";
import { hint } from "./widgets.js";

/** @typedef {import("./layout.js").Layout} Layout @typedef {import("./layout.js").Spot} Spot */

/** Text is hard to read below this, so a wider graph scrolls instead. */
const LEAST_SCALE = 0.75;
/** Laying out more could hold up the page for minutes. */
const MAX_OPERATORS = 256;

/** @type {Record<string, Spot>} */
const ARROWS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/**
 * The same graph always gets the same drawing.
 * @type {{shape: string, layouts: Layout[]}}
 */
let cache = { shape: "", layouts: [] };

/**
 * The graph is one stop for Tab, at the operator that last had the focus.
 * @type {?string}
 */
let tabStop = null;

/**
 * Left to right if that fits the column nearly as well as top to bottom.
 * @param {Status} status
 */
function layoutFor(status) {
  const names = Object.keys(status.operators);
  const shape = JSON.stringify([names, status.edges.map((edge) => [edge.from, edge.to])]);
  if (shape !== cache.shape) cache = { shape, layouts: [true, false].map((way) => layOut(names, status.edges, way)) };
  const [sideways, downwards] = cache.layouts;
  const fit = (/** @type {Layout} */ layout) => Math.min(1, state.width / layout.width);
  return fit(sideways) >= 0.85 * fit(downwards) ? sideways : downwards;
}

/**
 * Moves the focus to the nearest operator in an arrow key's direction.
 * @param {KeyboardEvent} event @param {Layout} layout @param {Spot} from
 */
function moveFocus(event, layout, from) {
  const way = ARROWS[event.key];
  if (!way || event.altKey || event.metaKey) return;
  event.preventDefault();
  const distances = [...layout.nodes.values()].map(({ x, y }) => {
    const ahead = (x - from.x) * way.x + (y - from.y) * way.y;
    const aside = Math.abs((x - from.x) * way.y + (y - from.y) * way.x);
    return ahead > 1 ? ahead + 3 * aside : Infinity;
  });
  const nearest = Math.min(...distances);
  if (nearest < Infinity) focus(document.querySelectorAll(".node")[distances.indexOf(nearest)]);
}

/**
 * What is most wrong with it, if anything is.
 * @param {Operator} operator
 */
function warningOf(operator) {
  if (operator.connection?.state === "disconnected") return "disconnected";
  if (operator.rejected) return `${compact(operator.rejected)} rejected`;
  if (operator.late) return `${compact(operator.late)} late`;
  return operator.backlog > Math.max(operator.rate_out, 100) ? `${compact(operator.backlog)} waiting` : null;
}

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
ruler.font = `600 12.5px ${getComputedStyle(document.body).fontFamily}`;

/** @param {string} text */
const textWidth = (text) => ruler.measureText(text).width;

/** @param {string} name @param {number} room */
function fitted(name, room) {
  let length = Math.min(name.length, 24);
  while (length > 3 && textWidth(shorten(name, length)) > room) length--;
  return shorten(name, length);
}

/** @param {string} warning */
function badge(warning) {
  const width = 10 + warning.length * 5.8;
  const level = warning.endsWith("waiting") ? "raised" : "high"; // as it is throughout the reading of a file
  return h("g.warning", { transform: `translate(${NODE.width - 6 - width} -9)`, "data-level": level },
    h("rect", { width, height: 14, rx: 7 }),
    h("text", { x: width / 2, y: 10.5 }, warning));
}

/** @param {string} name @param {Operator} operator @param {Layout} layout @param {Spot} spot @param {boolean} isStop */
function node(name, operator, layout, spot, isStop) {
  const { width, height } = NODE;
  const load = loadOf(operator);
  const warning = warningOf(operator);
  const tasks = operator.parallelism > 1 ? `×${operator.parallelism}` : "";
  return h("a.node", {
    key: name,
    href: linkToOperator(name),
    tabindex: isStop ? 0 : -1,
    "aria-current": name === route().operator,
    "data-kind": operator.kind,
    "data-level": loadLevel(load),
    onfocus: () => {
      tabStop = name;
      redraw();
    },
    onkeydown: (event) => moveFocus(event, layout, spot),
  },
  h("title", {}, `${name}: ${operator.use}, ${plural(operator.parallelism, "task")}, ${percent(load)} busy`,
    warning && `, ${warning}`),
  h("g", { transform: `translate(${spot.x - width / 2} ${spot.y - height / 2})` },
    h("rect.ring", { x: -4, y: -4, width: width + 8, height: height + 8, rx: 10 }),
    h("rect.box", { width, height, rx: 7 }),
    h("text.name", { x: 9, y: 19 }, fitted(name, width - 18 - (tasks ? textWidth(tasks) + 4 : 0))),
    h("text.tasks", { x: width - 9, y: 19 }, tasks),
    h("text.use", { x: 9, y: 35 }, shorten(operator.use.replace(/.*:/, ""), 13)),
    h("text.load", { x: width - 9, y: 35 }, percent(load)),
    h("rect.track", { x: 9, y: 42, width: width - 18, height: 5, rx: 2.5 }),
    h("rect.fill", { x: 9, y: 42, width: (width - 18) * clamp(load, 0, 1), height: 5, rx: 2.5 }),
    warning && badge(warning)));
}

/** @param {Edge} edge */
const streamName = (edge) => (edge.stream && edge.stream !== "default" ? edge.stream : null);

/** @param {Edge} edge @param {string} path @param {number} topRate */
function line(edge, path, topRate) {
  const { operator } = route();
  const pressure = pressureLevel(edge.blocked);
  const level = pressure === "low" && (operator === edge.from || operator === edge.to) ? "selected" : pressure;
  return h("path.edge", {
    d: path,
    "stroke-width": (1.2 + 1.8 * Math.sqrt(edge.rate / (topRate || 1))).toFixed(1),
    "marker-end": edge.chained ? null : `url(#arrow-${level})`,
    "data-level": level,
    "data-chained": edge.chained,
  });
}

/** @param {Edge} edge @param {Spot} spot @param {boolean} isSideways */
function label(edge, { x, y }, isSideways) {
  const [above, below] = isSideways ? [-7, 14] : [-2, 9]; // a level edge runs between the two lines
  const stream = streamName(edge);
  const note = edge.blocked >= NOTABLY_BLOCKED ? `${percent(edge.blocked)} blocked` : stream && shorten(stream, 10);
  return h("g.edge-label", { transform: `translate(${x} ${y})`, "data-level": pressureLevel(edge.blocked) },
    h("title", {}, edge.from, stream && `.${stream}`, ` → ${edge.to}: `, edge.chained ? "chained" : edge.grouping),
    h("text", { y: note ? above : 3.5 }, rate(edge.rate)),
    note && h("text.note", { y: below }, note));
}

/** @param {string} level */
function arrowhead(level) {
  return h("marker", { id: `arrow-${level}`, "data-level": level, viewBox: "0 0 8 8", refX: 7, refY: 4,
    markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" },
  h("path", { d: "M0 0L8 4L0 8z" }));
}

function legend() {
  const entry = (/** @type {Record<string, Attribute>} */ look, /** @type {string} */ text) =>
    h("li", {}, h("svg", { width: 22, height: 8, "aria-hidden": true },
      h("path.edge", { d: "M1 4H21", "stroke-width": 2, "data-level": "low", ...look })), text);
  return h("ul.legend", {},
    entry({}, "rows a second"),
    entry({ "data-chained": true }, "chained: the same tasks"),
    entry({ "data-level": "high" }, "back-pressure"),
    h("li", {}, "Bars show the busiest task"));
}

/** @param {Status} status */
export function graphView(status) {
  if (Object.keys(status.operators).length > MAX_OPERATORS) {
    return hint(`A graph of over ${MAX_OPERATORS} operators is not drawn. The overview lists them all.`);
  }
  const layout = layoutFor(status);
  const scale = clamp(state.width / layout.width, LEAST_SCALE, 1);
  const stop = [tabStop, route().operator, ...layout.nodes.keys()].find((name) => name && layout.nodes.has(name));
  const topRate = most(status.edges, (edge) => edge.rate);
  return [
    h("div.graph", {},
      h("svg", { width: Math.floor(layout.width * scale), height: Math.ceil(layout.height * scale),
        viewBox: `0 0 ${layout.width} ${layout.height}`, role: "group",
        "aria-label": "Operators. The arrow keys move among them." },
      h("defs", {}, ["low", "selected", "raised", "high"].map(arrowhead)),
      status.edges.map((edge, at) => line(edge, layout.edges[at].path, topRate)),
      status.edges.map((edge, at) => label(edge, layout.edges[at].label, layout.isSideways)),
      [...layout.nodes].map(([name, spot]) => node(name, status.operators[name], layout, spot, name === stop)))),
    legend(),
  ];
}
