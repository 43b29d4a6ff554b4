"""The example policies and the recipes, through the proxy, in front of the real servers that they are for."""

import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ASSAY, NODE_MODULES, ROOT, Stdio, assay, need, refusal, text_of

PROGRAMS = Path(sys.executable).parent
SQLITE_SERVER = ROOT / ".tools/sqlite-server/bin/mcp-server-sqlite"


def recipe(title, **replacements):
    text = re.search(rf"## {title}\n.*?```yaml\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)[1]
    for old, new in replacements.items():
        text = text.replace(old, str(new))
    return text


def example(name):
    return ROOT / "examples" / name / "policies"


def guarded(lab, policy, server, *flags):
    proxy = lab.start(
        Stdio, [ASSAY, "proxy", *lab.policy(policy), *flags, "--", *server], env={"HOME": str(lab.folder)}
    )
    client = {"name": "test", "version": "0"}
    proxy.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
    proxy.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    return proxy


def validate(lab, policy, server):
    tools = lab.write("tools.json", assay("tools", "--", *server).stdout)
    return assay("validate", *lab.policy(policy), "--tools", tools)


@pytest.fixture
def files(lab):
    """The server may reach all of the scratch folder, so only the policy stands in the way."""
    server = NODE_MODULES / ".bin/mcp-server-filesystem"
    need(server.exists(), "the filesystem server")
    for name in ("ws/notes.txt", "ws/.env", "ws/src/a.py", "ws/hr/pay.csv", "keys/id"):
        lab.write(name, name)
    (lab.folder / "ws/link").symlink_to("../keys")
    return [server, lab.folder]


@pytest.mark.parametrize("source", ["example", "recipe"])
def test_stay_in_a_folder(lab, files, source):
    ws, key = lab.folder / "ws", lab.folder / "keys/id"
    policy, flags = example("filesystem"), ["--param", f"workspace={ws}"]
    if source == "recipe":
        policy, flags = recipe("Stay in a folder", **{"/srv/workspace": ws}), []
    proxy = guarded(lab, policy, files, *flags)
    assert text_of(proxy.call("read_text_file", {"path": "notes.txt"})).startswith("ws/notes.txt")
    assert not proxy.runs("read_text_file", {"path": f"{ws}/link/id"})
    assert not proxy.runs("write_file", {"path": f"{ws}/link/new", "content": ""})
    assert not proxy.runs("read_multiple_files", {"paths": [f"{ws}/notes.txt", str(key)]})
    assert not proxy.runs("move_file", {"source": str(key), "destination": f"{ws}/id"})
    assert proxy.runs("read_text_file", {"path": f"{ws}/.env"}) is (source == "recipe")
    assert list(key.parent.iterdir()) == [key]
    done = validate(lab, policy, files)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_overlooked_tool_is_warned_of(lab, files):
    done = validate(lab, 'blocklist: [write_file]\ntools: {"read_*_file": {arguments: {path: {under: /ws}}}}', files)
    warned = re.findall(r"`(\w+)` takes a path in `(\w+)`", done.stderr)
    assert done.returncode == 0
    assert {("read_multiple_files", "paths"), ("move_file", "source"), ("edit_file", "path")} <= set(warned)
    assert not {"write_file", "read_text_file"} & {tool for tool, _ in warned}
    assert {argument for _, argument in warned} == {"path", "paths", "source", "destination"}


@pytest.mark.parametrize("tool", ["read_text_file", "read_multiple_files"])
def test_send_nothing_after_a_private_read(lab, files, tool):
    policy = recipe("Send nothing out after a private read", **{"/hr": lab.folder / "ws/hr"})
    flags = [*lab.keeping_state("sqlite"), "--conversation", "parent"]
    reader, sender = guarded(lab, policy, files, *flags), lab.proxy(policy, *flags)
    for name, may_send in [("src/a.py", True), ("src/../hr/pay.csv", False)]:
        path = f"{lab.folder}/ws/{name}"
        assert not reader.call(tool, {"paths": [path]} if "multiple" in tool else {"path": path}).get("isError")
        assert sender.runs("send_email") is may_send


@pytest.fixture
def repository(lab):
    for name in ("ws", "other"):
        lab.write(f"{name}/a.txt", "a")
        for command in (
            "init -b main",
            "config user.name Test",
            "config user.email test@example.com",
            "add .",
            "commit -m First",
        ):
            subprocess.run(["git", *command.split()], cwd=lab.folder / name, check=True, capture_output=True)
    lab.write("ws/.env", "secret")
    (lab.folder / "ws/link").symlink_to("../other")
    return lab.folder / "ws"


@pytest.mark.parametrize("source", ["example", "recipe"])
def test_keep_to_one_repository(lab, repository, source):
    policy, flags = example("git"), ["--param", f"repository={repository}"]
    if source == "recipe":
        policy, flags = recipe("Keep to one repository", **{"/srv/workspace": repository}), []
    proxy = guarded(lab, policy, [PROGRAMS / "mcp-server-git"], *flags)
    assert "First" in text_of(proxy.call("git_log", {"repo_path": str(repository)}))
    assert not any(proxy.runs("git_log", {"repo_path": f"{repository}/{way}"}) for way in ("../other", "link", "$A"))
    done = validate(lab, policy, [PROGRAMS / "mcp-server-git"])
    assert done.returncode == 0 and ("`git_add` takes a path in `files`" in done.stderr) is (source == "recipe")


def test_no_commit_on_main_and_no_secret(lab, repository):
    proxy = guarded(lab, example("git"), [PROGRAMS / "mcp-server-git"], "--param", f"repository={repository}")
    here, commit = {"repo_path": str(repository)}, {"repo_path": str(repository), "message": "Second"}
    for name in ".env", "src/../.env", ".", ".e*", "src", "src/..", ":/a.txt":
        assert not proxy.runs("git_add", here | {"files": [name]}), name
    lab.write("ws/a.txt", "b")
    assert proxy.runs("git_add", here | {"files": ["a.txt"]})
    assert refusal(proxy.call("git_commit", commit))["next_calls"] == [{"tool": "git_status", "args": here}]
    assert proxy.runs("git_status", here) and not proxy.runs("git_commit", commit)
    for tool in ("git_create_branch", "git_checkout"):
        assert proxy.runs(tool, here | {"branch_name": "fix"})
    assert proxy.runs("git_status", here) and "committed" in text_of(proxy.call("git_commit", commit))
    assert proxy.runs("git_checkout", {"repo_path": f"{repository}/", "branch_name": "main"})
    assert not proxy.runs("git_commit", commit)


@pytest.fixture
def shop(lab):
    need(SQLITE_SERVER.exists(), "the SQLite server")
    with sqlite3.connect(lab.folder / "shop.db") as database:
        database.executescript("create table users (id, name); create table orders (id); create table salaries (pay)")
        database.executemany("insert into users values (?, 'old')", [[n] for n in range(300)])
    return [SQLITE_SERVER, "--db-path", lab.folder / "shop.db"]


@pytest.mark.parametrize("source", ["example", "recipe"])
def test_only_some_tables_and_rows(lab, shop, source):
    policy = example("sqlite") if source == "example" else recipe("Only read some tables")
    proxy = guarded(lab, policy, shop, "--fix", "all")
    assert text_of(proxy.call("read_query", {"query": "select id from users -- all of them"})).count("'id'") == 100
    assert not proxy.runs("read_query", {"query": "select (select max(pay) from salaries) from users limit 1"})
    assert not proxy.runs("write_query", {"query": "update users set name='x' -- where id=1"})
    assert proxy.runs("write_query", {"query": "update users set name='x' where id=1"}) is (source == "example")
    changed = sqlite3.connect(shop[-1]).execute("select count(*) from users where name = 'x'").fetchone()
    assert changed == (source == "example",)
    done = validate(lab, policy, shop)
    assert (done.returncode, done.stderr) == (0, "")


def test_overlooked_sql_and_urls_are_warned_of(lab, shop):
    done = validate(lab, "tools: {read_query: {arguments: {query: {sql: {dialect: sqlite}}}}}", shop)
    assert re.findall(r"`(\w+)` takes", done.stderr) == ["create_table", "write_query"]
    tools = """[
        {"name": "fetch", "inputSchema": {"properties": {"url": {}}}},
        {"name": "post", "inputSchema": {"properties": {"webhookUrl": {}}}}
    ]"""
    policy = lab.write("p.yaml", recipe("Fetch only from known hosts"))
    assert (
        "`post` takes a URL"
        in assay("validate", policy, "--tools", lab.write("t.json", f'{{"tools": {tools}}}')).stderr
    )


def test_fetch_only_from_known_hosts(lab):
    site = lab.mock(lambda request: (200, {"Content-Type": "text/plain"}, b"the page"))
    server = [PROGRAMS / "mcp-server-fetch", "--ignore-robots-txt", "--allow-private-ips"]
    proxy = guarded(lab, recipe("Fetch only from known hosts", **{"[example.com": "[127.0.0.1"}), server)
    assert not proxy.runs("fetch", {"url": site.origin.replace("127.0.0.1", "localhost"), "raw": True})
    assert "the page" in text_of(proxy.call("fetch", {"url": site.origin, "raw": True})) and len(site.requests) == 1
