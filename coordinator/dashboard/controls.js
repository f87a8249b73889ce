/* What an admin can change. For a viewer each of these is absent; the coordinator is what enforces it. */
import { command, obstacle, refuse } from "./commands.js";
import { h } from "./dom.js";
import { hasEnded } from "./measures.js";
import { state } from "./state.js";
import { hint, section } from "./widgets.js";

/** @typedef {{key: string, label?: string, value: ?(string | number | undefined), cleared?: string}} Setting */

const SCALE_KEYS = /** @type {const} */ (["min", "max", "target", "for", "cooldown", "catch_up"]);
const SIDES = /** @type {const} */ (["out", "in"]);
const MEASURES = ["busy", "cpu", "memory", "latency", "rate", "backlog"];

const isAdmin = () => state.session?.role === "admin";

/** @param {Status} status */
export const canChange = (status) => isAdmin() && !hasEnded(status);

/** @param {Status} status @param {string} name @param {string} verb */
const pathOf = (status, name, verb) => ["topologies", status.name, "operators", name, verb];

/**
 * It is never `disabled`, which would take the focus from it. Without an action it submits its form.
 * @param {string} text @param {?() => unknown} action @param {?string} refusal
 */
function button(text, action, refusal = null) {
  const reason = refusal ?? obstacle();
  return h("button.control", { type: action ? "button" : "submit", onclick: refusal ? null : action, title: reason,
    "aria-disabled": reason !== null }, text);
}

/**
 * An emptied one stands for `cleared`.
 * @param {Setting} setting
 */
function input({ key, label, value, cleared }) {
  return h("input.control", { name: key, value: value ?? "", placeholder: cleared,
    "aria-label": label ?? key, autocomplete: "off", spellcheck: "false", oninput: markEdited });
}

/** @param {{target: HTMLInputElement}} event */
function markEdited({ target }) {
  target.toggleAttribute("data-edited", target.value !== target.defaultValue);
}

/**
 * Sends only the inputs that were edited, so it undoes nobody else's change. A refusal leaves them as typed.
 * @param {Status} status @param {string} name @param {string} look @param {...View} content
 */
function settingsForm(status, name, look, ...content) {
  const onsubmit = async (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
    event.preventDefault();
    const edited = [...event.target.querySelectorAll("input")].filter((each) => each.hasAttribute("data-edited"));
    const settings = Object.fromEntries(edited.map((each) => [each.name, each.value.trim() || each.placeholder]));
    const typed = edited.map((each) => each.value);
    if (!edited.length || !(await command(`Change ${name}`, pathOf(status, name, "set"), settings))) return;
    edited.forEach((each, at) => each.toggleAttribute("data-edited", each.value !== typed[at]));
  };
  return h(`form.${look}`, { key: `${name}/${look}`, onsubmit }, content);
}

/**
 * One live option, such as a rate.
 * @param {Status} status @param {string} name @param {Setting} setting
 */
export function optionForm(status, name, setting) {
  return canChange(status) && h("div", { key: `${name}/${setting.key}` }, settingsForm(status, name, "inline",
    h("label", {}, h("span", {}, setting.label), input(setting)), button("Set", null)));
}

/** @param {Status} status */
export function inputRates(status) {
  const paced = Object.entries(status.operators).filter(([, each]) => each.kind === "spout" && "rate" in each.live);
  return canChange(status) && paced.length > 0 && section("Input rate, in rows a second", paced.map(([name, spout]) =>
    optionForm(status, name, { key: "with.rate", label: name, value: spout.live.rate })));
}

/** @param {Status} status @param {string} name */
export function operatorControls(status, name) {
  const { parallelism, scale, live } = status.operators[name];
  const scaleTo = (/** @type {number} */ tasks) => () =>
    command(`Scale ${name} to ${tasks}`, pathOf(status, name, "scale"), { parallelism: tasks });
  const [isFewest, isMost] = [parallelism <= (scale?.min ?? 1), parallelism >= (scale?.max ?? Infinity)];
  return canChange(status) && section("Change",
    h("div.row", {},
      button("Scale in", scaleTo(parallelism - 1), isFewest ? "It has its fewest tasks." : null),
      button("Scale out", scaleTo(parallelism + 1), isMost ? "It has its most tasks." : null)),
    Object.entries(live).map(([key, value]) => optionForm(status, name, { key: `with.${key}`, label: key, value })));
}

/** @param {Status} status @param {string} name */
export function scaleForm(status, name) {
  const { scale } = status.operators[name];
  const thresholds = MEASURES.map((measure) => [h("span", {}, measure), SIDES.map((side) => input(
    { key: `scale.${side}.${measure}`, label: `${side}.${measure}`, value: scale?.[side][measure], cleared: "off" }))]);
  const others = SCALE_KEYS.map((key) =>
    h("label", {}, key, input({ key: `scale.${key}`, label: key, value: scale?.[key], cleared: "default" })));
  const mode = scale ? "off" : "auto";
  return settingsForm(status, name, "scale",
    !scale && hint("It scales only by command. Applying a setting turns automatic scaling on."),
    h("div.grid", {}, others),
    h("div.grid", {}, ["Threshold", "Out above", "In below"].map((text) => h("small", {}, text)), thresholds),
    h("div.row", {}, button("Apply", null), button(scale ? "Turn scaling off" : "Turn scaling on",
      () => command(`Change ${name}`, pathOf(status, name, "set"), { scale: mode }))));
}

/**
 * Anything else is not sent, since it might be the provider's key, pasted by mistake.
 * @param {string} text @returns {?object}
 */
function parseSignedChange(text) {
  try {
    const parsed = JSON.parse(text);
    return typeof parsed.change === "string" ? parsed : null;
  } catch {
    return null;
  }
}

/**
 * Takes a change of policy that the provider has signed elsewhere.
 * @param {Status} status @param {string} name
 */
export function signedPolicyForm(status, name) {
  const onsubmit = async (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
    event.preventDefault();
    const signed = parseSignedChange(String(new FormData(event.target).get("signed")));
    if (!signed) refuse("That is not what --sign-only prints, so it was not sent.");
    else if (await command(`Change ${name}`, pathOf(status, name, "policy"), signed)) event.target.reset();
  };
  return h("form.inline", { onsubmit },
    h("input.control", { name: "signed", required: true, autocomplete: "off", "aria-label": "The signed change" }),
    button("Apply", null));
}

export function reloadButton() {
  return isAdmin() && button("Reload the configuration", () => command("Reload the access rules", ["reload"], {}));
}

/** @param {Machine} worker */
export function drainButton({ name, state: workerState, tasks }) {
  const undo = workerState === "draining";
  const drain = () => (undo || !tasks || confirm(`Move every task of every topology off ${name}?`)) &&
    command(undo ? `Undo the drain of ${name}` : `Drain ${name}`, ["workers", name, "drain"], { undo });
  return isAdmin() && workerState !== "lost" && button(undo ? "Undo" : "Drain", drain);
}
