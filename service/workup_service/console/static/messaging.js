// SMART Web Messaging: asks the record system's own page, which framed or opened the console.

import { randomKey } from "./api.js";

// Chosen by hand: the record system may ask its own server before it answers.
const TIMEOUT_MS = 20_000;

/** @returns {Window} */
export const recordWindow = () => (parent === self ? opener : parent);

/**
 * Resolves with the reply's payload, or with null if none comes.
 * @param {Api["Messaging"]} messaging @param {string} messageType @param {object} payload
 * @returns {Promise<{status?: string, location?: string}>}
 */
export function askRecordSystem({ origin, handle }, messageType, payload) {
  const [messageId, signal] = [randomKey(), AbortSignal.timeout(TIMEOUT_MS)];
  return new Promise((done) => {
    /** @param {MessageEvent} event */
    const listen = (event) => {
      if (event.origin === new URL(origin).origin && event.data?.responseToMessageId === messageId)
        done(event.data.payload ?? {});
    };
    addEventListener("message", listen, { signal });
    signal.addEventListener("abort", () => done(null));
    const message = { messagingHandle: handle, messageId, messageType, payload };
    recordWindow().postMessage(message, origin);
  });
}
