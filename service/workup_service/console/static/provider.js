// The browser's half of a sign-in through the hospital's provider, or of a launch from a chart.

import {
  dropCredential,
  endSignIn,
  forgetUse,
  isUsedInAnotherTab,
  setCredential,
} from "./credential.js";
import { forget, recall, remember } from "./tab.js";

/**
 * @template {"start" | "finish"} Step
 * @param {Step} step
 * @param {Sent<`/sign-in/${Step}`>} fields
 * @returns {Promise<Step extends "start" ? Api["SignInAttempt"] : Api["IssuedToken"]>}
 */
async function call(step, fields) {
  const response = await fetch(`sign-in/${step}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fields),
  }).catch(/** @returns {null} */ () => null);
  const reply = await response?.json().catch(/** @returns {null} */ () => null);
  if (!response?.ok) throw new Error(reply?.detail ?? "The service did not answer.");
  return reply;
}

/**
 * Leave for the provider's page. `launch` is the record system's `iss` and `launch`, if any.
 * @param {{iss: string, launch: string}} [launch]
 */
export async function goToProvider(launch) {
  const { url, secret } = await call("start", { ...launch, ask_again: !isUsedInAnotherTab() });
  remember("attempt", { secret, iss: launch?.iss, page: location.hash });
  location.replace(url);
  await new Promise(() => {});
}

/** @param {URLSearchParams} parameters */
async function launchFromChart(parameters) {
  // End the previous sign-in first, so that a failed launch cannot show the previous patient.
  endSignIn(recall("credential")?.secret);
  dropCredential();
  for (const name of ["credential", "user.", "attempt", "notice"]) forget(name);
  const [iss, launch] = [parameters.get("iss"), parameters.get("launch")];
  showAddress(iss ?? "");
  if (!iss || !launch) throw new Error("The record system's launch lacks iss or launch.");
  await goToProvider({ iss, launch });
}

/** @param {URLSearchParams} parameters */
async function returnFromProvider(parameters) {
  const attempt = recall("attempt");
  forget("attempt");
  dropCredential();
  showAddress(attempt?.iss, attempt?.page);
  if (parameters.has("error"))
    throw new Error(`The provider did not sign you in (${parameters.get("error").slice(0, 60)}).`);
  if (!attempt) throw new Error("This tab began no sign-in.");
  const { secret, iss } = attempt;
  const [code, state] = [parameters.get("code"), parameters.get("state")];
  setCredential((await call("finish", { secret, iss, code, state })).token, !iss);
}

/**
 * Takes the provider's code out of the address, and gives a launch an address of its own.
 * @param {string} iss
 */
function showAddress(iss, page = "") {
  const launch = iss === undefined ? "" : `?chart=${crypto.getRandomValues(new Uint32Array(1))}`;
  history.replaceState(null, "", `./${launch}${page}`);
}

/** If the URL is a step of a launch or a sign-in, carries on with that step. */
export async function arrive() {
  /** @type {Record<string, (parameters: URLSearchParams) => Promise<void>>} */
  const steps = { launch: launchFromChart, "signed-in": returnFromProvider };
  const step = steps[location.pathname.split("/").pop()];
  try {
    await step?.(new URLSearchParams(location.search));
  } catch (error) {
    // The provider may remember the person who was refused, and must ask the next one who they are.
    forgetUse();
    remember("notice", error.message);
  }
}
