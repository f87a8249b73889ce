/* The figures of one operator, and of one of its tasks. */
import { operatorControls } from "./controls.js";
import { h } from "./dom.js";
import { bytes, compact, count, duration, percent, rate } from "./format.js";
import { loadOf, most, sum } from "./measures.js";
import { linkToOperator } from "./route.js";
import { bar, facts, gauge, schemeBadge, section, table } from "./widgets.js";

/**
 * Bars that compare with the longest.
 * @param {[View, number][]} entries @param {(value: number) => string} format
 */
function bars(entries, format) {
  const top = most(entries, ([, value]) => value) || 1;
  return h("dl.bars", {}, entries.map(([label, value]) =>
    h("div", {}, h("dt", {}, label), h("dd", {}, bar(value / top), h("span", {}, format(value))))));
}

/** @param {Task[]} tasks @param {"tuples" | "values"} member @returns {[string, number][]} */
const totals = (tasks, member) =>
  Object.keys(tasks[0]?.[member] ?? {}).map((kind) => [kind, sum(tasks, (task) => task[member][kind])]);

/** @param {Operator} operator @param {Task[]} tasks All of its tasks, or the selected one */
function breakdowns(operator, tasks) {
  const latencies = /** @type {const} */ (["p50_ms", "p90_ms", "p99_ms", "max_ms"]);
  const hotKeys = operator.hot_keys.filter((key) => tasks.some((task) => task.id === key.task));
  const schemes = totals(tasks, "values").filter(([, total]) => total > 0);
  return [
    section(tasks.length > 1 ? "Latency, of the slowest task" : "Latency",
      facts(latencies.map((name) => [name.slice(0, 3), duration(most(tasks, (task) => task.latency[name]))]))),
    hotKeys.length > 0 && section("Hot keys", table(["Key", "Task", "Share of rows"], hotKeys.map((hot, key) =>
      ({ key, cells: [h("code", {}, hot.key), `#${hot.task}`, percent(hot.share)] })))),
    section("Tuples by kind, since each task began",
      facts(totals(tasks, "tuples").map(([kind, total]) => [kind, compact(total)]))),
    schemes.length > 0 && section("Values by scheme",
      bars(schemes.map(([scheme, total]) => [schemeBadge(scheme), total]), compact)),
  ];
}

/** @param {string} name @param {Task[]} tasks */
function taskTable(name, tasks) {
  return table(["Task", "Worker", "Load", "Rows", "State"], tasks.map((task) => ({
    key: task.id,
    cells: [h("a", { href: linkToOperator(name, task.id) }, `task ${task.id}`), task.worker, gauge(task.busy),
      rate(task.rate), bytes(task.state_bytes)],
  })), 2);
}

/** @param {Status} status @param {string} name */
function streamTable(status, name) {
  const edges = status.edges.filter((edge) => edge.to === name || edge.from === name);
  return table(["Stream", "Grouping", "Rows", "Blocked"], edges.map((edge, key) => {
    const [way, other] = edge.to === name ? ["from", edge.from] : ["to", edge.to];
    const stream = edge.stream && edge.stream !== "default" && h("small", {}, ` ${edge.stream}`);
    return { key, cells: [[`${way} `, h("a", { href: linkToOperator(other) }, other), stream],
      edge.chained ? "chained" : edge.grouping, rate(edge.rate), percent(edge.blocked)] };
  }), 2);
}

/** @param {Status} status @param {string} name */
export function operatorDetails(status, name) {
  const operator = status.operators[name];
  const { connection, fields, kind, metrics, tasks, watermark } = operator;
  return [
    connection?.state === "disconnected" &&
      h("p.trouble", {}, `Disconnected since ${connection.since}: ${connection.reason}`),
    facts([
      ["In", kind !== "spout" && rate(operator.rate_in)], ["Out", kind !== "sink" && rate(operator.rate_out)],
      ["Backlog", kind === "spout" && compact(operator.backlog)],
      ["Load", percent(loadOf(operator))], ["State", bytes(sum(tasks, (task) => task.state_bytes))],
      ["Rows in", kind !== "spout" && compact(operator.rows_in)],
      ["Rows out", kind !== "sink" && compact(operator.rows_out)],
      ["Rejected", compact(operator.rejected)], ["Late", compact(operator.late)],
    ]),
    watermark && h("p.hint", {}, `Watermark ${watermark.replace(/(\.\d{3})\d+/, "$1")}`),
    operatorControls(status, name),
    section("Tasks", taskTable(name, tasks)),
    breakdowns(operator, tasks),
    Object.keys(metrics).length > 0 && section("Its own metrics",
      table(["Name", "Value"], Object.entries(metrics).map(([key, value]) => ({ key, cells: [key, count(value)] })))),
    section("Streams", streamTable(status, name)),
    fields.length > 0 && section("Fields", table(["Name", "Type", "Scheme"], fields.map((field, key) =>
      ({ key, cells: [h("code", {}, field.name), field.type, schemeBadge(field.scheme)] })), 3)),
  ];
}

/** @param {Operator} operator @param {Task} task */
export function taskDetails(operator, task) {
  return [
    facts([
      ["Worker", task.worker], ["Rows", rate(task.rate)], ["State", bytes(task.state_bytes)],
      ["Key groups", task.key_groups], ["Load", percent(task.busy)], ["Blocked", percent(task.blocked)],
      ["CPU", percent(task.cpu)], ["Config", task.config],
    ]),
    breakdowns(operator, [task]),
  ];
}
