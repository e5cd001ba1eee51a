// The answer as a note, which the service words: to copy, or to file in the patient's record.

import { get, post } from "./api.js";
import { alertBox, button, fill, h, openDialog } from "./dom.js";

const CHANGED = "The work-up has changed, so nothing was done. Read the new note first.";

/** @param {Workup} workup */
export const noteButton = (workup) => button("Note", () => openNote(workup));

/** @param {Workup} workup */
async function openNote(workup) {
  const { id } = workup.session;
  const read = () => get("/sessions/{id}/note", { id });
  let note = await workup.attempt(read);
  if (!note || !workup.element.isConnected) return;
  const text = h("pre.note-text", { tabindex: 0, role: "document", "aria-label": "Note" });
  const [actions, alert] = [h("div.actions"), alertBox()];
  const done = h("p.news", { role: "status" });
  let busy = false;

  /** A result may have come since the note was shown. @param {() => Promise<string>} action */
  async function ifCurrent(action) {
    if (busy) return;
    busy = true;
    alert.textContent = done.textContent = "";
    try {
      const shown = note.id;
      note = await read();
      if (note.id === shown) done.textContent = await action();
      else alert.textContent = CHANGED;
    } catch (error) {
      alert.textContent = error.message;
    }
    busy = false;
    draw();
  }

  async function copy() {
    getSelection().selectAllChildren(text);
    // `navigator.clipboard` is refused in a frame, unless the record system has allowed it.
    return document.execCommand("copy") ? "Copied." : "It is selected. Press Ctrl+C to copy it.";
  }

  async function file() {
    note = await post("/sessions/{id}/note", { id: note.id }, { id });
    return "Filed in the record.";
  }

  const copyButton = button("Copy", () => ifCurrent(copy), { class: "primary" });
  const fileButton = button("File in the record", () => ifCurrent(file));
  function draw() {
    if (text.textContent !== note.text) text.textContent = note.text;
    fileButton.hidden = !note.may_file || note.filed;
    if (note.filed) done.textContent ||= "This note is in the record.";
  }
  draw();
  fill(actions, copyButton, fileButton);
  openDialog("Note", text, alert, done, actions).classList.add("of-note");
}
