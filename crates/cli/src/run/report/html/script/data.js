// The run's data, with the findings about each call put together.

const { suite, summary, neverExercised, tests, conversations, texts } = JSON.parse(byId("data").textContent);
byId("data").remove();

/** From the gravest down. A flagged call has the first that any test gives it. */
const STANDINGS = ["violation", "stopped", "known", "expected", "asked", "warned"];
const TONES = { violation: "bad", stopped: "bad", known: "warn", expected: "plain", asked: "ask", warned: "warn" };

/** Whether a flagged call counts as refused. One that a test expects to be refused is no news. */
const isRefusal = (flag) => ["violation", "stopped", "known"].includes(flag.standing);

/**
 * A flag is all that is held against one call, or against the end of its conversation. Several
 * tests may object to a call, and it is one flag with all of their reasons.
 */
function flagsOf(conversation) {
  const byCall = new Map();
  for (const finding of conversation.findings) {
    const call = finding.call ?? conversation.calls.length;
    if (!byCall.has(call)) {
      const isEnd = finding.call === undefined;
      const tool = isEnd ? "(end of conversation)" : conversation.calls[call].tool;
      byCall.set(call, { call, isEnd, tool, standings: new Set(), reasons: new Map(), failedTests: new Set() });
    }
    addFinding(byCall.get(call), finding);
  }
  const flags = [...byCall.values()];
  for (const flag of flags) {
    flag.standing = STANDINGS.find((standing) => flag.standings.has(standing));
    flag.reasons = [...flag.reasons.values()];
    const refusing = flag.reasons.filter(isRefusal);
    flag.rules = [...new Set(refusing.map((reason) => reason.rule))];
    flag.remedy = flag.fix ? "fix" : flag.plan ? "plan" : "none";
  }
  return flags;
}

function addFinding(flag, finding) {
  flag.standings.add(finding.standing);
  if (finding.warnings.length) flag.standings.add("warned");
  if (finding.standing === "violation") flag.failedTests.add(finding.test);
  flag.args ??= finding.args;
  flag.plan ??= finding.plan;
  if (finding.fix && !flag.fix) {
    flag.fix = finding.fix;
    flag.fixNeedsApproval = finding.fixNeedsApproval;
  }
  const reasons = [
    ...finding.violations.map((reason) => ({ ...reason, standing: finding.standing })),
    ...finding.warnings.map((reason) => ({ ...reason, standing: "warned" })),
  ];
  for (const reason of reasons) {
    const key = `${reason.rule}\n${reason.message}`;
    const earlier = flag.reasons.get(key);
    if (!earlier || STANDINGS.indexOf(reason.standing) < STANDINGS.indexOf(earlier.standing)) {
      flag.reasons.set(key, reason);
    }
  }
}

/** By the key that names a conversation in the address: its name, numbered if that is taken. */
const conversationsByKey = new Map();
const namesakes = new Map();
for (const conversation of conversations) {
  conversation.key = conversation.name;
  while (conversationsByKey.has(conversation.key)) {
    namesakes.set(conversation.name, (namesakes.get(conversation.name) ?? 1) + 1);
    conversation.key = `${conversation.name} (${namesakes.get(conversation.name)})`;
  }
  conversationsByKey.set(conversation.key, conversation);
  conversation.flags = flagsOf(conversation);
  conversation.refusals = conversation.flags.filter(isRefusal);
}

const allFlags = conversations.flatMap((conversation) => conversation.flags);
const refusals = allFlags.filter(isRefusal);
const errorCount = new Set(tests.flatMap((test) => test.errors.map((error) => error.message))).size;
const hasJudged = tests.some((test) => test.hasJudged);
