// The sign-in dialog. The page behind it is empty.

import { credential, launchId, leave, setCredential, wasAdmitted } from "./credential.js";
import {
  alertBox,
  button,
  fill,
  focusFirst,
  form,
  h,
  labelled,
  setError,
  submitButton,
} from "./dom.js";
import { goToProvider } from "./provider.js";
import { forget, recall } from "./tab.js";

/** @type {Promise<void>} */
let asking = null;

/**
 * Resolves once there is a credential to try in place of `refused`. If someone has used the page,
 * it reloads instead, so that neither its content nor a pending request passes to the next person.
 * @param {string} [refused] @param {boolean} [unsaved]
 */
export async function signIn(refused, unsaved) {
  if (credential() && credential() !== refused) return;
  if (wasAdmitted() || document.body.hidden) {
    const lost = unsaved ? " Your last change was not saved." : "";
    await leave(`Your sign-in is no longer accepted.${lost}`);
  }
  asking ??= ask(recall("notice")).finally(() => (asking = null));
  forget("notice");
  await asking;
}

/** @param {string} notice */
async function ask(notice) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog.sign-in",
    {
      "aria-labelledby": "sign-in",
      oncancel: (event) => event.preventDefault(),
      // Browsers close a dialog at a second Escape whatever the page does, so reopen it.
      onclose: () => (credential() ? dialog.remove() : dialog.showModal()),
    },
    h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
    h("h2", { id: "sign-in" }, launchId() ? "Open workup from the chart" : "Sign in to workup"),
    notice && h("p.news", notice),
  );
  document.body.append(dialog);
  dialog.showModal();
  /** @type {Partial<Api["SignInOptions"]>} */
  const { provider } = await fetch("sign-in").then(
    (reply) => reply.json(),
    () => ({}),
  );
  await new Promise((done) => {
    dialog.append(...waysIn(provider, done));
    focusFirst(dialog, "button, input");
  });
  dialog.close();
}

/** @param {boolean} provider @param {(value?: unknown) => void} done */
function waysIn(provider, done) {
  if (launchId())
    return [h("p.note", "This page shows no patient. Launch it again from the patient's chart.")];
  if (!provider) {
    const note = "This service holds patient records. Your administrator can give you a key.";
    return [h("p.note", note), keyForm(done)];
  }
  const alert = alertBox();
  const begin = () => goToProvider().catch((error) => fill(alert, error.message));
  return [
    button("Sign in with your hospital account", begin, { class: "primary" }),
    alert,
    h("details", h("summary", "Use a key or token instead"), keyForm(done)),
  ];
}

/** @param {() => void} done */
function keyForm(done) {
  const input = h("input", { type: "password", autocomplete: "off" });
  const field = labelled("API key or token", input, "It is forgotten when you close this tab.");
  field.error.setAttribute("role", "alert");
  const submit = async () => {
    const secret = input.value.trim().replace(/^Bearer\s+/i, "");
    const refusal = await refusalOf(secret);
    if (refusal) {
      setError(field, refusal);
      return input.select();
    }
    setCredential(secret);
    done();
  };
  return form(submit, field.element, h("div.actions", submitButton("Sign in")));
}

/** @param {string} secret */
async function refusalOf(secret) {
  const wrong = "That key or token was not accepted.";
  if (!/^[!-~]+$/.test(secret)) return wrong;
  try {
    const response = await fetch("whoami", { headers: { Authorization: `Bearer ${secret}` } });
    if (response.status === 401) return wrong;
    return response.ok ? null : (await response.json()).detail;
  } catch {
    return "The service did not answer. Try again.";
  }
}
