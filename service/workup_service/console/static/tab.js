// What this tab remembers. It is kept out of addresses and history entries, which outlive a sign-out.

/** @param {string} name */
const slot = (name) => `workup.${name}`;

/** @param {string} name */
export const recall = (name) => JSON.parse(sessionStorage.getItem(slot(name)));

/** @param {string} name @param {unknown} value */
export const remember = (name, value) => sessionStorage.setItem(slot(name), JSON.stringify(value));

/** @param {string} prefix */
export function forget(prefix) {
  for (const key of Object.keys(sessionStorage))
    if (key.startsWith(slot(prefix))) sessionStorage.removeItem(key);
}
