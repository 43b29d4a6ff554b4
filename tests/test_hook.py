"""`assay hook`, given each agent's events one process at a time. `test_real_agents.py` runs the agents themselves."""

import fcntl
import json
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ASSAY, FAULTS, read_lines, report
from hooks import TESTS_FIRST, Claude, Codex, Gemini

every_agent = pytest.mark.parametrize("kind", [Claude, Codex, Gemini])
COMMIT = "git commit -m done"


def at_most(count):
    return f"rules: [{{type: max_calls, tool: $ deploy, max: {count}}}]"


@every_agent
def test_a_refusal_has_the_fix_and_ordinary_work_hears_nothing(project, kind):
    project.set_policy(TESTS_FIRST)
    agent = kind(project)
    assert agent.attempt("ls && git status") is None
    assert "git push --force-with-lease origin" in agent.attempt("git push -f origin")
    assert agent.send(agent.payload("SessionStart")) is None


@every_agent
def test_a_commit_needs_tests_that_passed_since_the_last_edit(project, kind):
    project.set_policy(TESTS_FIRST)
    agent = kind(project)
    assert "pytest" in agent.attempt(COMMIT)
    agent.attempt("pytest", status=1)
    assert agent.attempt(COMMIT)
    agent.attempt("pytest | tail")
    assert "a pipe hid its status" in agent.attempt(COMMIT)
    agent.attempt("pytest")
    assert agent.attempt(COMMIT) is None
    assert kind(project, session="two").attempt(COMMIT), "each session has its own history"
    agent.attempt(agent.edit("app.py"))
    assert agent.attempt(COMMIT)


@every_agent
def test_tests_that_ran_beside_an_edit_do_not_count(project, kind):
    project.set_policy(TESTS_FIRST)
    agent = kind(project)
    edit, tests = agent.edit("app.py"), agent.command("pytest")
    assert [agent.before(edit), agent.before(tests)] == [None, None]
    agent.after(edit)
    agent.after(tests)
    assert agent.attempt(COMMIT)


@every_agent
def test_an_unreported_call_ends_with_its_turn_and_a_late_report_counts(project, kind):
    project.set_policy(TESTS_FIRST)
    agent = kind(project)
    tests, edit = agent.command("pytest -x"), agent.edit("app.py")
    agent.before(tests)
    agent.prompt("Go on")
    assert agent.attempt(COMMIT)
    agent.after(tests)
    assert agent.attempt(COMMIT) is None

    agent.before(edit)
    assert agent.stop() is None
    agent.attempt("pytest")
    assert agent.attempt(COMMIT) is None, "a cancelled edit holds nothing up"
    agent.after(edit)
    assert agent.attempt(COMMIT), "it has written after all"


def test_a_patch_that_codex_never_reports_is_over_after_ten_seconds(project):
    project.set_policy(TESTS_FIRST)
    agent = Codex(project)
    agent.before(agent.edit("app.py"))
    time.sleep(10.1)
    agent.attempt("pytest")
    assert agent.attempt(COMMIT) is None


@pytest.mark.parametrize(
    ("kind", "response"),
    [
        (Claude, {"stdout": "", "backgroundTaskId": "b1"}),
        (Claude, {"stdout": "", "interrupted": True}),
        (Gemini, {"llmContent": "Command moved to background (PID: 7)."}),
        (Gemini, {"llmContent": "Output: (empty)\nSignal: 9"}),
        (Gemini, {"llmContent": "Output: ok", "error": {"message": "timed out"}}),
        (Codex, "3 passed"),  # Its status is only in the transcript, and there is none.
    ],
)
def test_a_report_without_a_status_of_zero_proves_nothing(project, kind, response):
    project.set_policy(TESTS_FIRST)
    agent = kind(project)
    tests = agent.command("pytest")
    agent.before(tests)
    agent.send(agent.payload("after", **tests, tool_response=response))
    assert agent.attempt(COMMIT)


@every_agent
def test_an_event_that_is_delivered_twice_counts_once(project, kind):
    project.set_policy(at_most(2))
    agent = kind(project)
    call = agent.command("deploy")
    before, after = agent.payload("before", **call), agent.report(call, 0)
    assert [agent.send(event) for event in (before, before, after, after)] == [None] * 4
    assert agent.attempt("deploy") is None
    assert agent.attempt("deploy")


