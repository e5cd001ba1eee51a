// Calls the service. Addresses are relative, so a proxy may serve it under any path.

import { credential } from "./credential.js";
import { signIn } from "./sign-in.js";

const TIMEOUT_MS = 60_000;

/** An error reply from the service, or a request that got no reply. */
export class Problem extends Error {
  /** @param {{detail: string, code: string, errors?: Api["Fault"][]}} problem */
  constructor({ detail, code, errors = [] }) {
    super(detail);
    this.code = code;
    this.errors = errors;
  }
}

/**
 * A path whose parts are escaped: at`models/${name}`.
 * @param {TemplateStringsArray} strings @param {...string} parts
 */
export const at = (strings, ...parts) =>
  String.raw({ raw: strings }, ...parts.map(encodeURIComponent));

/** @param {Record<string, any>} parameters */
export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/**
 * The URL of a route such as "/models/{name}". Parameters that are not in the path go in the query.
 * @param {string} route @param {Record<string, any>} parameters
 */
function addressOf(route, parameters) {
  const rest = { ...parameters };
  const path = route.slice(1).replace(/{(\w+)}/g, (_, name) => {
    delete rest[name];
    return encodeURIComponent(parameters[name]);
  });
  return path + query(rest);
}

/** @type {Get} */
export const get = async (route, parameters) => (await send(addressOf(route, parameters))).json();

/** @type {GetText} */
export const getText = async (route, parameters) =>
  (await send(addressOf(route, parameters))).text();

/**
 * A read that is sent as a POST, because its terms name a patient and must stay out of the URL.
 * @type {Post}
 */
export const ask = async (route, terms) => {
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", body: JSON.stringify(terms), headers };
  return (await send(addressOf(route, {}), options)).json();
};

// A request that got no answer keeps its Idempotency-Key, so that a retry cannot apply it twice.
/** @type {{request?: string, key?: string}} */
let unanswered = {};

/** @type {Post} */
export const post = async (route, fields, { id, revision } = {}) => {
  const path = addressOf(route, { id });
  const body = JSON.stringify(fields);
  const request = JSON.stringify([path, body, revision]);
  if (unanswered.request !== request) unanswered = { request, key: randomKey() };
  /** @type {Record<string, string>} */
  const headers = { "Content-Type": "application/json", "Idempotency-Key": unanswered.key };
  if (revision) headers["If-Match"] = `"${revision}"`;
  try {
    const reply = await (await send(path, { method: "POST", body, headers }, true)).json();
    unanswered = {};
    return reply;
  } catch (error) {
    if (error instanceof Problem && error.code !== "no_answer") unanswered = {};
    throw error;
  }
};

/** @param {string} path @param {RequestInit} options @returns {Promise<Response>} */
async function send(path, options = {}, isChange = false) {
  const secret = credential();
  const headers = { ...options.headers, ...(secret && { Authorization: `Bearer ${secret}` }) };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { ...options, headers, signal }).catch(
    /** @returns {null} */ () => null,
  );
  if (response?.ok) return response;
  if (response?.status === 401) {
    await signIn(secret, isChange);
    return send(path, options);
  }
  const problem = await response?.json().catch(/** @returns {null} */ () => null);
  if (problem?.detail && response.status < 500) throw new Problem(problem);
  const detail = problem?.detail ?? "The service did not answer.";
  throw new Problem({ code: "no_answer", detail: `${detail} It is safe to try again.` });
}

// crypto.randomUUID is missing from pages that are served without TLS.
export const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
