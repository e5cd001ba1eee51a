// How a model is doing in use, beside what its evaluation led one to expect.

import { at, get, query } from "./api.js";
import { bar, card, h, table } from "./dom.js";
import { loadModel } from "./model.js";
import { modelHead, switcher } from "./models.js";
import { badge } from "./parts.js";
import { counted, list, percent, plain, unitName } from "./words.js";

const DAY_MS = 86_400_000;
/** @type {[number, string][]} */
const PERIODS = [
  [null, "All time"],
  [90, "90 days"],
  [30, "30 days"],
  [7, "7 days"],
];
/** @type {Record<string, string>} */
const FIGURES = {
  mean_cost: "Mean spend",
  accuracy: "Accuracy",
  sensitivity: "Sensitivity",
  specificity: "Specificity",
  inconclusive: "No diagnosis",
};
const REFERRALS =
  "A referred patient counts as found in sensitivity, and as no false alarm in specificity.";
const MOST_ROWS = 12;
const DISPOSITIONS = { rule_out: "Ruled out", rule_in: "Ruled in", refer: "Referred" };
/** @type {Record<Api["FindingDrift"]["status"], Badge>} */
const DRIFT = {
  drifted: ["caution", "Drifted"],
  stable: ["open", "No drift found"],
  too_few: ["closed", "Too few to tell"],
};

/** @param {Visit} visit */
export async function monitoringPage({ name, parameters, signal }) {
  const model = await loadModel(name, parameters.get("version"));
  const { version } = model;
  const days = Number(parameters.get("days")) || null;
  const since = days && new Date(Date.now() - days * DAY_MS).toISOString();
  const asked = parameters.has("shadow") ? parameters.get("shadow") === "true" : undefined;
  const report = await get("/models/{name}/monitoring", { name, version, since, shadow: asked });
  const { shadow, volume } = report;
  /** @param {{days?: number, shadow?: boolean}} change */
  const address = (change) =>
    at`#/models/${name}/monitoring` + query({ version, days, shadow, ...change });
  const periods = PERIODS.map(([each, text]) => [address({ days: each }), text, each === days]);
  const kinds = [
    [address({ shadow: false }), `Live use (${volume.live})`, !shadow],
    [address({ shadow: true }), `Silent trial (${volume.in_trial})`, shadow],
  ];
  const content = report.volume.sessions
    ? h(
        "div.stack",
        driftWarning(report, model),
        tiles(report, model),
        pathwayAlone(report, model),
        againstExpected(report, model),
        dispositions(report, model),
        h(
          "div.halves",
          h(
            "div.stack",
            outcomes(report, model),
            usage(report, model),
            repeats(report, model),
            derived(report, model),
            unmapped(report),
          ),
          drift(report),
        ),
      )
    : h("p.card.empty", "This version has no work-ups in this period.");
  return [
    await modelHead(model, "monitoring", signal),
    h(
      "div.switchers",
      (shadow || volume.in_trial > 0) && switcher("Work-ups", kinds),
      switcher("Period", periods),
    ),
    content,
  ];
}

/** @param {Api["Interval"]} figure */
function estimate(figure, words = percent) {
  if (!figure) return [h("b", "–")];
  if (figure.range) {
    return [h("b", figure.range.map((end) => words(end)).join(" to ")), h("small", "Only a range")];
  }
  return [
    h("b", words(figure.value)),
    figure.low !== null && h("small", `${words(figure.low)} to ${words(figure.high)}`),
  ];
}

/** @param {Api["Monitoring"]} report @param {Model} model */
function driftWarning({ drift: { drifted } }, model) {
  const titles = list(drifted.map((name) => model.finding(name).title));
  return (
    drifted.length > 0 &&
    h("ul.warnings", h("li", `These findings no longer look as they did in training: ${titles}.`))
  );
}

