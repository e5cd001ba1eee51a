// A console that was launched from a patient's chart: their banner, and the way to their work-up.

import { at, get, query } from "./api.js";
import { launchId } from "./credential.js";
import { factList, fill, h } from "./dom.js";
import { birthDate } from "./words.js";

const DAY_MS = 24 * 3600_000;

let bannerShown = false;

/** The launched patient and their open work-ups, or null outside a chart. */
export async function loadChart() {
  if (!launchId()) return null;
  const chart = await get("/chart");
  showBanner(chart.patient);
  return chart;
}

export const loadBanner = () => bannerShown || loadChart();

/** @param {Api["Banner"]} patient */
function showBanner({ name, birth_date: born, numbers }) {
  const banner = document.getElementById("patient");
  const facts = [["Born", born ? birthDate(born) : "not recorded"], ...numbers];
  fill(banner, h("b", name ?? "No name recorded"), factList(facts));
  banner.dataset.words = `${name ?? "No name recorded"} · born ${facts[0][1]}`;
  banner.hidden = false;
  bannerShown = true;
  // A launch reaches only its own patient, so hide the list of episodes.
  document.querySelector('[data-section="episodes"]').toggleAttribute("hidden", true);
}

/**
 * The page that a launch opens: the patient's one open work-up or, with none, one closed in the
 * last day. Otherwise it is the page for starting or choosing a work-up.
 */
export async function landingAddress() {
  const { sessions, closed, model } = await loadChart();
  /** @param {Session} session */
  const isOfModel = (session) => !model || session.model.name === model;
  const open = sessions.filter(isOfModel);
  const recent = closed.find(
    (each) => isOfModel(each) && Date.now() - Date.parse(each.closed.at) < DAY_MS,
  );
  const found = open.length ? open.length === 1 && open[0] : recent;
  return found ? at`#/episodes/${found.id}` : `#/${query({ model })}`;
}