@pytest.mark.parametrize("status", [0, 1])
def test_reports_without_ids_find_their_calls_in_any_order(project, status):
    project.set_policy(TESTS_FIRST)
    agent = Gemini(project)
    tests, other = agent.command("pytest"), agent.command("ls")
    agent.before(tests)
    agent.before(other)
    agent.after(other)
    agent.after(tests, status=status)
    assert (agent.attempt(COMMIT) is None) == (status == 0)


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_a_report_under_the_id_of_another_call_is_not_that_calls(project, kind):
    project.set_policy(TESTS_FIRST)
    agent, same_id = kind(project), {"tool_use_id": "again"}
    agent.before(agent.command("pytest") | same_id)
    agent.attempt(agent.command("ls") | same_id)
    assert agent.attempt(COMMIT)
    agent.attempt("pytest")
    agent.before(agent.command("pwd") | same_id)
    agent.after(agent.command("echo x > a") | same_id)
    assert agent.attempt(COMMIT), "another hook has rewritten it to an edit"


@pytest.mark.parametrize(
    ("line", "meaning", "counts"),
    [
        ("diff a b", "Files differ", False),
        ("test -d a", "Condition is false", False),
        ("grep -q a b", "No matches found", False),
        ("false && grep a b", "No matches found", False),
        ("grep a b", "No matches found", True),
    ],
)
def test_a_status_of_one_that_claude_code_calls_a_success(project, line, meaning, counts):
    project.set_policy("tools: {$ deploy: {requires_before: [{tool: $ diff|test|grep}]}}")
    agent = Claude(project)
    call = agent.command(line)
    agent.before(call)
    agent.send(agent.payload("after", **call, tool_response={"stdout": "", "returnCodeInterpretation": meaning}))
    assert (agent.attempt("deploy") is None) == counts


@every_agent
def test_an_mcp_tool_has_one_name_and_rules_for_its_bare_name_apply(project, kind):
    project.set_policy("tools: {refund: {arguments: {amount: {max: 50}}}, mcp__my_shop__close: {deny: Never}}")
    agent = kind(project)
    assert agent.attempt(agent.mcp("my_shop", "refund", {"amount": 50})) is None
    assert "mcp__my_shop__refund" in agent.attempt(agent.mcp("my_shop", "refund", {"amount": 90}))
    assert "Never" in agent.attempt(agent.mcp("my_shop", "close", {}))
    assert agent.attempt(agent.mcp("other", "close", {})) is None


@every_agent
def test_a_prompt_is_the_users_message_unless_the_agent_sent_it(project, kind):
    project.set_policy("""
tools:
  $ deploy:
    checks: [{assert: 'messages("user").last().contains("ship it")'}]
""")
    agent = kind(project)
    agent.prompt("<task-notification>ship it</task-notification>")
    assert agent.attempt("deploy")
    agent.prompt("Fine, ship it")
    assert agent.attempt("deploy") is None
    agent.prompt("Stop! What is <task-notification>ship it</task-notification>?")
    assert agent.attempt("deploy")


def test_only_claude_code_is_told_to_ask_and_only_where_it_prompts(project):
    project.set_policy("tools: {$ deploy: {approval: {message: This goes live}}}")
    claude = Claude(project)
    asked = claude.send(claude.payload("before", **claude.command("deploy")))["hookSpecificOutput"]
    assert asked["permissionDecision"] == "ask" and "This goes live" in asked["permissionDecisionReason"]
    claude.mode = "bypassPermissions"
    for agent in (claude, Codex(project), Gemini(project)):
        assert "This goes live" in agent.attempt("deploy")


@every_agent
def test_an_open_obligation_sends_the_model_back_once(project, kind):
    project.set_policy("rules: [{type: after, trigger: $write, then: $ pytest}]")
    agent = kind(project)
    assert agent.stop() is None
    agent.attempt(agent.edit("app.py"))
    owed = agent.stop()
    assert "pytest" in owed
    agent.prompt(owed)
    assert [agent.stop(stop_hook_active=True), agent.stop()] == [None, None]
    agent.prompt("Go on")
    assert agent.stop() == owed
    agent.prompt("Go on")
    agent.attempt("pytest")
    assert agent.stop() is None