/** @param {Api["Monitoring"]} report @param {Model} model */
function tiles({ shadow, volume, spend, advice, outcomes: scored }, model) {
  /** @param {string} name @param {...Content} content */
  const tile = (name, ...content) => h("div.card", h("dt", name), h("dd", content));
  const sample =
    volume.analysed < volume.sessions &&
    ` Figures rest on the newest ${counted(volume.analysed, "work-up")}.`;
  return h(
    "div",
    h(
      "dl.tiles",
      tile(
        "Work-ups",
        h("b", volume.sessions.toLocaleString("en")),
        h("small", `${spend.finished} finished`),
      ),
      tile(
        shadow ? "The doctors' mean spend" : "Mean spend",
        estimate(spend.mean, (amount) => model.money(amount)),
      ),
      shadow
        ? tile("Advice shown", h("b", "None"), h("small", "A silent trial"))
        : tile("Advice followed", estimate(advice.followed_rate)),
      tile("No diagnosis", estimate(advice.inconclusive_rate)),
      tile("Outcome recorded", estimate(scored.coverage)),
      tile("Accuracy", estimate(scored.accuracy)),
    ),
    h(
      "p.hint",
      "Small figures are 95% intervals. Cancelled work-ups are left out. Accuracy includes best guesses, and rests on every test that was done. Outcomes that were not recorded are estimated from similar patients; where none was recorded, only a range can be given.",
      sample,
    ),
  );
}

/** @param {Api["Monitoring"]} report @param {Model} model */
function pathwayAlone({ pathway_alone: alone }, model) {
  /** @param {string} title @param {Api["Arm"]} arm */
  const row = (title, { mean_spend: spend, outcomes: scored }) => [
    title,
    estimate(spend, (amount) => model.money(amount)),
    ...[scored.accuracy, scored.sensitivity, scored.specificity].map((each) => estimate(each)),
  ];
  const header = ["Tests", "Mean spend", "Accuracy", "Sensitivity", "Specificity"];
  const rows = [row("The pathway's own", alone.pathway), row("All that were done", alone.as_done)];
  const lacking = Object.entries(alone.lacking).map(
    ([test, count]) => `${model.testTitle(test)} (${count})`,
  );
  return card(
    "The pathway alone",
    table("The pathway alone", header, rows, 1),
    alone.saving && h("p", savingWords(alone.saving, model)),
    lacking.length > 0 &&
      h(
        "p",
        `In ${counted(alone.not_worked_out, "work-up")}, the pathway needs a test that was not done, so its result is estimated from similar patients: ${list(lacking)}.`,
      ),
    h(
      "p.hint",
      `Both rows are the model's answers for the same ${counted(alone.worked_out + alone.not_worked_out, "work-up")}. `,
      alone.pathway.dispositions && REFERRALS,
    ),
  );
}

/** @param {Api["Interval"]} saving @param {Model} model */
function savingWords({ value, low, high }, model) {
  const change = `The pathway alone would have spent ${model.money(Math.abs(value))} ${value < 0 ? "more" : "less"} a patient.`;
  return [
    h("b", change),
    low !== null && ` The saving is between ${model.money(low)} and ${model.money(high)}.`,
  ];
}

/** @param {Api["Monitoring"]} report @param {Model} model */
function dispositions({ dispositions: counts, red_flags: flags }, model) {
  if (!counts) return null;
  const { positive } = model.catalogue;
  const rows = Object.entries(DISPOSITIONS)
    .filter(([key]) => key in counts)
    .map(([key, title]) => {
      const { sessions, share, confirmed, ill } = counts[key];
      return [title, sessions, estimate(share), confirmed, ill ?? "–"];
    });
  const ill = positive === null ? "Ill" : `Of those, ${model.diagnosisTitle(positive)}`;
  const fired = Object.entries(flags);
  return card(
    "Rule out, rule in or refer",
    table("Answers", ["Answer", "Work-ups", "Share", "Outcome recorded", ill], rows, 1),
    fired.length > 0 && table("Red flags", ["Red flag", "Work-ups"], fired, 1),
  );
}

/** @param {Api["Monitoring"]} report */
function unmapped({ unmapped_codes: codes }) {
  if (!codes.length) return null;
  return card(
    "Unmapped codes",
    h("p.note", "Results that came under these codes were not used. The catalogue may lack them."),
    longTable(
      "Unmapped codes",
      ["Code", "Times"],
      codes.map(({ code, count }) => [code, count]),
      1,
    ),
  );
}

/**
 * The first rows, and the rest on request: 49 diagnoses make hundreds of pairs.
 * @param {string} label
 * @param {string[]} header
 * @param {Content[][]} rows
 * @param {number} figuresFrom
 */
function longTable(label, header, rows, figuresFrom) {
  const rest = rows.slice(MOST_ROWS);
  return [
    table(label, header, rows.slice(0, MOST_ROWS), figuresFrom),
    rest.length > 0 &&
      h(
        "details",
        h("summary", `${rest.length} more`),
        table(`More: ${label}`, header, rest, figuresFrom),
      ),
  ];
}

