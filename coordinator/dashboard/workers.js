/* The physical view: sites, their workers, and the tasks on each. */
import { drainButton } from "./controls.js";
import { h } from "./dom.js";
import { percent, plural, rate } from "./format.js";
import { chainHeads, chainMembers, hasEnded, NOTABLY_BLOCKED, pressureLevel, sum } from "./measures.js";
import { linkToOperator, route } from "./route.js";
import { gauge, hint, stateBadge } from "./widgets.js";

/** @typedef {{rate: number, blocked: number}} Flow */

/**
 * Each task's part of its operator's rows.
 * @param {Task[]} tasks
 */
function sharesOf(tasks) {
  const total = sum(tasks, (task) => task.rate);
  return tasks.map((task) => ({ task, share: total ? task.rate / total : 1 / tasks.length }));
}

/**
 * What a worker sends to each other one. Only whole streams are measured, so each is divided by its tasks' rates.
 * @param {Status} status @param {string} worker
 */
function flowsFrom(status, worker) {
  /** @type {Map<string, Flow>} */
  const flows = new Map();
  for (const edge of status.edges.filter((each) => !each.chained)) {
    const senders = sharesOf(status.operators[edge.from].tasks).filter(({ task }) => task.worker === worker);
    const receivers = sharesOf(status.operators[edge.to].tasks);
    const staysLocal = edge.grouping === "local" && receivers.some(({ task }) => task.worker === worker);
    if (!senders.length || staysLocal) continue;
    const sent = edge.rate * sum(senders, ({ share }) => share);
    for (const { task, share } of receivers.filter((receiver) => receiver.task.worker !== worker)) {
      const flow = flows.get(task.worker) ?? { rate: 0, blocked: 0 };
      flows.set(task.worker, {
        rate: flow.rate + sent * (edge.grouping === "all" ? 1 : share),
        blocked: Math.max(flow.blocked, edge.blocked),
      });
    }
  }
  return [...flows].sort(([a], [b]) => byName(a, b));
}

/** @param {string} a @param {string} b */
const byName = (a, b) => a.localeCompare(b, "en", { numeric: true });

/** @param {[string, Flow]} entry */
function flowItem([worker, flow]) {
  return h("li", { key: worker, "data-level": pressureLevel(flow.blocked) }, `→ ${worker} `,
    h("b", {}, rate(flow.rate)), flow.blocked >= NOTABLY_BLOCKED && ` ${percent(flow.blocked)} blocked`);
}

/** @param {Status} status @param {string} head @param {Task} task */
function taskItem(status, head, task) {
  const members = chainMembers(status, head);
  const selected = route();
  const isCurrent = members.includes(selected.operator ?? "") && [null, String(task.id)].includes(selected.task);
  return h("li", { key: task.id },
    h("a.task", { href: linkToOperator(head, task.id), "aria-current": isCurrent },
      h("span", {}, members.join(" › "), h("small", {}, ` #${task.id}`)), gauge(task.busy)));
}

/** @param {Machine} worker @param {?Status} status */
function card(worker, status) {
  const tasks = !status ? [] : chainHeads(status).flatMap(([head, operator]) =>
    operator.tasks.filter((task) => task.worker === worker.name).map((task) => taskItem(status, head, task)));
  const others = worker.tasks - tasks.length;
  const cores = worker.state === "lost" ? "" : `${worker.cores_used.toFixed(1)} of ${plural(worker.cores, "core")}`;
  return h("article.worker", { key: worker.name, "data-state": worker.state },
    h("header", {}, h("h4", {}, worker.name), stateBadge(worker.state), drainButton(worker)),
    hint([cores, worker.trusted && "trusted", others > 0 && plural(others, "other task")].filter(Boolean).join(" · ")),
    worker.problem && h("p.trouble", {}, worker.problem),
    h("ul.tasks", {}, tasks),
    status && h("ul.flows", {}, flowsFrom(status, worker.name).map(flowItem)));
}

/** @param {Machine[]} workers @param {?Status} status */
export function workersView(workers, status) {
  if (!workers.length) return hint("No worker has joined.");
  const running = status && !hasEnded(status) ? status : null;
  const siteOf = (/** @type {Machine} */ worker) => worker.site ?? "default";
  const sorted = [...workers].sort((a, b) => byName(a.name, b.name));
  const sites = [...new Set(sorted.map(siteOf))].sort(byName).map((site) => {
    const members = sorted.filter((worker) => siteOf(worker) === site);
    const active = members.filter((worker) => worker.state === "active").length;
    return h("section.site", { key: site, "data-size": Math.min(members.length, 3) },
      h("h3", {}, `Site ${site} `, h("small", {}, `${active} of ${members.length} active`)),
      h("div.workers", {}, members.map((worker) => card(worker, running))));
  });
  return [h("div.sites", {}, sites), running && hint("Rates between workers are estimated from their tasks' shares.")];
}
