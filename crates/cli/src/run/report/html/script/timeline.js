// One conversation: its messages and its calls, with what is held against each.

/** A long conversation is shown in stretches of this many calls. */
const CALLS_AT_ONCE = 200;
const PREVIEW_CHARS = 240;
const LABELS = {
  violation: "refused",
  stopped: "stopped before running",
  known: "in the baseline",
  expected: "expected violation",
  asked: "needs approval",
  warned: "warning",
};

const preview = (text) => (text.length > PREVIEW_CHARS ? `${text.slice(0, PREVIEW_CHARS)}…` : text);

/** A heading that Enter or a click opens. `drawBody` runs when it first does, since values may be large. */
function expandable(heading, drawBody, isOpen) {
  const details = element("details", "", element("summary", "", heading));
  const fill = () => {
    if (details.open && details.children.length === 1) details.append(element("div", "body", drawBody()));
  };
  details.ontoggle = fill;
  details.open = isOpen;
  fill();
  return details;
}

function drawMessage(message, words) {
  const text = texts[message.text];
  const isFound = words.some((word) => word.isInText(message.text));
  const heading = [element("span", "role", message.role), element("span", "preview said", preview(text))];
  if (text.length <= PREVIEW_CHARS) {
    return element("div", `message ${message.role} ${isFound ? "found" : ""}`, heading);
  }
  const details = expandable(heading, () => [wholeValue(text, [], words)], isFound);
  return element("div", `message ${message.role} ${isFound ? "found" : ""}`, details);
}

function drawReasons(flag) {
  const reasons = flag.reasons.map(({ rule, message, standing }) => element("p", "", chip(TONES[standing], rule), " ", message));
  const fixLabel = flag.fixNeedsApproval ? "Would be allowed, with approval" : "Would be allowed";
  return element(
    "div",
    "problem",
    reasons.length ? reasons : note("This policy would allow it."),
    flag.fix && beforeAndAfter(flag.fix, fixLabel),
    flag.plan && element("div", "", note("Call first"), scrollingText(flag.plan.join("\n"))),
  );
}

function drawCallBody(call, flag, words) {
  const named = [...(flag?.reasons ?? []), ...(flag?.fix ?? [])];
  const atFault = named.map(({ field }) => field).filter(Boolean);
  const args = flag?.args ?? call.args;
  return [
    flag && drawReasons(flag),
    call.repair && element("div", "problem fix", beforeAndAfter(call.repair, "Repaired")),
    args === undefined ? note("No arguments were recorded.") : element("div", "arguments", note("Arguments"), wholeValue(texts[args], atFault, words)),
    Boolean(texts[call.result]) && element("div", "", note("Result"), wholeValue(texts[call.result], [], words)),
  ];
}

function drawCall(call, position, flag, words) {
  const title = element(
    "span",
    "title",
    element("b", "", nameOf(call.tool)),
    element("span", "note", `call ${position}, line ${call.line}`),
    flag && chip(TONES[flag.standing], LABELS[flag.standing]),
    call.repair && chip("fix", "repaired"),
    call.end !== "returned" && flag?.standing !== "stopped" && chip("plain", call.end),
  );
  const heading = [
    title,
    call.args !== undefined && element("code", "preview", preview(texts[call.args])),
    Boolean(texts[call.result]) && element("code", "preview", `→ ${preview(texts[call.result])}`),
  ];
  const isFound = words.some((word) => word.isInText(call.args) || word.isInText(call.result));
  const details = expandable(heading, () => drawCallBody(call, flag, words), Boolean(flag));
  const step = element("div", `step ${flag ? TONES[flag.standing] : ""} ${isFound ? "found" : ""}`, details);
  step.dataset.call = position;
  return step;
}

function drawEnd(flag) {
  const heading = element("span", "title", element("b", "", "End of conversation"));
  const step = element("div", `step ${TONES[flag.standing]}`, expandable(heading, () => [drawReasons(flag)], true));
  step.dataset.call = flag.call;
  return step;
}

function drawSteps(conversation, start, end, words) {
  const flags = new Map(conversation.flags.map((flag) => [flag.call, flag]));
  const messages = Map.groupBy(conversation.messages, (message) => message.before);
  const steps = element("div", "steps");
  for (let position = start; position < end; position++) {
    for (const message of messages.get(position) ?? []) steps.append(drawMessage(message, words));
    const [call, flag] = [conversation.calls[position], flags.get(position)];
    if (call) steps.append(drawCall(call, position, flag, words));
    else if (flag) steps.append(drawEnd(flag));
  }
  return steps;
}

/** The call to show first where the address names none: what was searched for, or else was flagged. */
function firstOfInterest(conversation, { filter, words }) {
  const found = conversation.calls.findIndex((call) => words.some((word) => word.isInCall(call)));
  const isByName = words.every((word) => word.pattern.test(conversation.name));
  if (!isByName) {
    const message = conversation.messages.find(({ text }) => words.some((word) => word.isInText(text)));
    if (found >= 0 || message) return found >= 0 ? found : message.before;
  }
  const flag = conversation.flags.find(filter?.acceptsFlag ?? isRefusal) ?? conversation.flags[0];
  return flag?.call ?? 0;
}

function drawTimeline(conversation, wantedCall, selection) {
  const pane = byId("timeline");
  if (!conversation) return pane.replaceChildren(note("This report has no such conversation."));
  const { name, file, line, calls, refusals } = conversation;
  const isNamed = wantedCall >= 0 && wantedCall <= calls.length;
  const focus = isNamed ? wantedCall : firstOfInterest(conversation, selection);
  const start = focus - (focus % CALLS_AT_ONCE);
  // One place beyond the last call stands for the end of the conversation.
  const end = Math.min(start + CALLS_AT_ONCE, calls.length + 1);
  const showFrom = (call) => {
    go({ conversation: conversation.key, call });
    focusOnCall(call);
  };
  const about = `${file}:${line} · ${counted(calls.length, "call")} · ${hasJudged ? counted(refusals.length, "refusal") : "not judged"}`;
  pane.replaceChildren(
    element(
      "div",
      "",
      element("div", "heading", element("h3", "", name), note(about)),
      start > 0 && button("link", () => showFrom(start - 1), "Earlier calls"),
      drawSteps(conversation, start, end, selection.words),
      end <= calls.length && button("link", () => showFrom(end), "Later calls"),
    ),
  );
  let target = stepOf(focus);
  if (target?.matches(".found")) target.firstChild.open = true;
  else if (!isNamed) target = pane.querySelector(".message.found") ?? target;
  pane.scrollTop = Math.max(0, (target?.offsetTop ?? 0) - pane.clientHeight / 3);
}

const stepOf = (call) => byId("timeline").querySelector(`[data-call="${call}"]`);

function focusOnCall(call) {
  (stepOf(call)?.querySelector("summary") ?? byId("timeline")).focus();
}
