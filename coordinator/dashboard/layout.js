/* A layered drawing of an acyclic graph, after Sugiyama: rank the nodes, carry long edges through the layers
 * between as waypoints, order each layer for few crossings, and then straighten the edges. It works `along` the
 * flow and `across` it, and turns those into x and y last. */
import { most, sum } from "./measures.js";

/**
 * @typedef {{from: string, to: string}} Link
 * @typedef {{x: number, y: number}} Spot
 * @typedef {{width: number, height: number, isSideways: boolean, nodes: Map<string, Spot>,
 *            edges: {path: string, label: Spot}[]}} Layout Nodes and labels are given by their centres
 * @typedef {{name: ?string, rank: number, across: number, before: Vertex[], after: Vertex[]}} Vertex
 *          A node, or without a name a waypoint
 * @typedef {{along: number, across: number}} Place
 * @typedef {{along: number, across: number, gapAlong: number, gapAcross: number, label: Place}} Sizes
 */

export const NODE = { width: 136, height: 54 };
const LABEL = { width: 54, height: 26 };
const MARGIN = 8;
const SWEEPS = 12;
const MOST_STARTS = 40;
/** Larger graphs get fewer starts. */
const ORDERING_EFFORT = 20000;
const PORT_SPACING = 9;

/** @type {Sizes} */
const SIDEWAYS = { along: NODE.width, across: NODE.height, gapAlong: 80, gapAcross: 16,
  label: { along: LABEL.width, across: LABEL.height } };
/** @type {Sizes} */
const DOWNWARDS = { along: NODE.height, across: NODE.width, gapAlong: 42, gapAcross: 18,
  label: { along: LABEL.height, across: LABEL.width } };

/**
 * Each node follows all its inputs, and a source sits just before its first reader.
 * @param {string[]} names @param {Link[]} links
 */
function rankNodes(names, links) {
  /** @type {Record<string, number>} */
  const ranks = Object.fromEntries(names.map((name) => [name, 0]));
  for (let pass = 0, hasMoved = true; hasMoved && pass < names.length; pass++) {
    hasMoved = false;
    for (const { from, to } of links) {
      hasMoved ||= ranks[to] <= ranks[from];
      ranks[to] = Math.max(ranks[to], ranks[from] + 1);
    }
  }
  for (const source of names.filter((name) => ranks[name] === 0)) {
    const readers = links.filter((link) => link.from === source).map((link) => ranks[link.to]);
    if (readers.length) ranks[source] = Math.min(...readers) - 1;
  }
  return ranks;
}

/**
 * The layers, and for each link the vertices that it passes.
 * @param {string[]} names @param {Link[]} links
 */
function buildLayers(names, links) {
  const ranks = rankNodes(names, links);
  /** @type {Vertex[][]} */
  const layers = Array.from({ length: most(names, (name) => ranks[name]) + 1 }, () => []);
  const add = (/** @type {?string} */ name, /** @type {number} */ rank) => {
    /** @type {Vertex} */
    const vertex = { name, rank, across: layers[rank].length, before: [], after: [] };
    layers[rank].push(vertex);
    return vertex;
  };
  const nodes = Object.fromEntries(names.map((name) => [name, add(name, ranks[name])]));
  const routes = links.map(({ from, to }) => {
    const waypoints = Array.from({ length: ranks[to] - ranks[from] - 1 }, (_, at) => add(null, ranks[from] + at + 1));
    const vertices = [nodes[from], ...waypoints, nodes[to]];
    vertices.slice(1).forEach((vertex, at) => {
      vertex.before.push(vertices[at]);
      vertices[at].after.push(vertex);
    });
    return vertices;
  });
  return { layers, routes };
}

/** @param {Vertex} vertex @param {Vertex[]} neighbours */
const pull = (vertex, neighbours) =>
  neighbours.length ? sum(neighbours, (other) => other.across) / neighbours.length : vertex.across;

/** @param {Vertex[]} layer */
function crossingsAfter(layer) {
  const ends = layer.flatMap((vertex) => vertex.after.map((other) => other.across).sort((a, b) => a - b));
  return sum([...ends.keys()], (at) => ends.slice(0, at).filter((end) => end > ends[at]).length);
}

