// What this tab remembers. It is kept out of addresses and history entries, which outlive a sign-out.

const slot = (name) => `workup.${name}`;

export const recall = (name) => JSON.parse(sessionStorage.getItem(slot(name)));

export const remember = (name, value) => sessionStorage.setItem(slot(name), JSON.stringify(value));

export function forget(prefix = "") {
  for (const key of Object.keys(sessionStorage))
    if (key.startsWith(slot(prefix))) sessionStorage.removeItem(key);
}
