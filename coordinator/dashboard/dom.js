/* Views describe the page as plain objects, and render() changes the document to match. Elements are kept
 * between renders, and with them focus, selection, scrolling and whatever has been typed. Nothing here parses
 * markup, so a string can only ever become text. */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, {identity: string, attributes: Record<string, Attribute>}>} */
const drawn = new WeakMap();

/**
 * Describes an element, as in h("button.primary", {onclick}, "Save"). Give a `key` to the items of a list that
 * can change, and to an element that must start afresh when its subject does.
 * @param {string} selector
 * @param {Record<string, Attribute>} [attributes]
 * @param {...View} children
 * @returns {Shape}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, attributes: { ...attributes, class: classes.join(" ") || null }, children };
}

/**
 * Names each view by its key or its place. An absent one keeps its place, so its siblings keep their elements.
 * @param {View[]} views
 * @returns {[string, Shape | string][]}
 */
function identify(views, path = "") {
  return views.flatMap((view, index) => {
    if (Array.isArray(view)) return identify(view, `${path}${index}/`);
    if (view === false || view === null || view === undefined || view === "") return [];
    if (typeof view !== "object") return [[`${path}${index}`, String(view)]];
    const shape = /** @type {Shape} */ (view);
    return [[`${path}${shape.tag}:${shape.attributes.key ?? `#${index}`}`, shape]];
  });
}

/**
 * @param {Element} element
 * @param {Record<string, Attribute>} old
 * @param {Record<string, Attribute>} wanted
 */
function setAttributes(element, old, wanted) {
  for (const name of Object.keys({ ...old, ...wanted })) {
    const value = wanted[name];
    if (name === "key" || value === old[name]) continue;
    if (name.startsWith("on")) Reflect.set(element, name, value);
    else if (value === null || value === undefined) element.removeAttribute(name);
    else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
    else element.setAttribute(name, String(value));
  }
}

/** @param {Element} parent @param {Shape | string} view */
function create(parent, view) {
  if (typeof view === "string") return document.createTextNode("");
  return document.createElementNS(view.tag === "svg" ? SVG : parent.namespaceURI, view.tag);
}

/**
 * A field follows its `value`, except while it is marked as edited.
 * @param {Element} element @param {string} value
 */
function showValue(element, value) {
  const isField = element instanceof HTMLInputElement || element instanceof HTMLSelectElement;
  if (isField && element.value !== value && !element.hasAttribute("data-edited")) element.value = value;
}

/** @param {Node} node @param {string} identity @param {Shape | string} view */
function update(node, identity, view) {
  if (typeof view === "string") {
    if (node.textContent !== view) node.textContent = view;
    drawn.set(node, { identity, attributes: {} });
    return;
  }
  const element = /** @type {Element} */ (node);
  setAttributes(element, drawn.get(node)?.attributes ?? {}, view.attributes);
  drawn.set(node, { identity, attributes: view.attributes });
  updateChildren(element, view.children);
  if ("value" in view.attributes) showValue(element, String(view.attributes.value));
}

/** @param {Element} parent @param {View[]} views */
function updateChildren(parent, views) {
  const wanted = new Map(identify(views));
  /** @type {Map<string, Node>} */
  const kept = new Map();
  for (const child of [...parent.childNodes]) {
    const identity = drawn.get(child)?.identity;
    if (identity !== undefined && wanted.has(identity)) kept.set(identity, child);
    else child.remove();
  }
  /** @type {?Node} */
  let next = parent.firstChild;
  for (const [identity, view] of wanted) {
    const node = kept.get(identity) ?? create(parent, view);
    update(node, identity, view);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Element} root @param {View} view */
export function render(root, view) {
  const focused = document.activeElement;
  updateChildren(root, [view]);
  // An element loses the focus when it moves among its siblings.
  if (focused !== document.activeElement) focus(focused, { preventScroll: true });
}

/** @param {?Element | undefined} element @param {FocusOptions} [options] */
export function focus(element, options) {
  if (element instanceof HTMLElement || element instanceof SVGElement) element.focus(options);
}
