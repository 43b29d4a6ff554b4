// Showing arguments, results and fixes. JSON is laid out from its text, so that long numbers keep their digits.

/** How much of a long value is shown on each side of the part that a fix changes. */
const CONTEXT_CHARS = 80;

function isJson(text) {
  if (!/^[{[]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Where the token of JSON text that starts at `start` ends. A pattern would overflow on a long string. */
function endOfToken(text, start) {
  let end = start + 1;
  if (text[start] === '"') {
    while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    return end + 1;
  }
  if ("{}[],:".includes(text[start])) return end;
  while (!"}],".includes(text[end])) end++;
  return end;
}

/** JSON text with one member on a line. Each line comes with the field that it belongs to. */
function linesOf(text) {
  const lines = [{ field: "", text: "" }];
  const open = [];
  const startLine = (field) => lines.push({ field, text: "  ".repeat(open.length) });
  let previous = "";
  for (let start = 0; start < text.length; ) {
    if (/\s/.test(text[start])) {
      start++;
      continue;
    }
    const token = text.slice(start, endOfToken(text, start));
    start += token.length;
    const parent = open.at(-1);
    if (token === "}" || token === "]") {
      open.pop();
      if (previous !== "{" && previous !== "[") startLine(parent.field);
    } else if (previous === "{" || previous === "[" || previous === ",") {
      const step = parent.isList ? `[${parent.count++}]` : `${parent.field && "."}${JSON.parse(token)}`;
      startLine(parent.field + step);
    }
    lines.at(-1).text += token === ":" ? ": " : token;
    if (token === "{" || token === "[") open.push({ field: lines.at(-1).field, isList: token === "[", count: 0 });
    previous = token;
  }
  return lines;
}

const isWithin = (field, outer) => field === outer || field.startsWith(`${outer}.`) || field.startsWith(`${outer}[`);

/** A whole value, with the lines of the fields `atFault` marked, and those that hold one of `words`. */
function wholeValue(text, atFault, words) {
  const lines = isJson(text) ? linesOf(text) : text.split("\n").map((line) => ({ field: "", text: line }));
  const box = scrollingText();
  for (const line of lines) {
    if (atFault.some((field) => isWithin(line.field, field))) box.append(element("mark", "bad", line.text));
    else if (words.some((word) => word.pattern.test(line.text))) box.append(element("mark", "found", line.text));
    else box.append(line.text);
    box.append("\n");
  }
  return box;
}

/** One side of a change. In a long value only the part that differs from the `other` side is marked. */
function sideOfChange(text, other, tone) {
  if (text === undefined) return element("span", "note", "absent");
  if (other === undefined || Math.max(text.length, other.length) <= CONTEXT_CHARS) {
    return scrollingText(element("mark", tone, text));
  }
  const shorter = Math.min(text.length, other.length);
  let start = 0;
  while (start < shorter && text[start] === other[start]) start++;
  let tail = 0;
  while (start + tail < shorter && text.at(-1 - tail) === other.at(-1 - tail)) tail++;
  const end = text.length - tail;
  const skipped = (count) => count > 0 && element("span", "note", ` … ${counted(count, "character")} unchanged … `);
  return scrollingText(
    skipped(start - CONTEXT_CHARS),
    text.slice(Math.max(0, start - CONTEXT_CHARS), start),
    end > start && element("mark", tone, text.slice(start, end)),
    text.slice(end, end + CONTEXT_CHARS),
    skipped(tail - CONTEXT_CHARS),
  );
}

/** The fields that a fix changes, each before and after. */
function beforeAndAfter(changes, label) {
  return changes.map(({ field, before, after }) =>
    element(
      "div",
      "change",
      nameOf(field || "(all arguments)"),
      element("div", "", note("Sent"), sideOfChange(before, after, "bad")),
      element("div", "", note(label), sideOfChange(after, before, "fix")),
    ),
  );
}
