// Enters one test's result, marks it as ordered, or declines it.

import { alertBox, button, card, form, h, submitButton } from "./dom.js";
import { findingsForm } from "./findings-form.js";
import { list } from "./words.js";

/** @param {Session} session @param {Test} test */
export const wantedFindings = (session, test) =>
  test.columns.filter((name) => !Object.hasOwn(session.observations, name));

/**
 * `otherActions` take the place of ordering and declining.
 * @param {Workup} workup @param {string} name @param {Content} [otherActions]
 */
export function testForm(workup, name, otherActions) {
  const { session, model, drafts } = workup;
  const test = model.tests.get(name);
  const fields = findingsForm(model, wantedFindings(session, test), {
    buttons: true,
    earlier: drafts.get(name),
  });
  drafts.set(name, fields);
  const alert = alertBox();
  const notObtained = test.columns.length > 1 && h("input", { type: "checkbox" });
  const forget = () => drafts.delete(name);

  function save() {
    const entered = fields.read();
    if (!entered) return;
    const { observations, blank } = entered;
    /** @param {string} each */
    const hasValue = (each) =>
      (observations.get(each)?.value ?? session.observations[each] ?? null) !== null;
    const ticked = [...observations.keys()].some((each) => model.finding(each).blank_is_result);
    if (ticked && !test.columns.some(hasValue)) {
      alert.textContent = "A blank is a result only beside a value of the same test. Enter one.";
      return;
    }
    const unknown = blank.filter((each) => model.finding(each).blank_is_result);
    if (notObtained.checked && unknown.length && test.columns.some(hasValue)) {
      alert.textContent = `This model reads a missing ${model.finding(unknown[0]).title} as a result. Enter it, or tick it as blank.`;
      return;
    }
    if (notObtained.checked) for (const finding of blank) observations.set(finding, null);
    if (!observations.size) {
      alert.textContent = "Enter a result first, or decline the test.";
      return;
    }
    const body = { observations: Object.fromEntries(observations) };
    workup.send("observe", body, { alert, fields, saved: forget });
  }

  /** @param {"pending" | "unavailable"} how @param {() => void} [saved] */
  const mark = (how, saved) => () => workup.send("observe", { [how]: [name] }, { alert, saved });
  return form(
    save,
    fields.element,
    model.isTimed(test) &&
      h("p.hint", "Give the sample's time: the window for a repeat rests on it."),
    notObtained && h("label.check", notObtained, "What I left blank was not obtained"),
    alert,
    h(
      "div.actions",
      submitButton("Save result"),
      otherActions ?? [
        !session.pending.includes(name) && button("Mark as ordered", mark("pending")),
        button("Decline test", mark("unavailable", forget)),
      ],
    ),
  );
}

/**
 * Panels for values that were typed for tests other than the `shown` ones. They stay visible until
 * they are saved or discarded, so that no hidden value reappears later.
 * @param {Workup} workup @param {string[]} shown
 */
export function unsavedPanels(workup, shown) {
  const { model, drafts } = workup;
  return [...drafts.keys()]
    .filter((name) => !shown.includes(name))
    .map((name) => {
      const discard = () => {
        drafts.delete(name);
        workup.draw();
      };
      const content = workup.editable && testForm(workup, name, button("Discard", discard));
      if (!content || !drafts.get(name).hasChanges()) {
        drafts.delete(name);
        return null;
      }
      const note = h("p.note", "The advice does not use what you typed here until you save it.");
      const panel = card(`Not saved yet: ${model.testTitle(name)}`, note, content);
      panel.classList.add("unsaved");
      return panel;
    });
}

/**
 * A field is removed when its result arrives from elsewhere, so quote what had been typed in it.
 * @param {Workup} workup @param {Session} latest
 */
export function overtakenWords({ drafts, model }, latest) {
  const typed = [...drafts.values()]
    .flatMap((draft) => [...draft.fields])
    .filter(([name, field]) => field.state() && Object.hasOwn(latest.observations, name))
    .map(([name, field]) => `${model.fullTitle(name)} ${field.state()}`);
  return typed.length
    ? ` You had typed ${list(typed)}, which is not saved. If it is another sample, use Add result.`
    : "";
}
