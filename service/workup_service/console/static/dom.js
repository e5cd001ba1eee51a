// Builds DOM elements. Strings always become text, and never markup.

/**
 * h("p.note", {id: "x", onclick}, "text", child). Null and false are left out.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {...(Attributes | Content)} content
 * @returns {Made<Selector>}
 */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  return /** @type {Made<Selector>} */ (fill(element, /** @type {Content[]} */ (content)));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {...Content} children
 */
export function fill(element, ...children) {
  const flat = /** @type {any[]} */ (children).flat(Infinity);
  element.replaceChildren(...flat.filter((child) => child || child === 0));
  return element;
}

let lastId = 0;
export const newId = () => `e${++lastId}`;

/** @param {Content} text @param {() => unknown} onclick @param {Attributes} attributes */
export const button = (text, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, text);

/** @param {string} text */
export const submitButton = (text) => h("button.primary", { type: "submit" }, text);

/** @param {() => unknown} onsubmit @param {...Content} children */
export function form(onsubmit, ...children) {
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    onsubmit();
  };
  return h("form", { onsubmit: submit, novalidate: true, autocomplete: "off" }, children);
}

/**
 * `options` are [value, text] pairs.
 * @param {string[][]} options @param {string} [chosen] @param {Attributes} attributes
 */
export function select(options, chosen, attributes = {}) {
  const items = options.map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return h("select", attributes, items);
}

/** @param {Attributes} attributes @param {...Content} label */
export function radio(attributes, ...label) {
  return h("label.option", h("input", { type: "radio", ...attributes }), h("span", label));
}

/**
 * A control with its label, its hint and a place for its error.
 * @param {string} label @param {Control} control @param {Content} [hint] @param {HTMLElement} shown
 */
export function labelled(label, control, hint, shown = control) {
  control.id = newId();
  const note = h("p.hint", { id: newId() }, hint);
  const error = h("p.error", { id: newId() });
  control.setAttribute("aria-describedby", `${error.id} ${note.id}`);
  const caption = h("label", { for: control.id }, label);
  return { element: h("div.field", caption, shown, error, note), control, note, error };
}

/** @param {Labelled} field */
export function setError({ control, error }, message = "") {
  error.textContent = message;
  control.setAttribute("aria-invalid", String(Boolean(message)));
}

export const alertBox = () => h("div.alert", { role: "alert" });

/** @param {string} title @param {...Content} children */
export function card(title, ...children) {
  const heading = h("h2", { id: newId() }, title);
  return h("section.card", { "aria-labelledby": heading.id }, heading, children);
}

/** @param {string} title @param {Content} note @param {...Content} actions */
export const pageHead = (title, note, ...actions) =>
  h("div.page-head", h("div", h("h1", { tabindex: -1 }, title), note), h("div.actions", actions));

/**
 * `facts` are [name, value] pairs.
 * @param {(Content[] | false | "")[]} facts
 */
export const factList = (facts) =>
  h(
    "dl.facts",
    facts.map((fact) => fact && h("div", h("dt", fact[0]), h("dd", fact[1]))),
  );

/**
 * Each row's first cell is its header. Columns from `figuresFrom` on are aligned as numbers.
 * @param {string} label @param {string[]} header @param {Content[][]} rows
 */
export function table(label, header, rows, figuresFrom = header.length) {
  /** @param {string} tag @param {string} scope @param {Content} content @param {number} column */
  const cell = (tag, scope, content, column) =>
    h(tag, { scope, class: column >= figuresFrom && "figure" }, content);
  /** @param {Content[]} row */
  const line = (row) =>
    h(
      "tr",
      row.map((each, n) => (n ? cell("td", null, each, n) : cell("th", "row", each, n))),
    );
  const head = h(
    "thead",
    h(
      "tr",
      header.map((name, n) => cell("th", "col", name, n)),
    ),
  );
  return h("div.scroll", h("table", { "aria-label": label }, head, h("tbody", rows.map(line))));
}

/**
 * A bar filled to `share`. It only repeats the figure beside it, so screen readers skip it.
 * @param {number} share
 */
export function bar(share) {
  const level = h("span");
  level.style.width = `${100 * share}%`;
  return h("div.bar", { "aria-hidden": "true" }, level);
}

/** What an open dialog repeats from the page that it covers. See notices.js. */
export const dialogNotices = h("div.notices");

/** @param {string} title @param {...Content} children */
export function openDialog(title, ...children) {
  const heading = h("h2", { id: newId() }, title);
  // A dialog can cover the patient's banner, so it repeats it.
  const patient = document.getElementById("patient").dataset.words;
  const dialog = h(
    "dialog",
    { "aria-labelledby": heading.id },
    patient && h("p.whose", patient),
    heading,
    dialogNotices,
    children,
  );
  dialog.append(button("×", () => dialog.close(), { class: "close", "aria-label": "Close" }));
  dialog.addEventListener("close", () => dialog.remove());
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {Element} within @param {string} selector */
export const focusFirst = (within, selector) =>
  /** @type {HTMLElement} */ (within.querySelector(selector))?.focus();

export const dialogOnShow = () => document.querySelector("main").querySelector("dialog");

/** @param {string} text */
export function announce(text) {
  fill(document.getElementById("announcer"), h("p", text));
}
