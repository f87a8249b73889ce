/* What the API answers, for the type checker. This is no module, so every file sees these names. */

/**
 * @typedef {{name: string, role: "admin" | "viewer"}} Session
 * @typedef {{name: string, state: string, submitted: string}} Listing
 * @typedef {{time_ms: number, status: Status, workers: Machine[]}} Frame
 * @typedef {{name: string, state: string, site?: ?string, host: string, tasks: number, cores: number,
 *            cores_used: number, trusted?: boolean, problem?: string}} Machine
 * @typedef {{from: string, stream: string, to: string, grouping: string, chained: boolean, rate: number,
 *            blocked: number}} Edge
 * @typedef {{time: string, kind: string, operator: ?string, from: ?number, to: ?number,
 *            reason: ?string}} JobEvent
 * @typedef {{stream: "rows" | "messages", text: string}} LogLine
 * @typedef {{name: string, scheme: ?string, text: ?string}} SampleValue
 * @typedef {{time: string, task: number, kind: string, stream: ?string, values?: SampleValue[],
 *            text?: string}} Sample
 * @typedef {{side: "provider" | "server" | "consumer", name: string, text: string}} Policy
 * @typedef {{parallelism: number, busy: number, rate: number, latency_ms: number, backlog: number}} Measures
 * @typedef {{time_ms: number, rate_in: number, rate_out: number, operators: Record<string, Measures>}} Point
 * @typedef {{first_ms: ?number, last_ms: ?number, points: Point[]}} Series
 */

/**
 * @typedef {object} Status
 * @property {string} name
 * @property {string} state
 * @property {number} restarts
 * @property {?number} checkpoint_age_ms
 * @property {Record<string, Operator>} operators
 * @property {Edge[]} edges
 * @property {{rate_in: number, rate_out: number}} summary
 * @property {?{rows: number, rows_left: number}} progress
 * @property {string} [error]
 * @property {string} [restart_cause]
 * @property {string} [waiting_for]
 * @property {string} [checkpoint_error]
 */

/**
 * @typedef {object} Operator
 * @property {string} use
 * @property {"spout" | "bolt" | "sink"} kind
 * @property {string} chain
 * @property {number} parallelism
 * @property {?Scale} scale
 * @property {number} rows_in
 * @property {number} rows_out
 * @property {number} rate_in
 * @property {number} rate_out
 * @property {number} rejected
 * @property {number} late
 * @property {number} backlog
 * @property {?string} watermark
 * @property {{name: string, type: string, scheme: ?string}[]} fields
 * @property {Record<string, ?string>} live
 * @property {Record<string, number>} metrics
 * @property {{key: string, share: number, task: number}[]} hot_keys
 * @property {Policy[]} [policies]
 * @property {{state: string, reason: ?string, since: string}} [connection]
 * @property {Task[]} tasks
 */

/**
 * @typedef {{min: number, max: number, out: Thresholds, in: Thresholds, for: string, cooldown: string,
 *            target: number, catch_up: string}} Scale
 * @typedef {Record<string, string | number>} Thresholds
 */

/**
 * @typedef {object} Task
 * @property {number} id
 * @property {string} worker
 * @property {?string} config
 * @property {number} busy
 * @property {number} blocked
 * @property {number} cpu
 * @property {number} rate
 * @property {number} state_bytes
 * @property {number} key_groups
 * @property {{p50_ms: number, p90_ms: number, p99_ms: number, max_ms: number}} latency
 * @property {Record<string, number>} tuples
 * @property {Record<string, number>} values
 */

/**
 * What dom.js draws.
 * @typedef {string | number | boolean | null | undefined | ((event: any) => unknown)} Attribute
 * @typedef {{tag: string, attributes: Record<string, Attribute>, children: View[]}} Shape
 * @typedef {Shape | string | number | false | null | undefined | Views} View
 * @typedef {{length: number, [index: number]: View}} Views
 */
