/* Keyboard shortcuts, and the dialog that lists them. */
import { focus, h } from "./dom.js";
import { fastForward, goLive, position, reverse, seek, slowDown, togglePause } from "./playback.js";
import { linkTo, linkUp } from "./route.js";
import { redraw, state } from "./state.js";

/** @typedef {import("./state.js").Watch} Watch */

/** @param {?string} view */
const show = (view) => location.assign(linkTo({ view }));

function focusGraph() {
  show(null);
  redraw();
  queueMicrotask(() => focus(document.querySelector(".node[tabindex='0']")));
}

export const openHelp = () => document.querySelector("dialog")?.showModal();

/** @type {[string, string, (watch: Watch) => void][]} */
const SHORTCUTS = [
  ["g", "Go to the graph, where the arrow keys move and Enter selects", focusGraph],
  ["w", "Show the workers", () => show("workers")],
  ["d", "Go to the details", () => focus(document.getElementById("subject"))],
  ["Escape", "Up from a task or an operator", () => location.assign(linkUp())],
  ["k", "Pause or play", togglePause],
  ["j", "Reverse; again for faster", reverse],
  ["l", "Fast-forward; again for faster", fastForward],
  ["s", "Slow; again for slower", slowDown],
  [",", "One second back", (watch) => seek(watch, position(watch) - 1000)],
  [".", "One second on", (watch) => seek(watch, position(watch) + 1000)],
  ["n", "Back to now", goLive],
  ["?", "This list", openHelp],
];

/** @param {KeyboardEvent} event */
export function handleKey(event) {
  const isTaken = event.target instanceof Element && event.target.closest("input:not([type=range]), select, dialog");
  const shortcut = SHORTCUTS.find(([key]) => key === event.key);
  if (!shortcut || !state.watch || !state.areShortcutsOn || isTaken) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  shortcut[2](state.watch);
}

/**
 * Speech input sets off single-key shortcuts by accident.
 * @param {{target: HTMLInputElement}} event
 */
function toggleShortcuts({ target }) {
  state.areShortcutsOn = target.checked;
  sessionStorage.setItem("spate-shortcuts", target.checked ? "on" : "off");
  redraw();
}

export function helpView() {
  return h("dialog", { "aria-label": "Keys" },
    h("h2", {}, "Keys"),
    h("dl", {}, SHORTCUTS.map(([key, text]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, text)])),
    h("form.row", { method: "dialog" },
      h("label", {}, h("input", { type: "checkbox", checked: state.areShortcutsOn, onchange: toggleShortcuts }),
        " Use these keys"),
      h("button", { autofocus: true }, "Close")));
}
