/* Connects the browser's events to the state, and the state to the page. */
import { focus, render } from "./dom.js";
import { handleKey } from "./keys.js";
import { pageView } from "./page.js";
import { pollForever, startSession } from "./poll.js";
import { route } from "./route.js";
import { refresh, signals, state } from "./state.js";
import { takeTokenFromAddress } from "./token.js";

const root = /** @type {HTMLElement} */ (document.getElementById("page"));
let isDrawDue = false;

function draw() {
  isDrawDue = false;
  const hadFocus = document.activeElement !== document.body;
  render(root, pageView());
  // Drawings need the width of their column, which is known only once that is on the page.
  const width = document.getElementById("ruler")?.clientWidth ?? state.width;
  if (width !== state.width) {
    state.width = width;
    render(root, pageView());
  }
  // A link that was followed may have gone with the view that it was in.
  if (hadFocus && document.activeElement === document.body) {
    focus(document.getElementById("subject"), { preventScroll: true });
  }
  document.title = state.watch ? `${state.watch.name} · Spate` : "Spate";
}

function drawSoon() {
  if (!isDrawDue) queueMicrotask(draw);
  isDrawDue = true;
}

/** In a narrow window the details are below the graph, where a new selection would go unseen. */
function revealDetails() {
  const subject = document.getElementById("subject");
  if (subject && subject.getBoundingClientRect().top > innerHeight * 0.7) subject.scrollIntoView();
}

let selection = "";

function followAddress() {
  if (takeTokenFromAddress()) startSession();
  refresh();
  const { operator, task } = route();
  if (operator !== null && selection !== `${operator}/${task}`) queueMicrotask(revealDetails);
  selection = `${operator}/${task}`;
}

signals.addEventListener("redraw", drawSoon);
addEventListener("resize", drawSoon);
addEventListener("hashchange", followAddress);
addEventListener("keydown", handleKey);
followAddress();
pollForever();
