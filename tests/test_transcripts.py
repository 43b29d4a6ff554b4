"""`assay run` on the transcripts of coding agents. `test_real_agents.py` reads those that the real programs write."""

import json
import os
from pathlib import Path

import pytest

from harness import assay, report
from hooks import TESTS_FIRST

COMMIT = "git commit -m done"


def at(second):
    return f"2026-01-01T00:00:{second:02}.000Z"


class Claude:
    file, subagent_file = "s1.jsonl", "s1/subagents/agent-a.jsonl"

    def __init__(self, is_subagent=False):
        self.lines = [{"type": "queue-operation", "operation": "enqueue", "sessionId": "s1"}]
        self.common = {"parentUuid": None, "sessionId": "s1", "cwd": "/work", "isSidechain": is_subagent}

    def add(self, second, role, content):
        message = {"role": role, "content": content}
        self.lines.append(self.common | {"type": role, "timestamp": at(second), "message": message})

    def say(self, second, text):
        self.add(second, "user", text)

    def run(self, second, line, status=0):
        call = {"type": "tool_use", "id": f"t{second}", "name": "Bash", "input": {"command": line}}
        result = {"type": "tool_result", "tool_use_id": f"t{second}", "content": "", "is_error": status != 0}
        self.add(second, "assistant", [call])
        self.add(second, "user", [result])


class Codex:
    file, subagent_file = "rollout-1.jsonl", "rollout-2.jsonl"

    def __init__(self, is_subagent=False):
        self.lines = []
        self.add(0, "session_meta", id="a" if is_subagent else "s1", session_id="s1", cwd="/work")

    def add(self, second, kind, **payload):
        self.lines.append({"timestamp": at(second), "type": kind, "payload": payload})

    def say(self, second, text):
        item = {"type": "UserMessage", "content": [{"type": "text", "text": text}]}
        self.add(second, "event_msg", type="item_completed", item=item)

    def run(self, second, line, status=0):
        call_id, arguments = f"t{second}", json.dumps({"cmd": line})
        self.add(
            second, "response_item", type="function_call", call_id=call_id, name="exec_command", arguments=arguments
        )
        output = f"Process exited with code {status}\nOutput:\n"
        self.add(second, "response_item", type="function_call_output", call_id=call_id, output=output)


class Gemini:
    file, subagent_file = "session-1.jsonl", "s1/a.jsonl"

    def __init__(self, is_subagent=False):
        names = {"sessionId": "a", "kind": "subagent"} if is_subagent else {"sessionId": "s1", "kind": "main"}
        self.lines = [names | {"projectHash": "0", "directories": ["/work"]}]

    def say(self, second, text):
        self.lines.append({"id": f"m{second}", "timestamp": at(second), "type": "user", "content": [{"text": text}]})

    def run(self, second, line, status=0):
        output = "Output: (empty)" + (f"\nExit Code: {status}" if status else "")
        call = {"id": f"t{second}", "name": "run_shell_command", "args": {"command": line}, "status": "success"}
        call["result"] = [{"functionResponse": {"id": call["id"], "response": {"output": output}}}]
        message = {"id": f"m{second}", "timestamp": at(second), "type": "gemini", "content": ""}
        self.lines += [message, message | {"toolCalls": [call]}, message | {"toolCalls": [call]}]


every_agent = pytest.mark.parametrize("kind", [Claude, Codex, Gemini])


def refused_calls(lab, trace, policy=TESTS_FIRST):
    (test,) = report(*lab.policy(policy), trace)["tests"]
    assert test["errors"] == []
    return [violation["call"] for violation in test["violations"]]


@every_agent
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
def test_only_a_command_with_a_status_of_zero_has_succeeded(lab, kind, save):
    session = kind()
    for second, (line, status) in enumerate([("pytest", 1), (COMMIT, 0), ("pytest", 0), (COMMIT, 0)]):
        session.run(second, line, status)
    trace = lab.write(kind.file, save(lab.write(kind.file, session.lines).read_text()))
    assert refused_calls(lab, trace) == [1]
    assert refused_calls(lab, lab.write("native.jsonl", assay("convert", trace).stdout)) == [1]


@every_agent
@pytest.mark.parametrize("given", ["file", "folder"])
def test_a_subagent_shares_the_history_of_its_session(lab, kind, given):
    session, subagent = kind(), kind(is_subagent=True)
    subagent.run(1, "pytest")
    session.run(2, COMMIT)
    subagent.run(3, "touch a")
    session.run(4, COMMIT)
    lab.write(f"chats/{kind.subagent_file}", subagent.lines)
    trace = lab.write(f"chats/{kind.file}", session.lines)
    assert refused_calls(lab, trace if given == "file" else trace.parent) == [3]