/** @param {Vertex[]} layer @param {(vertex: Vertex) => number} weigh */
function sortLayer(layer, weigh) {
  const weighed = layer.map((vertex) => ({ vertex, weight: weigh(vertex) })).sort((a, b) => a.weight - b.weight);
  weighed.forEach(({ vertex }, at) => {
    layer[at] = vertex;
    vertex.across = at;
  });
}

/**
 * Sorts each layer by where its neighbours are, down and up in turn. That soon gets stuck, so it starts again
 * from a shuffle a few times, always the same ones, and keeps the best.
 * @param {Vertex[][]} layers
 */
function orderLayers(layers) {
  let best = { crossings: Infinity, layers };
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647);
  const starts = Math.min(MOST_STARTS, Math.ceil(ORDERING_EFFORT / sum(layers, (layer) => layer.length ** 2)));
  for (let sweep = 0; sweep < starts * SWEEPS && best.crossings > 0; sweep++) {
    if (sweep > 0 && sweep % SWEEPS === 0) layers.forEach((layer) => sortLayer(layer, random));
    const side = sweep % 2 ? "after" : "before";
    for (const layer of sweep % 2 ? [...layers].reverse() : layers) {
      sortLayer(layer, (vertex) => pull(vertex, vertex[side]));
    }
    const crossings = sum(layers, crossingsAfter);
    if (crossings < best.crossings) best = { crossings, layers: layers.map((layer) => [...layer]) };
  }
  return best.layers;
}

/**
 * A waypoint keeps some room for its edge's label.
 * @param {Vertex} vertex @param {Sizes} sizes
 */
const breadthOf = (vertex, sizes) => (vertex.name === null ? sizes.label.across / 3 : sizes.across);

/**
 * Puts a layer as near to the wanted places as its order and spacing allow: neighbours that would overlap are
 * pooled, and share their mean.
 * @param {Vertex[]} layer @param {number[]} wanted @param {Sizes} sizes
 */
function settle(layer, wanted, sizes) {
  const room = layer.map((vertex) => breadthOf(vertex, sizes) + sizes.gapAcross);
  const offsets = [0];
  room.slice(1).forEach((each, at) => offsets.push(offsets[at] + (room[at] + each) / 2));
  /** @type {{mean: number, size: number}[]} */
  const pools = [];
  wanted.forEach((place, at) => {
    const pool = { mean: place - offsets[at], size: 1 };
    for (let last; (last = pools.at(-1)) && last.mean > pool.mean; pools.pop()) {
      pool.mean = (pool.mean * pool.size + last.mean * last.size) / (pool.size + last.size);
      pool.size += last.size;
    }
    pools.push(pool);
  });
  pools.flatMap((pool) => Array(pool.size).fill(pool.mean)).forEach((mean, at) => {
    layer[at].across = mean + offsets[at];
  });
}

/**
 * Returns the breadth of the drawing.
 * @param {Vertex[][]} layers @param {Sizes} sizes
 */
function straighten(layers, sizes) {
  for (const layer of layers) settle(layer, layer.map(() => 0), sizes);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const side = sweep % 2 ? "after" : "before";
    for (const layer of sweep % 2 ? [...layers].reverse() : layers) {
      const wanted = layer.map((vertex) =>
        pull(vertex, vertex[side].length ? vertex[side] : [...vertex.before, ...vertex.after]));
      settle(layer, wanted, sizes);
    }
  }
  const vertices = layers.flat();
  const reach = (/** @type {Vertex} */ vertex) => breadthOf(vertex, sizes) / 2 + MARGIN;
  const least = Math.min(...vertices.map((vertex) => vertex.across - reach(vertex)));
  for (const vertex of vertices) vertex.across -= least;
  return most(vertices, (vertex) => vertex.across + reach(vertex));
}

/**
 * Edges meet a node side by side, in the order of their other ends.
 * @param {Vertex[][]} routes @param {Vertex[]} own @param {0 | -1} end @param {Sizes} sizes
 */
