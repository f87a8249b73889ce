/* Figures that several views work out from a status. */

/** The default threshold for scaling out. */
const HIGH_LOAD = 0.8;
const RAISED_LOAD = 0.6;

/** Senders wait a little for credit even when all is well. */
export const NOTABLY_BLOCKED = 0.1;

/** @template T @param {T[]} items @param {(item: T) => number} measure */
export const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);

/** @template T @param {T[]} items @param {(item: T) => number} measure */
export const most = (items, measure) => items.reduce((top, item) => Math.max(top, measure(item)), 0);

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * That of the busiest task, which is what the scaler compares.
 * @param {Operator} operator
 */
export const loadOf = (operator) => most(operator.tasks, (task) => task.busy);

/** @param {Operator} operator */
export const rateOf = (operator) => (operator.kind === "spout" ? operator.rate_out : operator.rate_in);

/** @param {number} load */
export const loadLevel = (load) => (load >= HIGH_LOAD ? "high" : load >= RAISED_LOAD ? "raised" : "low");

/** @param {number} blocked */
export const pressureLevel = (blocked) => (blocked >= 0.5 ? "high" : blocked >= NOTABLY_BLOCKED ? "raised" : "low");

/**
 * The first operator of each chain: the others share its tasks.
 * @param {Status} status
 */
export const chainHeads = (status) => Object.entries(status.operators).filter(([name, each]) => each.chain === name);

/** @param {Status} status @param {string} head */
export const chainMembers = (status, head) =>
  Object.keys(status.operators).filter((name) => status.operators[name].chain === head);

/** @param {Status} status */
export const hasEnded = (status) => ["finished", "stopped", "failed"].includes(status.state);

/** @param {JobEvent} event */
export const isScaling = (event) => event.kind.startsWith("scale-");

/**
 * A member by a name that came from outside, which may be one such as "constructor".
 * @template T @param {Record<string, T>} record @param {?string} name
 */
export const own = (record, name) => (name !== null && Object.hasOwn(record, name) ? record[name] : undefined);