/** @param {Api["Monitoring"]} report @param {Model} model */
function againstExpected({ by_error_price: prices, dispositions: refers }, model) {
  /** @param {Api["Comparison"]} comparison */
  const row = ({ figure, expected, observed }) => {
    const words = figure === "mean_cost" ? model.money.bind(model) : percent;
    return [FIGURES[figure], estimate(expected, words), estimate(observed, words)];
  };
  const tables = prices
    .filter((price) => price.against_expected.length)
    .map(({ error_price: price, pathway_alone: alone, against_expected: compared }) => {
      const title = `At an error price of ${model.money(price)}`;
      const header = [
        title,
        "Expected",
        `The pathway alone, in ${counted(alone.worked_out + alone.not_worked_out, "work-up")}`,
      ];
      return table(title, header, compared.map(row), 1);
    });
  if (!tables.length) return null;
  return card(
    "Against the evaluation",
    tables,
    h(
      "p.hint",
      "The evaluation charges for every test. Here, results known at the start are free. ",
      refers && REFERRALS,
    ),
  );
}

/** @param {Api["Monitoring"]} report @param {Model} model */
function outcomes({ outcomes: { scored, confusion } }, model) {
  if (!scored)
    return card("Outcomes", h("p.note", "No finished work-up has a recorded outcome yet."));
  const pairs = model.labels.flatMap((truth) =>
    model.labels.map((given) => ({ truth, given, count: confusion[truth][given] })),
  );
  const rows = pairs
    .filter(({ count }) => count > 0)
    .sort((a, b) => b.count - a.count)
    .map(({ truth, given, count }) => [
      model.diagnosisTitle(truth),
      truth === given ? "The same" : model.diagnosisTitle(given),
      count,
    ]);
  return card(
    "Outcomes",
    longTable("Outcomes", ["Confirmed", "Answer or best guess", "Work-ups"], rows, 2),
  );
}

/** @param {Api["Monitoring"]} report @param {Model} model */
function usage({ spend, volume }, model) {
  const used = Object.entries(spend.tests)
    .filter(([, count]) => count > 0)
    .sort((a, b) => b[1] - a[1]);
  const rows = used.map(([test, count]) => [
    model.testTitle(test),
    bar(count / volume.analysed),
    count,
  ]);
  const content = rows.length
    ? longTable("Tests charged", ["Test", "Share of work-ups", "Times"], rows, 2)
    : h("p.note", "None yet.");
  return card("Tests charged", content);
}

/** @param {Api["Monitoring"]} report */
function drift({ drift: { findings } }) {
  const order = Object.keys(DRIFT);
  const rows = findings
    .filter((finding) => finding.values > 0)
    .sort((a, b) => order.indexOf(a.status) - order.indexOf(b.status))
    .map((finding) => [
      finding.title,
      badge(...DRIFT[finding.status]),
      finding.values,
      finding.outside_training_range ?? "–",
      finding.psi?.toFixed(2) ?? "–",
    ]);
  const header = ["Finding", "Verdict", "Values", "Out of range", "Shift"];
  const note =
    "Each finding in use, against the training patients. Shift is the population stability index.";
  return card("Drift", h("p.note", note), longTable("Drift", header, rows, 2));
}

/** @param {Api["Monitoring"]} report @param {Model} model */
function repeats(report, model) {
  const rows = Object.entries(report.repeats).map(([test, counts]) => [
    model.testTitle(test),
    counts.in_time,
    counts.missed,
    counts.outside_window,
  ]);
  const note = "A missed repeat was advised or ordered, and its window passed with no result.";
  const header = ["Repeat", "In time", "Missed", "Sample outside the window"];
  return (
    rows.length > 0 &&
    card("Repeated tests", h("p.note", note), table("Repeated tests", header, rows, 1))
  );
}

/** @param {Api["Monitoring"]} report @param {Model} model */
function derived(report, model) {
  const rows = Object.entries(report.derived).map(([name, { exact, ranges, quartiles }]) => {
    const { title, unit } = model.finding(name);
    const [low, median, high] = (quartiles ?? []).map((each) => plain(each, 3));
    return [
      title,
      exact,
      ranges,
      quartiles ? [h("b", `${median} ${unitName(unit)}`), h("small", `${low} to ${high}`)] : "–",
    ];
  });
  const header = ["Finding", "Values", "Only a range", "Median and quartiles"];
  return rows.length > 0 && card("Derived findings", table("Derived findings", header, rows, 1));
}
