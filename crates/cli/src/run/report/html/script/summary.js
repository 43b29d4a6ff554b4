// The parts of the page that no view changes: the verdict, the figures, the charts and the tests.

const CHART_ROWS = 7;
const SHOWN_PROBLEMS = 20;
const REMEDIES = ["fix", "plan", "none"];
const STATUS_WORDS = { fail: "failed", error: "with errors", warn: "with warnings", pass: "passed" };

const countStanding = (standing) => allFlags.filter((flag) => flag.standings.has(standing)).length;

function drawVerdict() {
  document.title = `${suite} · Assay report`;
  byId("suite").textContent = suite;
  for (const [status, words] of Object.entries(STATUS_WORDS)) {
    if (summary[status]) byId("verdict").append(chip(status, `${counted(summary[status], "test")} ${words}`));
  }
  if (hasJudged && !errorCount) return;
  const headline = hasJudged ? "Not everything was checked." : "Nothing was checked.";
  const [firstError] = tests.flatMap((test) => test.errors);
  const more = errorCount > 1 && note(`This is the first of ${counted(errorCount, "error")}. The tests below list them.`);
  byId("alert").append(element("h2", "", headline), firstError ? errorText(firstError) : "", more || "");
  byId("alert").hidden = false;
}

function figure(tone, label, value, detail) {
  return element("div", `card ${tone}`, note(label), element("b", "", value), note(detail));
}

function drawFigures() {
  const count = (remedy) => refusals.filter((flag) => flag.remedy === remedy).length;
  const affected = conversations.filter((conversation) => conversation.refusals.length).length;
  const calls = conversations.flatMap((conversation) => conversation.calls);
  const repaired = calls.filter((call) => call.repair && call.end !== "refused").length;
  const files = new Set(conversations.map((conversation) => conversation.file)).size;
  const refusedCalls = refusals.filter((flag) => !flag.isEnd).length;
  const ifJudged = (text) => (hasJudged ? text : "none was judged");
  byId("figures").append(
    figure("", "Conversations", number(summary.traces), ifJudged(`${number(affected)} with a refusal`)),
    figure("", "Tool calls", number(summary.calls), repaired ? `${number(repaired)} repaired on their way` : `in ${counted(files, "file")}`),
    figure(refusals.length ? "bad" : "", "Refusals", hasJudged ? number(refusals.length) : "–", ifJudged(`${percent(refusedCalls, summary.calls)} of all calls`)),
    figure("", "Correction rate", percent(count("fix") + count("plan"), refusals.length), `${number(count("fix"))} with a fix, ${number(count("plan"))} with a plan`),
  );
}

/** The counts that are not refusals. Each leads to what it counts. */
function drawOtherCounts() {
  const showTests = () => byId("tests-heading").focus();
  const add = (count, tone, text, onclick) => {
    byId("counts").append(count ? button(`chip ${tone}`, onclick, text) : chip("plain", text));
  };
  const addStanding = (standing, words) => {
    const count = countStanding(standing);
    add(count, TONES[standing], words(count), () => setFilter("standing", standing));
  };
  add(errorCount, "bad", counted(errorCount, "error"), showTests);
  if (!hasJudged) return;
  addStanding("warned", (count) => `${counted(count, "call")} with warnings`);
  addStanding("asked", (count) => `${counted(count, "call")} to approve`);
  addStanding("expected", (count) => counted(count, "expected violation"));
  if (summary.baseline) addStanding("known", (count) => `${counted(count, "refusal")} in the baseline; entries gone: ${number(summary.baseline.gone)}`);
  if (summary.cases) {
    const failed = tests.flatMap((test) => test.failed_cases ?? []).length;
    add(failed, "bad", `${counted(summary.cases, "case")}, ${number(failed)} failed`, showTests);
  }
  if (summary.passed_over) add(0, "", `${counted(summary.passed_over, "file")} passed over`);
}

