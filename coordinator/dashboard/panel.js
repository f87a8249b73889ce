/* The side panel: the topology, or the operator or task that is selected. */
import { inputRates } from "./controls.js";
import { operatorDetails, taskDetails } from "./details.js";
import { h } from "./dom.js";
import { eventList } from "./events.js";
import { logView, samplesView } from "./feeds.js";
import { plural, rate } from "./format.js";
import { chainMembers, loadOf, own, rateOf } from "./measures.js";
import { policiesView } from "./policies.js";
import { linkTo, linkToOperator, route } from "./route.js";
import { gauge, hint, section, table, tabs } from "./widgets.js";

/** @typedef {import("./state.js").Watch} Watch @typedef {Record<string, () => View>} Pages */

const EVENTS_SHOWN = 200;

/** @param {Status} status */
function operatorTable(status) {
  return table(["Name", "Tasks", "Load", "Rows"], Object.entries(status.operators).map(([name, operator]) => ({
    key: name,
    cells: [h("a", { href: linkToOperator(name) }, name), operator.parallelism, gauge(loadOf(operator)),
      rate(rateOf(operator))],
  })));
}

/** @param {Watch} watch @param {Status} status @returns {Pages} */
function topologyPages(watch, status) {
  return {
    Overview: () => [inputRates(status), section("Operators", operatorTable(status))],
    Events: () => eventList(watch, watch.events.filter((event) => event.kind !== "checkpoint").slice(-EVENTS_SHOWN)),
    Log: () => logView(watch, "messages", null),
    Output: () => logView(watch, "rows", null),
  };
}

/** @param {Watch} watch @param {Status} status @param {string} name @returns {Pages} */
function operatorPages(watch, status, name) {
  const operator = status.operators[name];
  const task = operator.tasks.find((each) => String(each.id) === route().task);
  const overview = () => (task ? taskDetails(operator, task) : hint("It has no such task at this time."));
  return {
    Overview: route().task === null ? () => operatorDetails(status, name) : overview,
    Samples: () => samplesView(watch, status),
    Rejected: () => samplesView(watch, status),
    Policies: () => policiesView(status, name),
    Log: () => logView(watch, "messages", name),
  };
}

/**
 * Each step but the last leads back up.
 * @param {Status} status @param {?string} operator
 */
function heading(status, operator) {
  const { task } = route();
  const steps = [{ text: status.name, href: linkTo({ operator: null, task: null, tab: null }) }];
  if (operator) steps.push({ text: operator, href: linkTo({ task: null }) });
  if (operator && task !== null) steps.push({ text: `task ${task}`, href: "" });
  return h("h2", { id: "subject", tabindex: -1 }, steps.map(({ text, href }, at) =>
    (at < steps.length - 1 ? [h("a", { href }, text), " › "] : text)));
}

/** @param {Status} status @param {string} name */
function description(status, name) {
  const { use, kind, parallelism, chain } = status.operators[name];
  const others = chainMembers(status, chain).filter((member) => member !== name);
  return hint(`${use} · ${kind} · ${plural(parallelism, "task")}`,
    others.length > 0 && `, shared with ${others.join(", ")}`);
}

/** @param {Watch} watch @param {Status} status */
export function panelView(watch, status) {
  const name = own(status.operators, route().operator) ? route().operator : null;
  const pages = name ? operatorPages(watch, status, name) : topologyPages(watch, status);
  const current = Object.keys(pages).find((title) => title.toLowerCase() === route().tab) ?? "Overview";
  return h("aside.card", { "aria-labelledby": "subject" },
    heading(status, name),
    name && description(status, name),
    tabs("Details", Object.keys(pages).map((text) =>
      ({ text, href: linkTo({ tab: text === "Overview" ? null : text.toLowerCase() }), isCurrent: text === current }))),
    h("div.content", { key: `${name}/${route().task}/${current}`, tabindex: 0, role: "group", "aria-label": current },
      pages[current]()));
}
