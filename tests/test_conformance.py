"""The official MCP conformance suite."""

import json
import shutil
import subprocess

import pytest

from harness import NODE_MODULES, OFFICIAL, SUPPORT, need

BOTH = [
    "completion-complete",
    "dns-rebinding-protection",
    "prompts-list",
    "resources-list",
    "server-sse-multiple-streams",
    "tools-list",
]
NEED_NO_FIXTURE = {
    "2025-11-25": [*BOTH, "logging-set-level", "ping", "server-initialize", "server-session-lifecycle"],
    "2026-07-28": [*BOTH, "caching", "http-header-validation", "sep-2164-resource-not-found", "server-stateless"],
}
# These two checks of `server-stateless` call a fixture tool.
NEED_A_FIXTURE = {"sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"}


def results(server, version, folder):
    node = shutil.which("node") and subprocess.run(["node", "--version"], capture_output=True, text=True).stdout
    need(node and int(node[1:].split(".")[0]) >= 22 and NODE_MODULES.exists(), "Node 22")
    options = ["--url", server.url, "--suite", "all", "--spec-version", version, "--output-dir", folder]
    subprocess.run([NODE_MODULES / ".bin/conformance", "server", *options], capture_output=True, timeout=300)
    return {
        path.parent.name.removeprefix("server-")[:-25]: sorted(
            (check["id"], check["status"]) for check in json.loads(path.read_text())
        )
        for path in folder.glob("*/checks.json")
    }


@pytest.mark.parametrize("version", NEED_NO_FIXTURE)
def test_server_conforms(lab, version):
    found = results(lab.http_server(SUPPORT), version, lab.folder / "out")
    for scenario in NEED_NO_FIXTURE[version]:
        assert {check for check, status in found[scenario] if status == "FAILURE"} <= NEED_A_FIXTURE, scenario


@pytest.mark.parametrize("version", NEED_NO_FIXTURE)
def test_proxy_changes_no_result(lab, version):
    server = lab.listen(OFFICIAL)
    direct = results(server, version, lab.folder / "direct")
    assert len(direct) > 25 and results(lab.http_proxy(None, server), version, lab.folder / "proxied") == direct
