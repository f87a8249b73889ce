/* What is selected is kept in the address, so that links, reloading and the Back button work. */

/** @typedef {Record<"topology" | "view" | "operator" | "task" | "tab", ?string>} Route */

/** @returns {Route} */
export function route() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  return {
    topology: fragment.get("topology"),
    view: fragment.get("view"),
    operator: fragment.get("operator"),
    task: fragment.get("task"),
    tab: fragment.get("tab"),
  };
}

/**
 * The present address with these changes.
 * @param {Partial<Route>} changes
 */
export function linkTo(changes) {
  const fragment = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...route(), ...changes })) {
    if (value !== null) fragment.set(name, value);
  }
  return `#${fragment}`;
}

/** @param {string} operator @param {number} [task] */
export function linkToOperator(operator, task) {
  const tab = route().operator === null ? null : route().tab;
  return linkTo({ operator, task: task === undefined ? null : String(task), tab });
}

/** From a task to its operator, and from there to the topology. */
export const linkUp = () => linkTo(route().task === null ? { operator: null, tab: null } : { task: null });
