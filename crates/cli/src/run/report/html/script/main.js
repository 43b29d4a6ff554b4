// Drawing the view that the address names, and the controls and keys that change it.

/** What is on the screen. */
const shown = { address: undefined, listKey: undefined, selection: undefined, conversation: undefined };

function drawView() {
  if (shown.address === location.hash) return;
  shown.address = location.hash;
  const { conversation, call, ...ofList } = readView();
  // A search reads every text, so it is not repeated to open another conversation.
  if (shown.listKey !== JSON.stringify(ofList)) {
    shown.listKey = JSON.stringify(ofList);
    shown.selection = select(ofList);
  }
  shown.conversation = conversation === undefined ? shown.selection.listed[0] : conversationsByKey.get(conversation);
  byId("search").value = ofList.search ?? "";
  const isNarrowed = Boolean(shown.selection.filter) || shown.selection.words.length > 0;
  byId("only-flagged").disabled = isNarrowed || !allFlags.length;
  byId("only-flagged").checked = !byId("only-flagged").disabled && ofList.all === undefined;
  drawList(shown.selection, shown.conversation);
  drawTimeline(shown.conversation, Number.parseInt(call), shown.selection);
}

/** Chooses the conversation that is `step` places down the list. */
function moveInList(step) {
  const { listed } = shown.selection;
  const next = listed[listed.indexOf(shown.conversation) + step];
  if (next) choose(next, { amends: true });
}

/** Goes to the next refusal of the list, or with a `step` of -1 to the one before. */
function moveToRefusal(step) {
  const { listed, filter } = shown.selection;
  const isWanted = filter?.acceptsFlag ?? (refusals.length ? isRefusal : () => true);
  const focused = document.activeElement.closest("[data-call]")?.dataset.call;
  const current = Number.parseInt(focused ?? readView().call);
  for (let place = Math.max(0, listed.indexOf(shown.conversation)); listed[place]; place += step) {
    const conversation = listed[place];
    let flags = conversation.flags.filter(isWanted);
    if (conversation === shown.conversation && current >= 0) {
      flags = flags.filter((flag) => Math.sign(flag.call - current) === step);
    }
    const flag = flags.at(step > 0 ? 0 : -1);
    if (flag) {
      go({ conversation: conversation.key, call: flag.call }, { amends: true });
      return focusOnCall(flag.call);
    }
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const focusOnList = () => byId("list").querySelector("[tabindex='0']")?.focus();
  let actions = {
    "/": () => byId("search").focus(),
    j: () => moveInList(1),
    k: () => moveInList(-1),
    n: () => moveToRefusal(1),
    p: () => moveToRefusal(-1),
  };
  if (event.target === byId("search")) {
    actions = { ArrowDown: focusOnList, Enter: focusOnList };
  } else if (byId("list").contains(event.target)) {
    actions = { ...actions, ArrowDown: actions.j, ArrowUp: actions.k };
  }
  if (Object.hasOwn(actions, event.key)) {
    event.preventDefault();
    actions[event.key]();
  }
}

byId("search").oninput = () => {
  const search = byId("search").value || undefined;
  go({ search, conversation: undefined, call: undefined }, { amends: readView().search !== undefined });
};
byId("only-flagged").onchange = () => go({ all: byId("only-flagged").checked ? undefined : "1" });
byId("clear").onclick = byId("outside").onclick = () => {
  setFilter(undefined);
  byId("search").focus();
};
byId("next-refusal").onclick = () => moveToRefusal(1);
byId("next-refusal").hidden = !allFlags.length;
addEventListener("keydown", onKey);
addEventListener("hashchange", drawView);
addEventListener("viewchange", drawView);

drawSummary();
drawView();
if (location.hash.length > 1) byId("explorer").scrollIntoView({ block: "nearest" });
