// Making elements and words.

const byId = (id) => document.getElementById(id);

/** Children that are strings become text nodes, so nothing from a trace is ever read as markup. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  for (const child of children.flat()) {
    if (child) node.append(child);
  }
  return node;
}

function button(className, onclick, ...children) {
  const node = element("button", className, ...children);
  node.onclick = onclick;
  return node;
}

/** A box that scrolls, and so must take the keyboard's focus. */
function scrollingText(...children) {
  const node = element("pre", "", ...children);
  node.tabIndex = 0;
  return node;
}

/** A tool's or a rule's name, which may break after `_` and `.` rather than be cut off. */
function nameOf(text) {
  const parts = text.split(/(?<=[_./])/).flatMap((part) => [part, element("wbr", "")]);
  return element("span", "name", parts);
}

const note = (...children) => element("p", "note", ...children);
const chip = (tone, text) => element("span", `chip ${tone}`, text);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}%` : "–");
