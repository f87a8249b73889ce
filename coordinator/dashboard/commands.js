/* Sends an admin's commands, one at a time, and tells how each went. */
import { post } from "./api.js";
import { h } from "./dom.js";
import { refreshEverything } from "./poll.js";
import { redraw, state } from "./state.js";

const DONE_SHOWN_MS = 6000;

/** Why no command can be given now, if none can. */
export function obstacle() {
  if (state.watch && state.watch.atMs !== null) return "Go back to live to make changes.";
  return state.notice?.kind === "pending" ? "Another change is under way." : null;
}

/** @param {?import("./state.js").Notice} notice */
function announce(notice) {
  state.notice = notice;
  redraw();
  if (notice?.kind === "done") setTimeout(() => state.notice === notice && announce(null), DONE_SHOWN_MS);
}

/** @param {string} text */
export const refuse = (text) => announce({ kind: "failed", text });

/** @param {{changes?: {key: string, from: string, to: string}[]}} answer */
function outcome({ changes }) {
  if (!changes) return "done.";
  return changes.map(({ key, from, to }) => `${key} ${from} → ${to}`).join(", ") || "it has these values already.";
}

/**
 * Resolves to whether it was carried out.
 * @param {string} what @param {string[]} path @param {object} body
 */
export async function command(what, path, body) {
  const reason = obstacle();
  if (reason) {
    if (state.notice?.kind !== "pending") refuse(reason);
    return false;
  }
  announce({ kind: "pending", text: `${what}…` });
  try {
    announce({ kind: "done", text: `${what}: ${outcome(await post(path, body))}` });
    return true;
  } catch (error) {
    refuse(`${what}: ${error instanceof Error ? error.message : error}`);
    return false;
  } finally {
    refreshEverything();
  }
}

export function noticeView() {
  const { notice } = state;
  return h("div.notices", { role: "status" }, notice && h("div.notice", { "data-kind": notice.kind },
    h("span", {}, notice.text),
    notice.kind === "failed" && h("button", { onclick: () => announce(null) }, "Dismiss")));
}
