// Whatever comes from a file or from the server enters the page here, and always as text.

export const element = (id) => document.getElementById(id);

/** A new element. Children that are strings become text. */
export function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const button = (text, onclick) => make("button", { type: "button", onclick }, text);

/** Give a select these [value, text] pairs. It keeps its value if that is among them. */
export function offer(select, choices, wanted = select.value) {
  select.replaceChildren(...choices.map(([value, text]) => new Option(text, value)));
  if (choices.some(([value]) => String(value) === String(wanted))) select.value = wanted;
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const counted = (count, thing) =>
  `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
