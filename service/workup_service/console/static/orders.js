// The advised tests that must still be ordered. workup itself orders nothing: it sends drafts to the
// record system where the launch allows that, and otherwise says that the order must be placed.

import { get } from "./api.js";
import { alertBox, button, fill, h } from "./dom.js";
import { askRecordSystem, recordWindow } from "./messaging.js";
import { recall, remember } from "./tab.js";
import { list } from "./words.js";

/** @param {Session} session */
const slotOf = (session) => `user.drafts.${session.id}`;

/**
 * The scratchpad location of each test's draft order, kept so that no draft is sent twice.
 * @param {Session} session @returns {Map<string, string>}
 */
const sentDrafts = (session) => new Map(recall(slotOf(session)));

/** @param {Workup} workup */
export function ordersPanel(workup) {
  const place = h("div.orders", { role: "status" });
  get("/sessions/{id}/orders", { id: workup.session.id }).then(
    ({ orders, messaging }) => {
      // A draft that has been signed is forgotten, since its test may be advised again.
      const drafts = [...sentDrafts(workup.session)];
      const unsigned = drafts.filter(([test]) => orders.some((order) => order.test === test));
      if (unsigned.length < drafts.length) remember(slotOf(workup.session), unsigned);
      if (!orders.length) return;
      if (messaging && recordWindow()) showDrafts(workup, place, orders, messaging);
      else fill(place, toPlace(workup.model, orders));
    },
    () => fill(place, h("p", "workup orders nothing. Place any order in the record system.")),
  );
  return place;
}

/** @param {Model} model @param {Api["OrderToPlace"][]} orders */
const titles = (model, orders) => list(orders.map(({ test }) => model.testTitle(test)));

/** @param {Model} model @param {Api["OrderToPlace"][]} orders */
function toPlace(model, orders) {
  const marked = orders.filter((order) => order.marked);
  if (!marked.length) return h("p", "Place the order in the record system: workup orders nothing.");
  return h(
    "p.unplaced",
    h("b", "The order must still be placed in the record system, "),
    `unless that has been done. workup has seen no order for ${titles(model, marked)}.`,
  );
}

/**
 * @param {Workup} workup @param {HTMLElement} place
 * @param {Api["OrderToPlace"][]} orders @param {Api["Messaging"]} messaging
 */
function showDrafts({ session, model }, place, orders, messaging) {
  const sent = sentDrafts(session);
  const alert = alertBox();
  let busy = false;

  /** @param {Api["OrderToPlace"][]} chosen */
  async function send(chosen) {
    if (busy) return;
    busy = true;
    fill(alert);
    for (const order of chosen) {
      const reply = await askRecordSystem(messaging, "scratchpad.create", {
        resource: order.draft,
      });
      if (!/^2\d\d/.test(reply?.status)) {
        const title = model.testTitle(order.test);
        alert.textContent = reply
          ? `The record system refused the draft for ${title}. Place that order there yourself.`
          : `The record system did not answer. Look there for a draft of ${title} before you send it again.`;
        break;
      }
      remember(slotOf(session), [...sent.set(order.test, reply.location)]);
    }
    busy = false;
    draw();
    const draftOrderLocations = orders.map(({ test }) => sent.get(test)).filter(Boolean);
    if (alert.textContent || !draftOrderLocations.length) return;
    // The reply is ignored: a record system may have no review page, and has the drafts anyway.
    const review = { activityType: "order-review", activityParameters: { draftOrderLocations } };
    askRecordSystem(messaging, "ui.launchActivity", review);
  }

  function draw() {
    const unsent = orders.filter(({ test }) => !sent.has(test));
    const line = unsent.length
      ? [
          h("p", h("b", "Not ordered yet: "), `${titles(model, unsent)}.`),
          button("Send as draft orders", () => send(unsent), { class: "primary" }),
        ]
      : [
          h(
            "p",
            h("b", "Sign the drafts in the record system. "),
            `Until then, there is no order for ${titles(model, orders)}.`,
          ),
          button("Send again", () => send(orders)),
        ];
    fill(place, h("div.drafts", line), alert);
  }
  draw();
}
