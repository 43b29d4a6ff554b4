"""The HTML report, in a real browser."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import NODE_MODULES, assay, need

POLICY = """
tools:
  update_reservation_flights:
    arguments: {seats: {max: 5, on_violation: suggest_clamp}}
  update_reservation_baggages:
    checks: [{id: few_bags, assert: args.bags < 3}, {id: no_bags, assert: args.bags > 0, on_violation: warn}]
  cancel: {approval: true}
  drop: {deny: Never}
  idle: {approval: true}
"""
SUITE = "tests: [{id: all}, {id: mistakes, traces: bad.jsonl, expect: fail}]"
CONTENT = "lorem ipsum " * 450
BIG = 12345678901234567890123


def conversation(name, *lines):
    return [{"conversation": name} | line for line in lines]


def bags(count):
    return {"tool": "update_reservation_baggages", "args": {"bags": count}}


LINES = [
    *conversation("41.0", {"role": "user", "content": "My name is Zoë Li"}, bags(9), bags(1), bags(8)),
    *conversation(
        "1.0", {"tool": "get", "args": {"path": "C:\\Users"}, "result": json.dumps({"a": CONTENT, "id": "OI5L9Gé"})}
    ),
    *conversation("8.1", {"tool": "update_reservation_flights", "args": {"text": CONTENT, "n": BIG, "seats": 9}}),
    *conversation("9.0", bags(7), bags(0), {"tool": "cancel", "args": {}}),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need(shutil.which("chromium"), "Chromium"))


@pytest.fixture
def show(lab, browser):
    """Opens the report of a run. No script of it may fail."""
    errors, pages = [], []

    def open_report(lines=LINES, policy=POLICY, suite=SUITE, **options):
        lab.write("policies/p.yaml", policy)
        lab.write("traces/t.jsonl", lines)
        lab.write("bad.jsonl", conversation("dropped", {"tool": "drop", "args": {}}))
        lab.write("assay.yaml", suite)
        assay("run", "--html", "r.html", cwd=lab.folder)
        page = browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((lab.folder / "r.html").as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert errors == []


def expect_listed(page, *names):
    expect(page.locator(".item .name")).to_have_text(list(names))


def expect_open(page, name):
    expect(page.locator("#timeline h3")).to_have_text(name)


def test_search(show):
    page = show()
    for query, names in [
        ("oi5l9gÉ", ["1.0"]),
        ("C:\\Users", ["1.0"]),
        ("li zoë baggages", ["41.0"]),
        ("zoë cancel", []),
        (str(BIG), ["8.1"]),
        ("few_bags", ["41.0", "9.0"]),
        ("1.0", ["1.0", "41.0"]),
    ]:
        page.fill("#search", query)
        expect_listed(page, *names)
    page.click("#by-rule >> text=few_bags")
    page.fill("#search", "1.0")
    expect_open(page, "1.0")
    page.fill("#search", "lorem")
    page.click("text=Show 2 more outside this filter")
    expect_listed(page, "1.0", "8.1")


def test_the_address_keeps_the_view(show, browser):
    page = show()
    page.click("#by-rule >> text=few_bags")
    page.click(".item >> text=9.0")
    page.reload()
    other = browser.new_page()
    other.goto(page.url)
    for each in (page, other):
        expect_open(each, "9.0")
        expect_listed(each, "41.0", "9.0")
    other.close()
    page.go_back()
    expect_open(page, "41.0")
    page.go_back()
    expect_listed(page, "41.0", "8.1", "9.0", "dropped")
    page.goto(page.url.split("#")[0] + "#conversation=gone&call=x&test=none&search=%")
    expect(page.locator("#range")).to_have_text("Nothing matches")


def test_the_keyboard(show):
    page = show()
    focused_call = "document.activeElement.closest('[data-call]').dataset.call"
    for key, name, call in [("n", "41.0", "0"), ("n", "41.0", "2"), ("n", "8.1", "0"), ("p", "41.0", "2")]:
        page.keyboard.press(key)
        expect_open(page, name)
        assert page.evaluate(focused_call) == call
    page.focus("[data-call='1'] summary")
    page.keyboard.press("Enter")
    expect(page.locator("[data-call='1'] pre")).to_contain_text('"bags": 1')
    for key in ["/", "ArrowDown", "ArrowDown", "j", "ArrowUp"]:
        page.keyboard.press(key)
    expect_open(page, "8.1")
    expect(page.locator(".item[aria-current]")).to_be_focused()


def test_a_refused_call_is_shown_whole_with_what_its_fix_changes(show):
    page = show()
    expect(page.locator(".message.user")).to_contain_text("My name is Zoë Li")
    page.click(".item >> text=8.1")
    expect(page.locator(".change .name, .change pre")).to_have_text(["seats", "9", "5"])
    assert json.loads(page.text_content(".arguments pre")) == {"text": CONTENT, "n": BIG, "seats": 9}
    expect(page.locator(".arguments mark")).to_have_text(['"seats": 9'])
    expect(page.locator(".step")).to_contain_class("bad")


def test_the_summary_and_the_rules_never_exercised(show):
    page = show()
    expect(page.locator("#idle .chip")).to_have_text(["idle.approval"])
    counts = ["0 errors", "1 call with warnings", "1 call to approve", "1 expected violation"]
    expect(page.locator("#counts .chip")).to_have_text(counts)
    page.click("text=1 call to approve")
    expect_listed(page, "9.0")
    expect(page.locator("#tests")).to_contain_text("all 4 violations")
    page.click("text=Show the conversations that fail all")
    expect_listed(page, "41.0", "8.1", "9.0")


def test_a_failed_test_says_why(show):
    page = show(suite="tests: [{id: a, expect: fail}, {id: b, cases: [{tool: drop, expect: allow}]}]")
    expect(page.locator("#tests")).to_contain_text("assay.yaml:1 drop: decision: expected allow, got deny")
    page.click("text=Show the conversations that fail a")
    expect_listed(page, "1.0")


@pytest.mark.parametrize("on_error", ["block", "allow"])
def test_a_run_that_checked_nothing_does_not_look_like_a_pass(show, on_error):
    page = show(policy="blocklst: [x]", suite=f"settings: {{on_error: {on_error}}}\n{SUITE}")
    expect(page.locator("#alert")).to_contain_text("Nothing was checked")
    text = page.inner_text("body")
    assert "blocklst" in text and not any(
        words in text for words in ("was refused", "Every rule", "0 refusals", "passed")
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [390, 1280])
def test_accessibility(show, scheme, width):
    axe = NODE_MODULES / "axe-core/axe.min.js"
    need(axe.exists(), "axe-core")
    options = {"color_scheme": scheme, "viewport": {"width": width, "height": 900}}
    page = show(lines=[*LINES, "cut {"], **options)
    page.evaluate(axe.read_text())
    for view in ["", "conversation=8.1", "conversation=9.0&rule=few_bags", "search=lorem", "conversation=dropped"]:
        page.evaluate("view => { location.hash = view; drawView(); }", view)
        found = page.evaluate("axe.run()")["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    cut_off = "names => names.filter(name => name.scrollWidth > name.clientWidth).length"
    assert page.eval_on_selector_all("#by-tool .name, .item .name", cut_off) == 0


MARKUP = '</script><img src=x onerror="document.title=1">]]>&\x1b[31m\x00'


def test_text_stays_text(show):
    call = {"tool": MARKUP, "args": {"n": "50", MARKUP: MARKUP}, "result": f"result {MARKUP}"}
    lines = conversation(MARKUP, {"role": "user", "content": MARKUP}, call)
    page = show(lines, "tools: {'*': {arguments: {n: {max: 30, on_violation: suggest_clamp}}}}")
    page.click(".item")
    page.reload()
    timeline = page.text_content("#timeline")
    assert f"result {MARKUP}" in timeline and "Would be allowed" in timeline and MARKUP in page.text_content("#by-tool")
    assert page.locator("img").count() == 0 and "Assay report" in page.title()


def test_many_conversations_and_a_long_one_are_drawn_in_parts(show):
    many = [line for name in range(10_000) for line in conversation(str(name), bags(name))]
    page = show([*many, *conversation("long", *[bags(1)] * 999, bags(9))], suite="tests: [{id: all}]")
    expect(page.locator("#range")).to_have_text("1–100 of 9,999")
    page.click("#next")
    page.reload()
    expect(page.locator("#range")).to_have_text("101–200 of 9,999")
    page.fill("#search", "long")
    expect(page.locator(".step.bad")).to_contain_text("call 999")
    assert page.locator(".step").count() == 200
