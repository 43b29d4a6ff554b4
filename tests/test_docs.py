"""The manual's examples, and the commands that help to write a policy."""

import asyncio
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
import textwrap

import jsonschema
import pytest
import yaml
from agents import Runner
from fastmcp import Client
from langchain_core.tools import tool

from adapters import with_langchain, with_openai_agents, with_pydantic_ai
from harness import ASSAY, ROOT, SCRIPTED, SUPPORT, assay

PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return [
        (kind, textwrap.dedent(text)) for kind, text in re.findall(r"```(\w+)\n(.*?) *```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(lab, page):
    """A block that starts with a file's name is that file. Policies load, and sessions say what is shown."""
    (lab.folder / "examples").symlink_to(ROOT / "examples")
    env = os.environ | {
        "PATH": f"{os.path.dirname(ASSAY)}:{os.environ['PATH']}",
        "SERVER": shlex.join([*SCRIPTED, "log"]),
    }
    for kind, text in blocks(page):
        if named := re.match(r"(#|//) (\w+\.\w+)\n", text):
            lab.write(named[2], text if kind == "yaml" else text[named.end() :])
        elif kind == "yaml":
            assert assay("validate", lab.write("unnamed.yaml", text)).returncode == 0, text
        elif kind == "python":
            subprocess.run([sys.executable, "-c", text], cwd=lab.folder, check=True)
        elif kind == "console":
            command, said = text.removeprefix("$ ").split("\n", 1)
            if "localhost:3001" in command:
                command = command.replace("localhost:3001", f"127.0.0.1:{lab.http_server(SUPPORT).port}")
            done = subprocess.run(
                command, shell=True, cwd=lab.folder, env=env, input="", capture_output=True, text=True
            )
            assert (done.stdout + done.stderr).strip() == said.strip() if said else done.returncode == 0
    for link, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_editor_schema():
    schema = jsonschema.Draft7Validator(json.loads(assay("schema").stdout))
    policies = [path.read_text() for path in ROOT.glob("examples/*/policies/*")]
    for text in policies + [text for _, text in blocks(ROOT / "docs/recipes.md")]:
        schema.validate(yaml.safe_load(text))
    wrong = ["blocklst: []", "tools: {t: {arguments: {n: {maximun: 1}}}}", "rules: [{type: budget, tool: t, max: 1}]"]
    assert not any(schema.is_valid(yaml.safe_load(text)) for text in wrong)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_init_and_validate_against_tools(lab, transport):
    target = ["--", *SCRIPTED, lab.arrivals] if transport == "stdio" else ["--upstream", lab.upstream().url]
    starter = lab.write("starter.yaml", assay("init", *target).stdout)
    assert yaml.safe_load(starter.read_text())["groups"] == {"read": ["count"], "write": ["drop_table", "pay"]}
    assert assay("init", "--out", starter, *target).returncode == 2, "no file is overwritten"
    listed = [{"name": name, "inputSchema": {"properties": {"amount": {}}}} for name in ("count", "drop_table", "pay")]
    tools = lab.write("tools.json", json.dumps({"tools": listed}))
    assert assay("validate", starter, "--tools", tools).returncode == 0
    done = assay(
        "validate",
        lab.write("p.yaml", "tools: {cuont: {}, pay: {checks: [{assert: args.amuont > 0}]}}"),
        "--tools",
        tools,
    )
    assert done.returncode == 2 and "did you mean `count`" in done.stderr and "did you mean `amount`" in done.stderr


def test_check_is_plain_when_piped_and_completions_exist():
    cases = [("apply_discount", '{"percent": 5}'), ("admin_\x1b[31m", "{}"), ("apply_discount", "{")]
    done = [assay("check", "--policy", SUPPORT, *case) for case in cases]
    assert [run.returncode for run in done] == [0, 1, 2] and not any("\x1b" in run.stdout for run in done)
    assert "\x1b[" in assay("check", "--policy", SUPPORT, *cases[0], env={"CLICOLOR_FORCE": "1"}).stdout
    assert "mcp-server" in assay("completions", "bash").stdout and assay("--version").stdout.startswith("assay 0.")


def test_each_adapters_example_is_short_typed_and_refuses(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    (lab.folder / "examples").symlink_to(ROOT / "examples")
    examples = [text for _, text in blocks(ROOT / "docs/adapters.md")]
    assert all(len(text.splitlines()) < 10 for text in examples)
    files = [lab.write(f"example_{number}.py", text) for number, text in enumerate(examples)]
    subprocess.run([sys.executable, "-m", "mypy", *files], cwd=ROOT, check=True)

    langchain, openai, pydantic, fastmcp = (runpy.run_path(file) for file in files)
    name, args = "apply_discount", {"percent": 50}
    turns = [[("call_1", name, args)]]

    async def call(server):
        async with Client(server) as client:
            return await client.call_tool(name, args, raise_on_error=False)

    tools = [tool(name, description=name)(lambda percent: "off")]
    runs = [
        langchain["make_agent"](with_langchain.script(turns), tools).invoke({"messages": [("user", "Hello")]}),
        asyncio.run(Runner.run(openai["agent"].clone(model=with_openai_agents.script(turns)), "Hello")).to_input_list(),
        pydantic["agent"].run_sync("Hello", model=with_pydantic_ai.script(turns)).all_messages(),
        asyncio.run(call(fastmcp["server"])),
    ]
    assert all('{"percent":30}' in str(run) for run in runs)