function chartRow(kind, total, largest) {
  const bar = element("span", "bar");
  for (const remedy of REMEDIES.filter((remedy) => total[remedy])) {
    const part = element("i", remedy);
    part.style.width = `${(100 * total[remedy]) / largest}%`;
    bar.append(part);
  }
  const rate = percent(total.fix + total.plan, total.all);
  const choose = () => setFilter(kind, total.key);
  return button("row", choose, nameOf(total.key), bar, element("span", "", number(total.all)), element("span", "", rate));
}

function emptyChart() {
  if (!hasJudged) return note("No call was judged.");
  if (errorCount) return note("None among the calls that could be checked.");
  return note(countStanding("expected") ? "None but the expected violations." : "No recorded call was refused.");
}

function drawChart(kind, keysOf, limit = CHART_ROWS) {
  const totals = new Map();
  for (const flag of refusals) {
    for (const key of keysOf(flag)) {
      if (!totals.has(key)) totals.set(key, { key, fix: 0, plan: 0, none: 0, all: 0 });
      totals.get(key)[flag.remedy]++;
      totals.get(key).all++;
    }
  }
  const chart = byId(`by-${kind}`);
  if (!totals.size) return chart.replaceChildren(emptyChart());
  const sorted = [...totals.values()].sort((a, b) => b.all - a.all);
  const head = element("div", "row head", ["", "", "Refusals", "Corrected"].map((text) => element("span", "", text)));
  const rows = sorted.slice(0, limit).map((total) => chartRow(kind, total, sorted[0].all));
  const showMore = () => {
    drawChart(kind, keysOf, limit + 100);
    chart.querySelectorAll("button.row")[limit].focus();
  };
  const more = sorted.length > limit && button("link", showMore, `Show ${sorted.length - limit} more`);
  chart.replaceChildren(element("div", "", head, rows, more));
}

const errorText = (error) => scrollingText(`${error.code} (on_error: ${error.on_error}) ${error.message}`);

function firstFew(items, draw) {
  const more = items.length - SHOWN_PROBLEMS;
  return [...items.slice(0, SHOWN_PROBLEMS).map(draw), more > 0 && note(`And ${number(more)} more, which --format json lists.`)];
}

function drawTest(test) {
  const [missed, failedCases] = [test.missed ?? [], test.failed_cases ?? []];
  const why = [];
  if (test.violations) why.push(counted(test.violations, test.expect ? "expected violation" : "violation"));
  if (missed.length) why.push(`no violation in ${counted(missed.length, "conversation")} that should have one`);
  if (failedCases.length) why.push(counted(failedCases.length, "failed case"));
  if (test.errors.length) why.push(counted(test.errors.length, "error"));
  const hasConversations = test.expect ? missed.length > 0 : test.violations > 0;
  byId("tests").append(
    element(
      "div",
      "",
      element("p", "", chip(test.status, test.status), " ", test.id, " ", element("span", "note", [...why, ...test.tags].join(" · "))),
      hasConversations && button("link", () => setFilter("test", test.id), `Show the conversations that fail ${test.id}`),
      firstFew(failedCases, (failure) => scrollingText(`${failure.file}:${failure.line} ${failure.message}`)),
      firstFew(test.errors, errorText),
      (test.notes ?? []).map((text) => note(text)),
    ),
  );
}

function drawNeverExercised() {
  let content = neverExercised.map((rule) => chip("plain", rule));
  if (!content.length) {
    content = [note(errorCount ? "Not known, since not everything was checked." : "Every rule had a call to judge.")];
  }
  byId("idle").append(element("div", "chips", content));
}

function drawSummary() {
  drawVerdict();
  drawFigures();
  drawOtherCounts();
  drawChart("tool", (flag) => [flag.tool]);
  drawChart("rule", (flag) => flag.rules);
  byId("legend").hidden = !refusals.length;
  tests.forEach(drawTest);
  drawNeverExercised();
}