function port(routes, own, end, sizes) {
  const next = (/** @type {Vertex[]} */ vertices) => vertices[end ? vertices.length - 2 : 1].across;
  const sharing = routes.filter((other) => other.at(end) === own.at(end)).sort((a, b) => next(a) - next(b));
  const spacing = Math.min(PORT_SPACING, (sizes.across - 16) / sharing.length);
  return (sharing.indexOf(own) - (sharing.length - 1) / 2) * spacing;
}

/** @param {Vertex} vertex @param {Sizes} sizes */
const alongOf = (vertex, sizes) => MARGIN + vertex.rank * (sizes.along + sizes.gapAlong) + sizes.along / 2;

/**
 * The start and end of each curve between two layers.
 * @param {Vertex[][]} routes @param {Vertex[]} own @param {Sizes} sizes @returns {[Place, Place][]}
 */
function curvesOf(routes, own, sizes) {
  const across = own.map((vertex) => vertex.across);
  across[0] += port(routes, own, 0, sizes);
  across[own.length - 1] += port(routes, own, -1, sizes);
  return own.slice(1).map((vertex, at) => [
    { along: alongOf(own[at], sizes) + sizes.along / 2, across: across[at] },
    { along: alongOf(vertex, sizes) - sizes.along / 2, across: across[at + 1] },
  ]);
}

/**
 * The first place on the edge that is free of other labels, or else the least crowded.
 * @param {[Place, Place][]} curves @param {Place[]} taken @param {number[]} fractions @param {Sizes} sizes
 */
function placeLabel(curves, taken, fractions, sizes) {
  const onWaypoints = curves.slice(1).map(([start]) => ({ ...start, along: start.along - sizes.along / 2 }));
  const onCurves = curves.flatMap(([start, end]) => fractions.map((fraction) => ({
    along: (start.along + end.along) / 2,
    across: start.across + (end.across - start.across) * fraction,
  })));
  const overlap = (/** @type {Place} */ place) => sum(taken, (other) =>
    Math.max(0, sizes.label.along - Math.abs(other.along - place.along)) *
    Math.max(0, sizes.label.across - Math.abs(other.across - place.across)));
  const chosen = [...onWaypoints, ...onCurves].reduce((best, place) => (overlap(place) < overlap(best) ? place : best));
  taken.push(chosen);
  return chosen;
}

/**
 * Where edges fan out, a label is clearer near the far end, and where they gather near the start.
 * @param {Vertex[]} vertices
 */
function labelFractions(vertices) {
  const lean = Math.sign(vertices[0].after.length - vertices[1].before.length);
  return [0.5 + 0.25 * lean, 0.5, 0.7, 0.3, 0.85, 0.15, 1, 0];
}

/** @param {string[]} names @param {Link[]} links @param {boolean} isSideways @returns {Layout} */
export function layOut(names, links, isSideways) {
  const sizes = isSideways ? SIDEWAYS : DOWNWARDS;
  const { layers, routes } = buildLayers(names, links);
  const breadth = straighten(orderLayers(layers), sizes);
  const spot = (/** @type {Place} */ { along, across }) =>
    (isSideways ? { x: along, y: across } : { x: across, y: along });
  const pair = (/** @type {Place} */ place) => `${spot(place).x.toFixed(1)} ${spot(place).y.toFixed(1)}`;
  /** @type {Place[]} */
  const labels = [];
  const edges = routes.map((vertices) => {
    const curves = curvesOf(routes, vertices, sizes);
    const path = curves.map(([start, end], at) => {
      const along = (start.along + end.along) / 2;
      return `${at ? "L" : "M"}${pair(start)}C${pair({ ...start, along })} ${pair({ ...end, along })} ${pair(end)}`;
    });
    return { path: path.join(""), label: spot(placeLabel(curves, labels, labelFractions(vertices), sizes)) };
  });
  const nodes = new Map(layers.flat().flatMap((vertex) =>
    (vertex.name === null ? [] : [[vertex.name, spot({ along: alongOf(vertex, sizes), across: vertex.across })]])));
  const length = layers.length * (sizes.along + sizes.gapAlong) - sizes.gapAlong + 2 * MARGIN;
  const far = spot({ along: length, across: breadth });
  return { width: far.x, height: far.y, isSideways, nodes, edges };
}
