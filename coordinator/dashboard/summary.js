/* What goes into the topology and what comes out, and whatever is wrong with it. */
import { h } from "./dom.js";
import { compact, duration, percent, plural, rate } from "./format.js";
import { chainHeads, hasEnded, sum } from "./measures.js";

/** @param {string} name @param {View} value @param {View} note */
const tile = (name, value, note, isTrouble = false) =>
  h("div", { "data-trouble": isTrouble }, h("dt", {}, name), h("dd", {}, h("b", {}, value), h("small", {}, note)));

/** @param {Status} status */
const progressText = ({ progress }) =>
  progress && `${percent(progress.rows / (progress.rows + progress.rows_left || 1))} read`;

/** @param {Frame} frame */
export function summaryView({ status, workers }) {
  const operators = Object.values(status.operators);
  const ofKind = (/** @type {string} */ kind) => operators.filter((operator) => operator.kind === kind);
  const inState = (/** @type {string} */ name) => workers.filter((worker) => worker.state === name).length;
  const rejected = sum(operators, (operator) => operator.rejected);
  const late = sum(operators, (operator) => operator.late);
  const age = hasEnded(status) ? null : status.checkpoint_age_ms;
  return h("dl.summary", {},
    tile("Input", rate(status.summary.rate_in), `${compact(sum(ofKind("spout"), (each) => each.rows_out))} rows`),
    tile("Output", rate(status.summary.rate_out), `${compact(sum(ofKind("sink"), (each) => each.rows_in))} rows`),
    tile("Backlog", compact(sum(ofKind("spout"), (each) => each.backlog)), progressText(status) ?? "rows waiting"),
    tile("Rejected", compact(rejected), `${compact(late)} late`, rejected + late > 0),
    tile("Tasks", sum(chainHeads(status), ([, head]) => head.parallelism), plural(operators.length, "operator")),
    tile("Workers", `${inState("active")} of ${workers.length}`, inState("lost") ? `${inState("lost")} lost` : "active",
      inState("lost") > 0),
    tile("Checkpoint", age === null ? "–" : duration(Math.round(age / 100) * 100), "old", "checkpoint_error" in status),
    tile("Restarts", status.restarts, "rollbacks", status.restarts > 0));
}

/** @param {Status} status */
export function troublesView(status) {
  return Object.entries({
    "It failed": status.error,
    "It is waiting": status.waiting_for,
    "It is recovering": status.state === "recovering" && status.restart_cause,
    "The last checkpoint was not stored": status.checkpoint_error,
  }).map(([what, why]) => why && h("p.banner", {}, h("b", {}, `${what}: `), why));
}
