/* When an operator scales, and who may read its rows. */
import { canChange, optionForm, reloadButton, scaleForm, signedPolicyForm } from "./controls.js";
import { h } from "./dom.js";
import { facts, hint, section } from "./widgets.js";

const SIDES = { provider: "The provider's policy", server: "The server's policy", consumer: "The consumer's policy" };

/** @param {?Scale} scale */
function scaleFacts(scale) {
  if (!scale) return hint("It scales only by command.");
  const list = (/** @type {Thresholds} */ side) => Object.entries(side).map((entry) => entry.join(" ")).join(", ");
  return facts([["Tasks", `${scale.min} to ${scale.max}`], ["Out above", list(scale.out)], ["In below", list(scale.in)],
    ["For", scale.for], ["Cooldown", scale.cooldown], ["Target", scale.target], ["Catch up", scale.catch_up]]);
}

/** @param {Status} status @param {string} name @param {Policy} policy */
function policyView(status, name, policy) {
  if (policy.side === "consumer" && canChange(status) && status.operators[name].use === "decrypt") {
    return optionForm(status, name, { key: "accept", label: "accept", value: policy.text, cleared: "true" });
  }
  return h("p.policy", {}, h("small", {}, policy.name), h("code", {}, policy.text));
}

/**
 * The coordinator has no provider's key, and reads its own rules from a file.
 * @param {Status} status @param {string} name @param {string} side
 */
function howToChange(status, name, side) {
  if (side === "server") {
    return [hint("Edit ", h("code", {}, "access"), " in the coordinator's configuration, then:"), reloadButton()];
  }
  const words = `spate set ${status.name} ${name} policy=… --key FILE --sign-only`;
  return side === "provider" && status.operators[name].use === "encrypt" && [
    hint("A change needs the provider's signature. Paste what this prints: ", h("code", {}, words)),
    signedPolicyForm(status, name),
  ];
}

/**
 * A consumer that states no condition accepts everything.
 * @param {Operator} operator @returns {Policy[]}
 */
function policiesOf({ use, policies = [] }) {
  const isUnstated = use === "decrypt" && !policies.some((policy) => policy.side === "consumer");
  return isUnstated ? [...policies, { side: "consumer", name: "accept", text: "true" }] : policies;
}

/** @param {Status} status @param {string} name */
export function policiesView(status, name) {
  const { scale } = status.operators[name];
  const policies = policiesOf(status.operators[name]);
  return [
    Object.entries(SIDES).map(([side, title]) => {
      const ofSide = policies.filter((policy) => policy.side === side);
      return ofSide.length > 0 && section(title, ofSide.map((policy) => policyView(status, name, policy)),
        canChange(status) && howToChange(status, name, side));
    }),
    section("Scaling", canChange(status) ? scaleForm(status, name) : scaleFacts(scale)),
  ];
}