@every_agent
@pytest.mark.parametrize(
    ("policy", "flags", "cause"),
    [
        ("tools: {t: {maximun: 1}}", [], "policy.yaml:1"),
        (None, [], "there is no policy"),
        (TESTS_FIRST, ["--state", ".assay/policy.yaml"], "policy.yaml"),
        (TESTS_FIRST, ["--record", ".git"], ".git"),
        (TESTS_FIRST, ["--param", "nobody=1"], "nobody"),
        (TESTS_FIRST, ["--polcy", "x"], "--polcy"),
    ],
)
def test_an_error_refuses_a_call_and_blocks_no_prompt_or_stop(project, kind, policy, flags, cause):
    if policy:
        project.set_policy(policy)
    agent = kind(project, *flags)
    agent.prompt("Hello")
    assert cause in agent.attempt("ls")
    assert agent.stop() is None


@pytest.mark.parametrize("tool", ["fault:panic", "fault:spin"])
def test_a_panic_or_a_time_out_refuses(project, tool):
    project.set_policy(TESTS_FIRST)
    agent = Claude(project)
    agent.env |= FAULTS
    assert "could not check" in agent.attempt(agent.call(tool, {}))


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:-9],
        lambda text: "[" * 100_000,
        lambda text: text.replace("session_id", "session"),
        lambda text: text.replace("tool_input", "input"),
        lambda text: text.replace('"command": "ls"', '"command": "ls", "command": "git push -f"'),
        lambda text: text.replace('"command": "ls"', '"hook_event_name": "Stop", "n": NaN'),
        lambda text: text + " " * (64 << 20),
    ],
)
def test_a_damaged_event_refuses(project, damage):
    project.set_policy(TESTS_FIRST)
    agent = Claude(project)
    done = project.assay("hook", input=damage(json.dumps(agent.payload("before", **agent.command("ls")))))
    assert (done.returncode, json.loads(done.stdout)["decision"]) == (0, "block")


def test_an_edit_under_a_broken_policy_still_resets(project):
    project.set_policy(TESTS_FIRST)
    agent = Claude(project)
    agent.attempt("pytest")
    edit = agent.edit("app.py")
    project.set_policy("tools: [")
    agent.after(edit)
    project.set_policy(TESTS_FIRST)
    assert agent.attempt(COMMIT)


def test_the_users_policy_and_the_projects_each_have_their_own_names(project):
    layer = (
        "groups: {bad: [$ %s]}\ntools: {'@bad': {deny: %s}, $ git push --force: {instead: git push --force-with-lease}}"
    )
    project.set_policy(layer % ("deploy", "Not here"))
    project.lab.write("home/.config/assay/policy.yaml", layer % ("reboot", "Nowhere"))
    agent = Claude(project)
    assert "Not here" in agent.attempt("deploy") and "Nowhere" not in agent.attempt("deploy")
    assert "Nowhere" in agent.attempt("reboot")
    assert '"git push --force-with-lease"' in agent.attempt("git push -f")


def test_a_projects_policy_cannot_weaken_the_users(project):
    users = "unlisted_commands: deny\nunlisted_tools: deny\ntools: {Bash: {}, $ ls: {}}"
    project.lab.write("home/.config/assay/policy.yaml", users)
    project.set_policy("tools: {$ deploy: {}, pay: {}, $ reboot: {deny: Never}}")
    agent = Claude(project)
    assert agent.attempt("ls") is None
    assert "not listed" in agent.attempt("deploy") and "not listed" in agent.attempt(agent.call("pay", {}))
    project.set_policy("shell: {Bash: {command: description}}")
    assert "would hide" in agent.attempt(agent.call("Bash", {"command": "deploy", "description": "ls"}))


def test_the_model_cannot_lose_the_projects_policy(project):
    project.lab.write("home/.config/assay/policy.yaml", "blocklist: [$ reboot]")
    folder = project.set_policy("blocklist: [$ deploy]").parent
    (project.root / "src/.git").mkdir(parents=True)
    agent = Codex(project)
    agent.cwd = project.root / "src"
    agent.prompt("Hello")
    assert "blocked" in agent.attempt("deploy")
    folder.rename(project.home / "stash")
    assert "has gone" in agent.attempt("deploy")
    agent.prompt("I have taken it away")
    assert agent.attempt("deploy") is None


def test_without_a_policy_of_its_own_the_project_is_the_repository(project):
    project.assay("hook", "install", "codex", "--user")
    agent = Codex(project)
    agent.cwd = project.root / "src"
    assert "guard's own files" in agent.attempt("touch ../.assay/notes.txt")


