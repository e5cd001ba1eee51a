// A console that was launched from a patient's chart: their banner, and the way to their work-up.

import { at, get, query } from "./api.js";
import { launchId } from "./credential.js";
import { factList, fill, h } from "./dom.js";
import { birthDate } from "./words.js";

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
  // The service keeps a launch to its patient, so there is no list of others to offer.
  document.querySelector('[data-section="episodes"]').toggleAttribute("hidden", true);
}

/** Where a launch lands: on the patient's one open work-up, or else on starting or choosing one. */
export async function landingAddress() {
  const { sessions, model } = await loadChart();
  const open = sessions.filter((session) => !model || session.model.name === model);
  return open.length === 1 ? at`#/episodes/${open[0].id}` : `#/${query({ model })}`;
}
