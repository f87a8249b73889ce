/* Requests to the coordinator. */
import { storedToken } from "./token.js";

/** Commands have no limit, since they return only once their handoff is complete. */
const READ_TIMEOUT_MS = 10e3;

export class ApiError extends Error {
  /** @param {number} status The HTTP status, or 0 for no answer @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} options @returns {Promise<any>} */
async function request(path, options) {
  const token = storedToken() ?? "";
  if (!/^[!-~]+$/.test(token)) throw new ApiError(401, "That is not a token.");
  const headers = { ...options.headers, Authorization: `Bearer ${token}` };
  let response, answer;
  try {
    response = await fetch(`api/v1/${path}`, { ...options, headers, cache: "no-store" });
    answer = await response.json();
  } catch {
    throw new ApiError(0, "The coordinator does not answer.");
  }
  if (!response.ok) throw new ApiError(response.status, answer.error);
  return answer;
}

/** @param {string[]} path */
const joined = (path) => path.map(encodeURIComponent).join("/");

/** @param {string[]} path @param {Record<string, string | number | boolean | null>} query Nulls are left out */
export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const patience = new AbortController();
  setTimeout(() => patience.abort(), READ_TIMEOUT_MS);
  return request(joined(path) + (given.length ? `?${search}` : ""), { signal: patience.signal });
}

/** @param {string[]} path @param {object} body */
export function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return request(joined(path), { method: "POST", headers, body: JSON.stringify(body) });
}
