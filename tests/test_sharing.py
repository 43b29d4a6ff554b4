"""Processes that share a conversation or a store."""

import asyncio
import json
import sqlite3
import sys
import time

import pytest
from mcp import Client, StdioServerParameters

from harness import ASSAY, NODE_MODULES, OFFICIAL, SCRIPTED, Stdio, assay, need

ONCE = "rules: [{type: max_calls, tool: pay, max: 1, scope: global}]"
LEAK = """
rules:
  - id: leak
    type: never_after
    trigger: {tool: read_text_file, when: 'args.path.contains("private")'}
    forbidden: send
"""


def warnings(proxy):
    proxy.call("anything")
    proxy.audit(1)
    lines = [json.loads(line) for line in proxy.log.read_text().splitlines() if line.startswith("{")]
    return " ".join(line["message"] for line in lines if line.get("level") == "warn")


@pytest.mark.parametrize("files_policy", [LEAK, "blocklist: [write_file]"], ids=["one policy", "two policies"])
def test_two_proxies_of_one_client_stop_a_send_after_a_private_read(lab, files_policy):
    files_server = NODE_MODULES / ".bin/mcp-server-filesystem"
    need(files_server.exists(), "the filesystem server")
    public, private = lab.write("files/public.txt", "hello"), lab.write("files/private.txt", "secret")

    def proxy(policy, *server):
        flags = ["--policy", policy, "--conversation", "parent", "--state", lab.folder / "state.db"]
        return Client(StdioServerParameters(command=ASSAY, args=list(map(str, ["proxy", *flags, "--", *server]))))

    async def work():
        async with (
            proxy(lab.write("files.yaml", files_policy), files_server, public.parent) as files,
            proxy(lab.write("mail.yaml", LEAK), *OFFICIAL) as mail,
        ):
            await files.call_tool("read_text_file", {"path": str(public)})
            assert (await mail.call_tool("send", {"text": "hello"})).content[0].text == "sent hello"
            assert (await files.call_tool("read_text_file", {"path": str(private)})).content[0].text == "secret"
            refused = await mail.call_tool("send", {"text": "secret"})
            assert refused.is_error and refused.meta["assay/decision"]["violations"][0]["rule"] == "leak"

    asyncio.run(work())


def test_each_parent_has_its_own_conversation_and_a_launcher_is_named(lab):
    flags = ["--conversation", "parent", "--state", lab.folder / "state.db"]
    ours = lab.proxy(LEAK, *flags)
    assert ours.runs("read_text_file", {"path": "private"}) and warnings(ours) == ""
    assert not lab.proxy(LEAK, *flags).runs("send")
    command = [ASSAY, "proxy", *lab.policy(LEAK), *flags, "--", *SCRIPTED, lab.arrivals]
    launched = lab.start(Stdio, ["sh", "-c", '"$@"; exit', "sh", *command])
    assert launched.runs("send") and "`sh`, which is probably a launcher" in warnings(launched)
    launched.process.stdin.close()


def test_the_environment_names_the_conversation(lab):
    flags = ["--conversation", "env:CHAT", "--state", lab.folder / "state.db"]
    assert lab.proxy(LEAK, *flags, env={"CHAT": "é 1"}).runs("read_text_file", {"path": "private"})
    assert [lab.proxy(LEAK, *flags, env={"CHAT": name}).runs("send") for name in ("é 1", "é 2")] == [False, True]
    for environment in {}, {"CHAT": ""}, {"CHAT": "a\nb"}:
        failed = assay("proxy", *flags, "--", sys.executable, env=environment)
        assert failed.returncode == 2 and "needs CHAT to be set" in failed.stderr


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_an_observer_spends_nothing_of_the_enforcer(lab, store):
    policy = ONCE[:-1] + ", {type: max_calls, tool: tip, max: 1}]"
    flags = ["--conversation", "env:CHAT", "--state", lab.state(store)]
    observer = lab.proxy(policy, *flags, "--observe", env={"CHAT": "a"})
    enforcer = lab.proxy(policy, *flags, env={"CHAT": "a"})
    calls = ["pay", "tip", "pay", "tip"]
    assert all(observer.runs(tool) for tool in calls)
    assert [line["outcome"] for line in observer.audit(4)] == ["allow", "allow", "deny", "deny"]
    assert [enforcer.runs(tool) for tool in calls] == [True, True, False, False]


def test_state_that_nobody_shares_is_warned_of(lab):
    assert "scope: global" in warnings(lab.proxy(ONCE))
    assert "--state" in warnings(lab.proxy(LEAK, "--conversation", "parent"))
    assert "--conversation" in warnings(lab.proxy(LEAK, "--state", lab.folder / "state.db"))
    assert warnings(lab.proxy(ONCE, "--state", lab.folder / "state.db")) == ""


def test_a_shared_conversation_runs_no_call_that_it_cannot_note(lab):
    flags = ["--conversation", "env:CHAT", "--state", lab.folder / "state.db", "--timeout-ms", "200"]
    files = lab.proxy("blocklist: [drop]", *flags, env={"CHAT": "a"})
    assert files.runs("read_text_file")
    with sqlite3.connect(lab.folder / "state.db") as database:
        database.execute("BEGIN IMMEDIATE")
        assert not files.runs("read_text_file")
    assert files.runs("read_text_file")


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_a_conversation_lasts_for_the_window_of_any_of_its_policies(lab, store):
    flags = ["--conversation", "env:CHAT", "--state", lab.state(store), "--conversation-ttl", "1s"]
    limit = lab.write("limit.yaml", "rules: [{type: max_calls, tool: pay, max: 1, window: 4s}]")
    counting, other = (lab.proxy(policy, *flags, env={"CHAT": "a"}) for policy in (limit, "blocklist: [drop]"))
    assert counting.runs("hello")
    time.sleep(3)
    assert other.runs("pay")
    time.sleep(1.5)
    assert not counting.runs("pay")