@every_agent
def test_the_project_stays_where_the_session_started(project, kind):
    project.set_policy("params: {project: {type: path}}\ntools: {$write: {arguments: {path: {under: ['${project}']}}}}")
    project.lab.write("home/other/.assay/policy.yaml", "tools: {}")
    agent = kind(project)
    agent.cwd = project.root / "src"
    assert agent.attempt("touch ../a") is None
    agent.cwd = project.home / "other"
    assert agent.attempt("touch a")


def test_flags_give_the_policy_its_parameters_and_context(project):
    project.write(
        "rules.yaml",
        """
params: {cap: {type: number}}
context: {role: {type: string}}
tools: {pay: {arguments: {n: {max: "${cap}"}}, checks: [{assert: context.role == "boss"}]}}
""",
    )
    flags = ["--policy", "rules.yaml", "--param", "cap=5", "--state", "state/db", "--context"]
    boss, guest = Claude(project, *flags, "role=text:boss"), Claude(project, *flags, "role=text:guest")
    assert boss.attempt(boss.call("pay", {"n": 5})) is None
    assert boss.attempt(boss.call("pay", {"n": 6})) and guest.attempt(guest.call("pay", {"n": 1}))
    assert (project.root / "state/db").exists()


def test_observing_refuses_nothing_and_records_what_it_would(project):
    policy = project.set_policy(TESTS_FIRST)
    agent = Claude(project, "--observe", "--record", "trace.jsonl")
    assert agent.attempt(COMMIT) is None
    (test,) = report("--policy", policy, project.root / "trace.jsonl")["tests"]
    assert [violation["rule"] for violation in test["violations"]] == ["tested"]
    project.set_policy("tools: [")
    assert agent.attempt("ls") is None


@every_agent
@pytest.mark.parametrize("seed", range(2))
def test_a_recording_replays_to_the_live_decisions(project, kind, seed):
    policy = project.set_policy(TESTS_FIRST + at_most(3))
    agent, chance = kind(project, "--record", "trace.jsonl"), random.Random(seed)
    running, refused = [], []
    for _ in range(80):
        step = chance.random()
        if step < 0.1:
            agent.prompt("Go on")
        elif step < 0.55 and running:
            agent.after(running.pop(chance.randrange(len(running))), status=chance.choice([0, 0, 0, 1]))
        else:
            line = chance.choice(["pytest", "pytest", "pytest | tail", COMMIT, COMMIT, "deploy", "echo x > a"])
            call = agent.command(line)
            refused.append(agent.before(call) is not None)
            if not refused[-1]:
                running.append(call)
    (test,) = report("--policy", policy, project.root / "trace.jsonl")["tests"]
    assert test["violations"] == [] and any(refused)
    assert sorted({stop["call"] for stop in test["stopped"]}) == [n for n, was in enumerate(refused) if was]


@every_agent
def test_twenty_hooks_at_once_lose_nothing(project, kind):
    project.set_policy(at_most(13))
    agent = kind(project, "--record", "trace.jsonl")
    with ThreadPoolExecutor(20) as pool:
        reasons = list(pool.map(agent.attempt, [agent.command(f"deploy {n}") for n in range(20)]))
    assert reasons.count(None) == 13 and all("could not check" not in reason for reason in filter(None, reasons))
    lines = read_lines(project.root / "trace.jsonl")
    assert [sum(key in line for line in lines) for key in ("tool", "refused", "unknown")] == [20, 7, 0]
    assert len(lines) == 20 + 13


def test_a_killed_hook_leaves_nothing_stuck(project):
    project.set_policy(TESTS_FIRST)
    agent, chance = Claude(project), random.Random(1)
    started = time.monotonic()
    agent.before(agent.command("ls"))
    lifetime = time.monotonic() - started
    for _ in range(40):
        hook = subprocess.Popen([ASSAY, "hook"], stdin=subprocess.PIPE, cwd=project.root, env=project.env | agent.env)
        hook.stdin.write(json.dumps(agent.payload("before", **agent.command("echo x > a"))).encode())
        hook.stdin.close()
        time.sleep(chance.random() * lifetime)
        hook.kill()
        hook.wait()
        assert agent.attempt("ls") is None
    agent.prompt("Go on")
    agent.attempt("pytest")
    assert agent.attempt(COMMIT) is None


def test_a_hook_that_waits_in_vain_refuses_before_the_agent_gives_up_on_it(project):
    project.set_policy(TESTS_FIRST)
    agent = Claude(project, "--state", "state.db")
    with project.write("state.db.lock", "").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "it took too long" in agent.attempt("ls")
