// The model's flowchart, with the patient's way through it.

import { getText } from "./api.js";
import { button, card, h, openDialog } from "./dom.js";

// The one place where text is read as markup: the service builds this SVG as a tree.
const asIs = { createHTML: (/** @type {string} */ text) => text };
const markup = globalThis.trustedTypes?.createPolicy("flowchart", asIs) ?? asIs;

const SMALLEST_SCALE = 0.95;
const SMALLEST_PROTOCOL_SCALE = 0.68;
const KEYS = { passed: "Passed", here: "This patient", onward: "Advised next" };

/**
 * The drawing, or a sentence on why there is none. The work-up can go on without it.
 * @param {Model} model @param {number} errorPrice
 */
export async function loadFlowchart(model, errorPrice) {
  if (!model.nodes(errorPrice).length) return "This model's method has no pathway to draw.";
  try {
    const wanted = { name: model.name, version: model.version, error_price: errorPrice };
    const text = await getText("/models/{name}/flowchart", wanted);
    return new DOMParser().parseFromString(markup.createHTML(text), "image/svg+xml")
      .documentElement;
  } catch {
    return "The flowchart could not be loaded.";
  }
}

/** @param {Workup} workup */
export function pathwayPanel(workup) {
  const { flowchart } = workup;
  const content =
    typeof flowchart === "string"
      ? h("p.note", flowchart)
      : [place(workup), chart(workup), legend(workup), rule(workup)];
  const panel = card("Pathway", content);
  panel.classList.add("pathway");
  return panel;
}

/** @param {Workup} workup */
function place({ session, model }) {
  const done = testsDone(session, model);
  const start = model.nodes(session.error_price)[0].tests;
  const starting = !session.explanation.steps && start.includes(session.next?.test);
  if (starting && done.every((test) => start.includes(test))) {
    return h("p.note", "The pathway begins once its first findings are in.");
  }
  if (session.on_pathway) {
    return h("p.note", `This patient is at step ${session.node}. Counts are of training patients.`);
  }
  /** @param {PathwayNode} node */
  const handsOver = ({ navigator, tests }) =>
    navigator && tests.every((test) => done.includes(test));
  if (model.nodes(session.error_price).some(handsOver))
    return h(
      "p.note",
      "Past the chart's last steps, each test is chosen from this patient's own results.",
    );
  return h(
    "p.off",
    h("b", "Off the pathway. "),
    "The advice is worked out for this patient's own results, and does not follow the chart.",
  );
}

const keys = () =>
  Object.entries(KEYS).map(([kind, text]) =>
    h(`span.key.${kind}`, { "aria-hidden": "true" }, text),
  );

/** @param {Workup} workup */
function legend(workup) {
  const enlarge = () =>
    openDialog("Pathway", h("div.legend", keys()), chart(workup)).classList.add("large");
  return h("div.legend", keys(), button("Enlarge", enlarge, { class: "link" }));
}

/**
 * The step's rule in words. It only approximates the policy, so its agreement is shown too.
 * @param {Workup} workup
 */
function rule({ session, model }) {
  const node = model.nodes(session.error_price).find(({ id }) => id === session.node);
  const words = node?.rule;
  // Beside an inconclusive answer, "stop: X" would read as the diagnosis.
  if (!words || session.diagnosis?.conclusive === false) return null;
  return h(
    "details.rule",
    h("summary", "The rule at this step"),
    h(
      "ul",
      words.lines.map((line) => h("li", line)),
    ),
    h(
      "p.hint",
      node.step
        ? "These words are the protocol itself. Clinical rules, such as a red flag, override it."
        : `These words fit ${Math.floor(100 * words.fidelity)}% of the decisions made here in training. Where they differ from the advice, the advice holds.`,
    ),
  );
}

/** @param {Session} session @param {Model} model */
function testsDone(session, model) {
  /** @param {string} name */
  const has = (name) =>
    Object.hasOwn(session.observations, name) && session.observations[name] !== null;
  return session.cost.charges
    .map((charge) => charge.test)
    .filter((test) => model.tests.get(test).columns.some(has));
}

/** @param {Workup} workup */
function chart({ session, model, flowchart }) {
  const drawing = document.importNode(/** @type {HTMLElement} */ (flowchart), true);
  /** @param {number} id */
  const box = (id) => drawing.querySelector(`[data-node="${id}"]`);
  /** @param {number} from @param {number} to */
  const edge = (from, to) => drawing.querySelector(`[data-from="${from}"][data-to="${to}"]`);
  const nodes = model.nodes(session.error_price);
  const done = testsDone(session, model);
  // A node is a set of tests. The patient passed a node of n tests if those were their first n. A
  // protocol's steps can share tests, so there the answer lists the steps that were passed.
  const { steps } = session.explanation;
  const passed =
    steps?.map((id) => nodes[id]) ??
    nodes
      .filter(({ tests }) => tests.every((test) => done.slice(0, tests.length).includes(test)))
      .sort((a, b) => a.tests.length - b.tests.length);
  passed.forEach(({ id }, n) => {
    box(id).classList.add("passed");
    edge(passed[n - 1]?.id, id)?.classList.add("passed");
  });
  // Two rounds from one step can begin with the same test.
  const advised = session.display.round;
  const onward = nodes
    .find(({ id }) => id === session.node)
    ?.next.find(({ test, together = [] }) => {
      const wanted = [test, ...together].filter((each) => !done.includes(each));
      if (steps) return false; // a protocol orders a step's tests at that step
      return wanted.length === advised.length && wanted.every((each) => advised.includes(each));
    });
  box(onward?.node)?.classList.add("onward");
  edge(session.node, onward?.node)?.classList.add("onward");
  box(session.node)?.classList.add("here");
  // A protocol may shrink further, since scrolling sideways would hide its points.
  const scale = steps ? SMALLEST_PROTOCOL_SCALE : SMALLEST_SCALE;

  drawing.style.minWidth = `${scale * Number.parseFloat(drawing.getAttribute("width"))}px`;
  const frame = h("div.chart", { tabindex: 0, role: "group", "aria-label": "Flowchart" }, drawing);
  centreOnceShown(frame, box(session.node ?? passed.at(-1)?.id));
  return frame;
}

/** @param {Element} frame @param {Element} target */
function centreOnceShown(frame, target) {
  if (!target) return;
  const observer = new ResizeObserver(() => {
    const [outer, inner] = [frame, target].map((element) => element.getBoundingClientRect());
    frame.scrollBy(
      inner.x - outer.x - (outer.width - inner.width) / 2,
      inner.y - outer.y - (outer.height - inner.height) / 2,
    );
    observer.disconnect();
  });
  observer.observe(frame);
}
