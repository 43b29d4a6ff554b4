// The list of conversations. It shows the page that holds the chosen one.

const PAGE_SIZE = 100;
const SHOWN_DOTS = 40;

function drawItem(conversation, isChosen) {
  const tones = new Map(conversation.flags.map((flag) => [flag.call, TONES[flag.standing]]));
  const dots = conversation.calls.slice(0, SHOWN_DOTS).map((_, call) => element("i", tones.get(call) ?? ""));
  const count = conversation.refusals.length;
  const badge = count ? chip("bad", counted(count, "refusal")) : element("span", "");
  const item = button("item", () => choose(conversation), nameOf(conversation.name), badge, element("span", "dots", dots));
  // The list is one stop for Tab, and the arrow keys move within it.
  item.tabIndex = isChosen ? 0 : -1;
  if (isChosen) item.setAttribute("aria-current", "true");
  return item;
}

function choose(conversation, options) {
  go({ conversation: conversation.key, call: undefined }, options);
}

function drawList(selection, chosen) {
  const { listed, filter, hidden } = selection;
  const place = listed.indexOf(chosen);
  const first = Math.max(0, place - (place % PAGE_SIZE));
  const page = listed.slice(first, first + PAGE_SIZE);
  const list = byId("list");
  const hadFocus = list.contains(document.activeElement);
  list.replaceChildren(...page.map((conversation) => drawItem(conversation, conversation === chosen)));
  const current = list.children[Math.max(0, place - first)];
  if (current) {
    current.tabIndex = 0;
    const isInSight = current.offsetTop >= list.scrollTop && current.offsetTop + current.offsetHeight <= list.scrollTop + list.clientHeight;
    if (!isInSight) list.scrollTop = current.offsetTop - list.clientHeight / 3;
    if (hadFocus) current.focus({ preventScroll: true });
  }

  const range = `${number(first + 1)}–${number(first + page.length)} of ${number(listed.length)}`;
  byId("range").textContent = listed.length ? range : "Nothing matches";
  byId("previous").disabled = first === 0;
  byId("previous").onclick = () => choose(listed[first - PAGE_SIZE]);
  byId("next").disabled = first + PAGE_SIZE >= listed.length;
  byId("next").onclick = () => choose(listed[first + PAGE_SIZE]);
  byId("clear").hidden = !filter;
  byId("clear").textContent = `${filter?.label} ×`;
  byId("outside").hidden = !hidden;
  byId("outside").textContent = `Show ${number(hidden)} more outside this filter`;
}
