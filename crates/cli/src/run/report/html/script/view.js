// What the reader has chosen to see. It lives in the address, so that reload, Back and a link keep it.

/** At most one of these narrows the list. */
const FILTERS = ["rule", "tool", "test", "standing"];

/** Its keys are the filters, `search`, `all`, `conversation` and `call`. All values are text. */
const readView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Changes the view. A change that `amends` the last one makes no new step for Back. */
function go(changes, { amends = false } = {}) {
  const entries = Object.entries({ ...readView(), ...changes });
  const address = `#${new URLSearchParams(entries.filter(([, value]) => value !== undefined))}`;
  if (amends || address === location.hash) location.replace(address);
  else location.assign(address);
  dispatchEvent(new Event("viewchange"));
}

/** Shows the conversations that one filter accepts, or all if `kind` is undefined. */
function setFilter(kind, value) {
  const changes = { conversation: undefined, call: undefined };
  for (const filter of FILTERS) changes[filter] = filter === kind ? value : undefined;
  if (kind) changes.search = undefined;
  go(changes);
  if (kind) {
    byId("explorer").scrollIntoView({ block: "nearest" });
    byId("list").querySelector("[aria-current]")?.focus({ preventScroll: true });
  }
}

/** The view's filter, or undefined. */
function filterOf(view) {
  const kind = FILTERS.find((filter) => view[filter] !== undefined);
  if (!kind) return undefined;
  const value = view[kind];
  const testNumber = tests.findIndex((test) => test.id === value);
  const acceptsFlag = {
    rule: (flag) => flag.rules.includes(value),
    tool: (flag) => isRefusal(flag) && flag.tool === value,
    test: (flag) => flag.failedTests.has(testNumber),
    standing: (flag) => flag.standings.has(value),
  }[kind];
  const missed = kind === "test" ? (tests[testNumber]?.missed ?? []) : [];
  const placeOf = (file, line, name) => JSON.stringify([file, line, name]);
  const missedPlaces = new Set(missed.map(({ file, line, trace }) => placeOf(file, line, trace)));
  const accepts = ({ flags, file, line, name }) =>
    flags.some(acceptsFlag) || (missedPlaces.size > 0 && missedPlaces.has(placeOf(file, line, name)));
  return { label: kind === "standing" ? value : `${kind}: ${value}`, acceptsFlag, accepts };
}
