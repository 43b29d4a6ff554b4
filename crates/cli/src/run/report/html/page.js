"use strict";
const PAGE_SIZE = 100, CHART_ROWS = 7, STEPS_AT_ONCE = 300;
const byId = (id) => document.getElementById(id);
const { suite, summary, tests, conversations } = JSON.parse(byId("data").textContent);
const view = { filter: null, page: 0, selected: null };

/** Children that are strings become text nodes, so nothing from a trace is ever read as markup. */
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.flat().filter((child) => child !== undefined && child !== false));
  return node;
}
const button = (className, onclick, ...children) => Object.assign(element("button", className, ...children), { onclick });
const note = (text) => element("p", "note", text);
const chip = (tone, text) => element("span", `chip ${tone}`, text);
const named = (text) => Object.assign(element("span", "name", text), { title: text });
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}%` : "–");

/** Several assertions may object to one call. It is one refusal, with all of their reasons. */
function gather(conversation) {
  conversation.notes = new Map();
  for (const { violations = [], warnings = [], ...rest } of conversation.findings) {
    const old = conversation.notes.get(rest.call) ?? { violations: [], warnings: [], expected: true };
    const joined = (a, b) => [...new Map([...a, ...b].map((it) => [`${it.rule}\n${it.message}`, it])).values()];
    const expected = old.expected && rest.expected;
    conversation.notes.set(rest.call, { ...rest, ...old, expected, violations: joined(old.violations, violations), warnings: joined(old.warnings, warnings) });
  }
  for (const it of conversation.notes.values()) {
    it.tool = conversation.steps[it.call]?.tool ?? "(end of conversation)";
    it.rules = [...new Set(it.violations.map((violation) => violation.rule))];
    it.tone = it.fix ? "fix" : it.plan ? "plan" : it.rules.length || it.stopped ? "none" : "warn";
  }
  conversation.refusals = [...conversation.notes.values()].filter((it) => it.tone !== "warn" && !it.expected);
  const words = [conversation.name, conversation.file, ...conversation.steps.map((step) => step.tool), ...conversation.refusals.flatMap((it) => it.rules)];
  conversation.words = [...new Set(words)].join("\n").toLowerCase();
}

function drawSummary(refusals) {
  document.title = `${suite} · Assay report`;
  byId("suite").textContent = suite;
  const words = { fail: "failed", error: "with errors", warn: "with warnings", pass: "passed" };
  byId("verdict").append(...Object.entries(words).filter(([status]) => summary[status]).map(([status, word]) => chip(status, `${counted(summary[status], "test")} ${word}`)));
  const withTone = (tone) => refusals.filter((it) => it.tone === tone).length;
  const affected = conversations.filter((it) => it.refusals.length).length;
  const repaired = conversations.reduce((sum, it) => sum + it.steps.filter((step) => step.sent && step.end !== "refused").length, 0);
  const figure = (tone, label, value, detail) => element("div", `card ${tone}`, note(label), element("b", "", value), note(detail));
  byId("figures").append(
    figure("", "Conversations", number(summary.traces), `${number(affected)} with a refusal`),
    figure("", "Tool calls", number(summary.calls), repaired ? `${number(repaired)} repaired on their way` : `in ${counted(new Set(conversations.map((it) => it.file)).size, "file")}`),
    figure(refusals.length ? "none" : "", "Refusals", number(refusals.length), `${percent(refusals.length, summary.calls)} of all calls`),
    figure("fix", "Correction rate", percent(withTone("fix") + withTone("plan"), refusals.length), `${number(withTone("fix"))} with a fix, ${number(withTone("plan"))} with a plan`),
  );
}

function drawChart(kind, refusals, keysOf, limit = CHART_ROWS) {
  const totals = new Map();
  for (const refusal of refusals) {
    for (const key of keysOf(refusal)) {
      if (!totals.has(key)) totals.set(key, { key, fix: 0, plan: 0, none: 0, all: 0 });
      totals.get(key)[refusal.tone]++;
      totals.get(key).all++;
    }
  }
  const rows = [...totals.values()].sort((a, b) => b.all - a.all);
  const row = (it) => {
    const parts = ["fix", "plan", "none"].filter((tone) => it[tone]).map((tone) => {
      const part = Object.assign(element("i", tone), { title: number(it[tone]) });
      part.style.width = `${(100 * it[tone]) / rows[0].all}%`;
      return part;
    });
    const [rate, dial] = [percent(it.fix + it.plan, it.all), element("i", "")];
    dial.style.setProperty("--share", rate);
    const select = () => {
      setFilter({ label: `${kind}: ${it.key}`, accepts: (refusal) => keysOf(refusal).includes(it.key) });
      byId("explorer").scrollIntoView({ behavior: "smooth", block: "nearest" });
    };
    return button("row", select, named(it.key), element("span", "bar", parts), element("span", "", number(it.all)), element("span", "rate", rate, dial));
  };
  const head = element("div", "row head", ["", "", "Refusals", "Correction rate"].map((text) => element("span", "", text)));
  const more = rows.length > limit && button("more", () => drawChart(kind, refusals, keysOf, limit + 100), `Show ${rows.length - limit} more`);
  byId(`by-${kind}`).replaceChildren(rows.length ? element("div", "", head, rows.slice(0, limit).map(row), more) : note("No call was refused."));
}

function setFilter(filter) {
  Object.assign(view, { filter, page: 0, selected: null });
  Object.assign(byId("clear"), { hidden: !filter, textContent: `${filter?.label} ×` });
  drawList();
}

function drawList() {
  const [search, onlyRefused] = [byId("search").value.trim().toLowerCase(), byId("only-refused").checked];
  const shown = conversations.filter((it) => it.words.includes(search) && (view.filter ? it.refusals.some(view.filter.accepts) : it.refusals.length || !onlyRefused));
  const page = shown.slice(view.page * PAGE_SIZE, (view.page + 1) * PAGE_SIZE);
  const select = (conversation) => {
    view.selected = conversation;
    items.forEach((item, position) => item.setAttribute("aria-pressed", page[position] === conversation));
    drawTimeline(conversation);
  };
  const items = page.map((it) => {
    const dots = it.steps.slice(0, 40).map((_, call) => element("i", it.notes.get(call)?.tone ?? ""));
    const badge = it.refusals.length ? chip("none", number(it.refusals.length)) : element("span", "");
    return button("item", () => select(it), named(it.name), badge, element("span", "dots", dots));
  });
  byId("list").replaceChildren(...items);
  byId("list").scrollTop = 0;
  const first = view.page * PAGE_SIZE;
  byId("range").textContent = shown.length ? `${number(first + 1)}–${number(first + page.length)} of ${number(shown.length)}` : "Nothing matches";
  byId("previous").disabled = !view.page;
  byId("next").disabled = first + PAGE_SIZE >= shown.length;
  select(page.includes(view.selected) ? view.selected : page[0]);
}

/** One line for each top-level member. It works on the text, so that long numbers keep their digits. */
function members(text) {
  const lines = [""];
  let depth = 0;
  for (const [token] of text.matchAll(/"(?:\\.|[^"\\])*"|[^]/g)) {
    if ("}]".includes(token)) depth--;
    if (depth === 1 && token === ",") lines.push("");
    else if (depth > 0 || !"{}".includes(token)) lines[lines.length - 1] += ",:".includes(token) ? `${token} ` : token;
    if ("{[".includes(token)) depth++;
  }
  return text.startsWith("{") && lines[0] ? lines : [text];
}

function beforeAndAfter(before, after, label) {
  const side = (title, tone, own, other) => {
    // In a long call, what stayed the same would bury what changed.
    const shown = own.length > 4 ? own.filter((line) => !other.includes(line)) : own;
    const lines = shown.flatMap((line) => [other.includes(line) ? line : element("mark", "", line), "\n"]);
    const rest = shown.length < own.length && element("span", "note", `and ${own.length - shown.length} unchanged`);
    return element("div", tone, note(title), element("pre", "", lines, rest));
  };
  const [sent, fixed] = [members(before), members(after)];
  return element("div", "sides", side("Sent", "none", sent, fixed), side(label, "fix", fixed, sent));
}

function problem(it) {
  const reason = (tone) => ({ rule, message }) => element("p", "", chip(tone, rule), " ", message);
  const plan = it.plan && element("div", "", note("Call first"), element("pre", "", it.plan.join("\n")));
  return element("div", "problem", it.violations.map(reason("none")), it.warnings.map(reason("warn")), it.fix && beforeAndAfter(it.args ?? "", it.fix, "Would be allowed"), plan);
}

function drawStep(conversation, call) {
  const [step, it] = [conversation.steps[call], conversation.notes.get(call)];
  const labels = [it?.stopped ? chip("none", "stopped before running") : step.end !== "returned" && chip("", step.end), it?.expected && chip("", "expected")];
  return element(
    "div",
    `step ${it?.tone ?? (step.sent ? "fix" : "")}`,
    element("p", "", element("b", "", step.tool), element("span", "note", `call ${call}, line ${step.line}`), labels),
    step.args && element("code", "", step.args),
    step.result && element("code", "", `→ ${step.result}`),
    step.sent && element("div", "problem", beforeAndAfter(step.sent, step.args ?? "", "Repaired")),
    it && it.violations.length + it.warnings.length > 0 && problem(it),
  );
}

function drawTimeline(conversation, from) {
  const pane = byId("timeline");
  if (!conversation) return pane.replaceChildren(note("No conversation to show."));
  const focus = conversation.refusals.find(view.filter?.accepts ?? (() => true))?.call ?? 0;
  const start = from ?? focus - (focus % STEPS_AT_ONCE);
  const end = Math.min(start + STEPS_AT_ONCE, conversation.steps.length);
  const steps = Array.from({ length: end - start }, (_, offset) => drawStep(conversation, start + offset));
  const unmet = conversation.notes.get(undefined);
  pane.replaceChildren(
    element("h3", "", conversation.name),
    note(`${conversation.file}:${conversation.line} · ${counted(conversation.steps.length, "call")} · ${counted(conversation.refusals.length, "refusal")}`),
    element(
      "div",
      "",
      start > 0 && button("more", () => drawTimeline(conversation, start - STEPS_AT_ONCE), "Earlier calls"),
      steps,
      end < conversation.steps.length && button("more", () => drawTimeline(conversation, end), "Later calls"),
      unmet && element("div", "step none", element("p", "", element("b", "", "End of conversation")), problem(unmet)),
    ),
  );
  pane.scrollTop = Math.max(0, (steps[focus - start]?.offsetTop ?? 0) - pane.clientHeight / 2);
}

function drawTests() {
  for (const test of tests) {
    const errors = test.errors.slice(0, 20).map((it) => element("pre", "", `${it.code} (on_error: ${it.on_error}) ${it.message}`));
    const missed = (test.missed ?? []).slice(0, 20).map((it) => note(`${it.trace} was expected to fail, and has no violation.`));
    const about = [...test.tags, ...(test.expect ? ["expect: fail"] : []), ...(test.errors.length ? [counted(test.errors.length, "error")] : [])];
    byId("tests").append(element("div", "", chip(test.status, test.status), " ", test.id, " ", element("span", "note", about.join(" · ")), missed, errors));
  }
  const ordinary = tests.filter((test) => !test.expect);
  const idle = [...new Set((ordinary.length ? ordinary : tests).flatMap((test) => test.not_exercised))];
  byId("idle").append(...(idle.length ? idle.map((rule) => chip("", rule)) : [note("Every rule had a call to judge.")]));
}

conversations.forEach(gather);
const refusals = conversations.flatMap((it) => it.refusals);
drawSummary(refusals);
drawChart("tool", refusals, (it) => [it.tool]);
drawChart("rule", refusals, (it) => it.rules);
drawTests();
byId("only-refused").checked = refusals.length > 0;
byId("search").oninput = byId("only-refused").onchange = () => setFilter(view.filter);
byId("clear").onclick = () => setFilter(null);
byId("previous").onclick = () => (view.page--, drawList());
byId("next").onclick = () => (view.page++, drawList());
drawList();
