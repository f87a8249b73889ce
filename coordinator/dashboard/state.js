/* All that the page knows. Whoever changes it calls redraw(), or refresh() if it also needs new data. */

/** @typedef {{kind: "pending" | "done" | "failed", text: string}} Notice */

/** What is known of one topology. An answer that arrives late goes to the Watch that asked for it. */
export class Watch {
  /** @param {Listing} listing */
  constructor(listing) {
    this.name = listing.name;
    this.submitted = listing.submitted;
    /**
     * The frame that is shown.
     * @type {?Frame}
     */
    this.frame = null;
    /**
     * The time that it was asked for, or null if it is the live one.
     * @type {?number}
     */
    this.frameAtMs = null;
    /**
     * Where playback is, or null when live.
     * @type {?number}
     */
    this.atMs = null;
    /** Seconds of history a second; negative in reverse. */
    this.speed = 1;
    /** The ends of the stored history. */
    this.stored = { firstMs: 0, lastMs: 0 };
    /**
     * What the charts show. `endMs` is null while they follow the present.
     * @type {{rangeMs: number, endMs: ?number, isStale: boolean, points: Point[]}}
     */
    this.chart = { rangeMs: 0, endMs: null, isStale: true, points: [] };
    /**
     * Oldest first.
     * @type {(JobEvent & {timeMs: number, serial: number})[]}
     */
    this.events = [];
    /** @type {Feed<LogLine>} */
    this.log = new Feed("");
    /** @type {Feed<Sample>} */
    this.samples = new Feed("");
  }
}

/**
 * The latest items of something that is read with a cursor.
 * @template T
 */
export class Feed {
  /** @param {string} subject */
  constructor(subject) {
    this.subject = subject;
    this.isLoaded = false;
    /** @type {?number} */
    this.cursor = null;
    /**
     * Newest first.
     * @type {(T & {serial: number})[]}
     */
    this.items = [];
    /**
     * Why the coordinator gives none.
     * @type {?string}
     */
    this.withheld = null;
  }

  /**
   * The limit is for each kind, so that a flood of one does not push out the others.
   * @param {T[]} items @param {?number} cursor @param {number} limit @param {(item: T) => string} kindOf
   */
  add(items, cursor, limit, kindOf = () => "") {
    const first = (this.items[0]?.serial ?? 0) + 1;
    const numbered = items.map((item, index) => ({ ...item, serial: first + index }));
    /** @type {Map<string, number>} */
    const counts = new Map();
    this.items = [...numbered.reverse(), ...this.items].filter((item) => {
      const count = (counts.get(kindOf(item)) ?? 0) + 1;
      counts.set(kindOf(item), count);
      return count <= limit;
    });
    this.cursor = cursor;
    this.isLoaded = true;
  }
}

export const state = {
  /** @type {?Session} */
  session: null,
  /** @type {?Listing[]} */
  topologies: null,
  /** @type {?Watch} */
  watch: null,
  /**
   * For a cluster with no topology to watch.
   * @type {Machine[]}
   */
  workers: [],
  /**
   * Why the latest refresh failed.
   * @type {?string}
   */
  problem: null,
  /**
   * How the latest command is going.
   * @type {?Notice}
   */
  notice: null,
  /** Which samples to show. */
  sampleFilter: "All",
  /** How much history the charts show. */
  rangeMs: 120e3,
  /**
   * The time under the pointer in a chart.
   * @type {?number}
   */
  hoverMs: null,
  /** The width of the main column, which drawings are made to fit. */
  width: 0,
  areShortcutsOn: sessionStorage.getItem("spate-shortcuts") !== "off",
};

export const signals = new EventTarget();

export function redraw() {
  signals.dispatchEvent(new Event("redraw"));
}

export function refresh() {
  signals.dispatchEvent(new Event("refresh"));
  redraw();
}
