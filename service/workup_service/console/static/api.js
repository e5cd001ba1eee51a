// Calls the service. Addresses are relative, so a proxy may serve it under any path.

import { credential } from "./credential.js";
import { signIn } from "./sign-in.js";

const TIMEOUT_MS = 60_000;
const NOT_SAVED =
  "This was not saved, since the sign-in had ended. Check it, and send it again to record it under your name.";

/** A refusal, or no answer at all. */
export class Problem extends Error {
  constructor({ detail, code, errors = [] }) {
    super(detail);
    this.code = code;
    this.errors = errors;
  }
}

/** A path whose parts are escaped: at`models/${name}`. */
export const at = (strings, ...parts) =>
  String.raw({ raw: strings }, ...parts.map(encodeURIComponent));

export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const get = async (path, parameters = {}) => (await send(path + query(parameters))).json();

export const getText = async (path, parameters) => (await send(path + query(parameters))).text();

/** A read whose terms name a patient, and so must stay out of the address. */
export async function ask(path, terms) {
  const headers = { "Content-Type": "application/json" };
  return (await send(path, { method: "POST", body: JSON.stringify(terms), headers })).json();
}

// A request that got no answer keeps its Idempotency-Key, so that a retry cannot apply it twice.
let unanswered = {};

export async function post(path, fields, revision) {
  const body = JSON.stringify(fields);
  const request = JSON.stringify([path, body, revision]);
  if (unanswered.request !== request) unanswered = { request, key: randomKey() };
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
}

async function send(path, options = {}, isChange = false) {
  const secret = credential();
  const headers = { ...options.headers, ...(secret && { Authorization: `Bearer ${secret}` }) };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { ...options, headers, signal }).catch(() => null);
  if (response?.ok) return response;
  if (response?.status === 401) {
    await signIn(secret, isChange);
    // Whoever has signed in may not be who made the change, and it would be recorded as theirs.
    if (isChange) throw new Problem({ code: "signed_out", detail: NOT_SAVED });
    return send(path, options);
  }
  const problem = await response?.json().catch(() => null);
  if (problem?.detail && response.status < 500) throw new Problem(problem);
  const detail = problem?.detail ?? "The service did not answer.";
  throw new Problem({ code: "no_answer", detail: `${detail} It is safe to try again.` });
}

// crypto.randomUUID is missing from pages that are served without TLS.
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
