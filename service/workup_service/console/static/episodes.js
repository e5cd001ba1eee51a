// The ward's board: every work-up, those with a red flag first, and what each is waiting for.

import { ask, get } from "./api.js";
import {
  alertBox,
  announce,
  button,
  fill,
  form,
  h,
  labelled,
  pageHead,
  select,
  table,
} from "./dom.js";
import { episodeRow, HEADER } from "./episode-row.js";
import { keepFresh } from "./polling.js";
import { recall, remember } from "./tab.js";
import { clockTime, counted, since } from "./words.js";

const PAGE = 20;
const VIEW = "user.board";
const STATUSES = [
  ["", "Any status"],
  ["needs_decision", "Needs a decision"],
  ["inconclusive", "Referred or inconclusive"],
  ["awaiting_result", "Awaiting a result"],
  ["awaiting_test", "In progress"],
  ["diagnosed", "Answered"],
  ["ineligible", "Not eligible"],
  ["closed", "Closed"],
];
const ORDERS = [
  ["longest_wait", "Longest wait first"],
  ["newest", "Newest first"],
];

/** @param {Visit} visit */
export async function episodesPage({ signal }) {
  const { models } = await get("/models");
  /** @type {BoardView} */
  let view = recall(VIEW) ?? { filter: {}, page: 0 };
  /** @type {string} */
  let shown;
  const [alert, listing] = [alertBox(), h("div.listing", { tabindex: -1 })];
  const [summary, elsewhere, filters] = [h("p.note"), h("div", { role: "alert" }), h("div")];

  async function load() {
    const asked = view;
    const board = await ask("/worklist", {
      ...asked.filter,
      limit: PAGE,
      offset: PAGE * asked.page,
      unless: shown,
    });
    const rows = await Promise.all(board.sessions.map(episodeRow));
    if (view !== asked || signal.aborted) return;
    if (board.digest !== shown) draw(rows, board);
    shown = board.digest;
    for (const wait of listing.querySelectorAll("time"))
      wait.textContent = since(wait.dateTime, board.now);
    alert.textContent = "";
    const total = counted(
      board.total,
      view.filter.status === "closed" ? "closed work-up" : "open work-up",
    );
    fill(
      summary,
      h("b", isFiltered(view) ? `${total} found` : total),
      `, red flags first. As of ${clockTime(board.now)}.`,
    );
  }

  /** @param {Content[][]} rows @param {Api["Worklist"]} board */
  function draw(rows, { more, red_flags_elsewhere: flags }) {
    const focused = document.activeElement;
    const wasHere = listing.contains(focused);
    /** @param {number} page */
    const turn = (page) => go({ ...view, page }).then(() => listing.focus());
    const none =
      view.page || isFiltered(view) ? "No episodes match." : "No work-up has been begun yet.";
    fill(
      listing,
      rows.length ? table("Episodes", HEADER, rows, 4) : h("p.empty", none),
      pager(view.page, more, turn),
    );
    fill(
      elsewhere,
      flags > 0 &&
        h(
          "p.flag-banner",
          h("b", `Not on this page: ${counted(flags, "patient")} with a red flag.`),
          (view.page > 0 || isFiltered(view)) && button("Show the whole board", showAll),
        ),
    );
    if (wasHere)
      (
        [...listing.querySelectorAll("a")].find((link) => link.isEqualNode(focused)) ?? listing
      ).focus();
  }

  /** @param {BoardView} next */
  async function go(next) {
    [view, shown] = [next, undefined];
    remember(VIEW, view);
    try {
      await load();
      const count = listing.querySelectorAll("tbody tr").length;
      announce(`Page ${view.page + 1}: ${counted(count, "episode")}.`);
    } catch (error) {
      // Clear the list, or the previous filter's rows would look like this filter's results.
      fill(listing);
      alert.textContent = error.message;
    }
  }

  const drawFilters = () =>
    fill(
      filters,
      filterForm(models, view.filter, (filter) => go({ filter, page: 0 })),
    );

  async function showAll() {
    await go({ filter: { order: view.filter.order }, page: 0 });
    drawFilters();
    listing.focus();
  }

  await load();
  keepFresh(signal, load);
  return [
    pageHead("Episodes", summary),
    h("div.card.board", drawFilters(), alert, elsewhere, listing),
  ];
}

/** @param {BoardView} view */
const isFiltered = ({ filter }) => Boolean(filter.search || filter.status || filter.model);

/**
 * @param {Api["ModelSummary"][]} models
 * @param {BoardView["filter"]} chosen
 * @param {(filter: BoardView["filter"]) => unknown} apply
 */
function filterForm(models, chosen, apply) {
  const search = h("input", { type: "search", value: chosen.search, maxlength: 255 });
  const status = select(STATUSES, chosen.status);
  const names = models.map((each) => [each.name, each.title ?? each.name]);
  const model = select([["", "Any model"], ...names], chosen.model);
  const order = select(ORDERS, chosen.order);
  /** @param {Control} control */
  const given = (control) => control.value.trim() || undefined;
  const submit = () =>
    apply(
      /** @type {BoardView["filter"]} */ ({
        search: given(search),
        status: given(status),
        model: given(model),
        order: given(order),
      }),
    );
  for (const menu of [status, model, order]) menu.addEventListener("change", submit);
  // The field's × and Escape clear it without submitting, which would leave the list filtered.
  search.addEventListener("input", () => given(search) || submit());
  const fields = [
    labelled("Find a patient", search, "", h("div.inline", search, h("button", "Search"))),
    labelled("Status", status),
    labelled("Model", model),
    labelled("Order", order),
  ];
  return form(
    submit,
    h(
      "div.filters",
      fields.map((each) => each.element),
    ),
  );
}

/** @param {number} page @param {boolean} more @param {(page: number) => unknown} turn */
function pager(page, more, turn) {
  if (!page && !more) return null;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    button("Previous", () => turn(page - 1), { disabled: !page }),
    h("span.note", `Page ${page + 1}`),
    button("Next", () => turn(page + 1), { disabled: !more }),
  );
}