@every_agent
def test_the_user_is_only_the_person(lab, kind):
    session, subagent = kind(), kind(is_subagent=True)
    session.say(1, "Wait")
    session.say(2, "<task-notification>yes</task-notification>")
    subagent.say(3, "yes")
    session.run(4, "deploy")
    session.say(5, "yes")
    session.run(6, "deploy")
    lab.write(kind.subagent_file, subagent.lines)
    policy = """tools: {$ deploy: {checks: [{assert: 'messages("user").last().contains("yes")'}]}}"""
    assert refused_calls(lab, lab.write(kind.file, session.lines), policy) == [0]


@every_agent
def test_relative_paths_start_in_the_sessions_folder(lab, kind):
    session = kind()
    session.run(1, "rm a")
    session.run(2, "rm ../a")
    policy = "tools: {$ rm: {arguments: {paths: {items: {under: [/work]}}}}}"
    assert refused_calls(lab, lab.write(kind.file, session.lines), policy) == [1]


@pytest.mark.parametrize("did_crash", [False, True])
def test_claude_codes_early_note_of_a_call_counts_only_where_no_message_follows(lab, did_crash):
    session = Claude()
    session.run(1, "pytest")
    started = {"type": "call-started", "sessionId": "s1", "timestamp": at(3), "toolUseId": "t2", "name": "Bash"}
    session.lines.insert(-1, started | {"input": {"command": f"{COMMIT} && git push -f"}})
    if not did_crash:
        session.run(2, f"{COMMIT} && git push -f")
    (test,) = report(*lab.policy(TESTS_FIRST), lab.write(Claude.file, session.lines))["tests"]
    assert [violation["rule"] for violation in test["violations"]] == ["$ git push --force.instead"]


def test_a_call_that_the_user_declined_in_claude_code_is_stopped(lab):
    session = Claude()
    session.run(1, "git push -f", status=1)
    call = {"id": "t1", "name": "Bash", "input": {"command": "git push -f"}}
    session.lines.insert(-1, {"type": "declined-call", "sessionId": "s1", "call": call})
    (test,) = report(*lab.policy(TESTS_FIRST), lab.write(Claude.file, session.lines))["tests"]
    assert (test["status"], [stop["call"] for stop in test["stopped"]]) == ("pass", [0])


def test_a_patch_of_codex_is_judged_as_its_hook_gets_it(lab):
    session = Codex()
    for name in ("a.py", ".env", "b.py"):
        patch = f"*** Begin Patch\n*** Delete File: {name}\n*** End Patch\n"
        session.add(1, "response_item", type="custom_tool_call", call_id=name, name="apply_patch", input=patch)
    policy = """
tools:
  $write: {arguments: {path: {except: [.env]}}}
  apply_patch: {checks: [{assert: '!args.command.contains("b.py")'}]}
"""
    assert refused_calls(lab, lab.write(Codex.file, session.lines), policy) == [1, 2]


@every_agent
@pytest.mark.parametrize("key", ["tool_use", "input", "function_call", "arguments", "payload", "toolCalls", "args"])
def test_a_call_under_another_key_is_no_pass(lab, kind, key):
    session = kind()
    session.run(1, "git push -f")
    changed = [json.dumps(line).replace(f'"{key}"', '"renamed"') for line in session.lines]
    clean = lab.write("clean.jsonl", [{"tool": "Bash", "args": {"command": "ls"}}])
    assert assay("run", *lab.policy(TESTS_FIRST), clean, lab.write(kind.file, changed)).returncode != 0


@every_agent
def test_a_damaged_line_of_a_subagent_is_an_error_that_names_its_file(lab, kind):
    session, subagent = kind(), kind(is_subagent=True)
    session.run(1, "ls")
    subagent.run(2, "ls")
    lab.write(kind.subagent_file, [*subagent.lines, '{"cut off'])
    done = assay("run", *lab.policy(TESTS_FIRST), lab.write(kind.file, session.lines))
    assert done.returncode != 0 and kind.subagent_file in done.stdout + done.stderr


if "ASSAY_AGENTS" in os.environ:
    CORPUS = Path(os.environ["ASSAY_AGENTS"])
    EXPECTED = json.loads((CORPUS / "expected.json").read_text())

    def outcome_of(call, end):
        if call.get("refused"):
            return "denied"
        if end.get("error"):
            return "failed"
        return "backgrounded" if end.get("unknown") else "succeeded"

    @pytest.mark.parametrize("name", EXPECTED)
    def test_shared_transcripts_give_their_calls_and_outcomes(name):
        files = CORPUS.glob(name.replace(".transcript", "*.transcript"))
        lines = [json.loads(line) for line in assay("convert", *sorted(files)).stdout.splitlines()]
        ends = {line["id"]: line for line in lines if "id" in line and "tool" not in line}
        calls = [line for line in lines if "tool" in line]
        found = [(call["tool"], call.get("args"), outcome_of(call, ends.get(call.get("id"), call))) for call in calls]
        # An MCP tool has one name under every agent, and a call that the agent itself rejects has failed.
        assert found == [
            (
                call["tool"].replace("mcp_shop_", "mcp__shop__"),
                call["args"],
                call["outcome"].replace("invalid", "failed"),
            )
            for call in EXPECTED[name]
        ]
