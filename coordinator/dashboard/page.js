/* The whole page, from the state. */
import { chartsView } from "./charts.js";
import { noticeView } from "./commands.js";
import { h } from "./dom.js";
import { graphView } from "./graph.js";
import { helpView, openHelp } from "./keys.js";
import { panelView } from "./panel.js";
import { startSession } from "./poll.js";
import { linkTo, route } from "./route.js";
import { state } from "./state.js";
import { summaryView, troublesView } from "./summary.js";
import { forgetToken, storedToken, storeToken } from "./token.js";
import { transportView } from "./transport.js";
import { hint, stateBadge, tabs } from "./widgets.js";
import { workersView } from "./workers.js";

const brand = () => h("h1", {}, h("img", { src: "icon.svg", alt: "" }), "Spate");

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
function signIn(event) {
  event.preventDefault();
  storeToken(String(new FormData(event.target).get("token")));
  startSession();
}

function signOut() {
  forgetToken();
  startSession();
}

function signInView() {
  return h("form.card.sign-in", { onsubmit: signIn },
    brand(),
    h("p", {}, "Run ", h("code", {}, "spate dashboard"), " and open the address that it prints, or paste it here."),
    h("label", {}, "Token",
      h("input", { name: "token", type: "password", required: true, autofocus: true, autocomplete: "off" })),
    state.problem && h("p.trouble", { role: "alert" }, state.problem),
    h("button", {}, "Sign in"));
}

/** @param {Listing[]} topologies */
function topologyChooser(topologies) {
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) =>
    location.assign(linkTo({ topology: target.value, operator: null, task: null, tab: null }));
  return h("select", { value: route().topology ?? "", onchange, "aria-label": "Topology" }, topologies.map((each) =>
    h("option", { key: each.name, value: each.name }, each.name,
      each.state !== "running" && each.name !== route().topology && ` (${each.state})`)));
}

function topBar() {
  const { session, topologies, watch } = state;
  return h("header.top", {},
    brand(),
    topologies?.length ? topologyChooser(topologies) : null,
    watch?.frame && stateBadge(watch.frame.status.state),
    h("div.who", {},
      session && h("span", {}, session.name, session.name !== session.role && ` (${session.role})`),
      h("button", { onclick: openHelp }, "Keys"),
      h("button", { onclick: signOut }, "Sign out")));
}

function emptyView() {
  const wanted = route().topology;
  const title = wanted === null ? "No topology has been submitted" : `There is no topology named ${wanted}`;
  return h("main", {}, h("section.card", {},
    h("header", {}, h("h2", {}, title)),
    hint("One appears here after ", h("code", {}, "spate submit FILE"), "."),
    workersView(state.workers, null)));
}

/** @param {import("./state.js").Watch} watch @param {Frame} frame */
function topologyView(watch, frame) {
  const { status } = frame;
  const isPhysical = route().view === "workers";
  return [
    h("main", { key: watch.name },
      troublesView(status),
      summaryView(frame),
      h("div.columns", {},
        h("section.card", { id: "topology" },
          h("header", { id: "ruler" }, tabs("View", [
            { text: "Graph", href: linkTo({ view: null }), isCurrent: !isPhysical },
            { text: "Workers", href: linkTo({ view: "workers" }), isCurrent: isPhysical },
          ])),
          state.width > 0 && (isPhysical ? workersView(frame.workers, status) : graphView(status))),
        panelView(watch, status),
        state.width > 0 && chartsView(watch, status))),
    transportView(watch, frame),
  ];
}

export function pageView() {
  if (storedToken() === null) return signInView();
  const { problem, topologies, watch } = state;
  return [
    topBar(),
    problem && h("p.banner.problem", { role: "alert" }, problem, watch?.frame && " What is shown may be out of date."),
    watch?.frame && topologyView(watch, watch.frame),
    topologies && !watch && emptyView(),
    noticeView(),
    helpView(),
  ];
}
