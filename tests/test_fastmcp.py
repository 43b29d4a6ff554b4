"""What is particular to FastMCP. `test_adapters.py` has what all frameworks share."""

import asyncio
import dataclasses
import sys

import pytest
from fastmcp import Client, FastMCP, FastMCPApp
from fastmcp.client.transports import StdioTransport
from fastmcp.server.providers.addressing import hashed_backend_name
from fastmcp.tools import ToolResult

from adapters.shop import POLICY
from adapters.with_fastmcp import Framework, text_of
from assay_guard import Policy
from assay_guard.fastmcp import AssayMiddleware
from harness import ROOT, Http, free_port

ANN = {"customer": "ann"}
ENV = {"PYTHONPATH": str(ROOT / "tests"), "FASTMCP_CHECK_FOR_UPDATES": "off"}
SERVE = """
from adapters.shop import POLICY
from adapters.with_fastmcp import Framework
from assay_guard import Policy
Framework(Policy.from_yaml(POLICY)).server().run(show_banner=False, %s)
"""
every_mode = pytest.mark.parametrize("mode", ["auto", "legacy"])


async def refunds(first, second):
    """What each client gets for a refund, after the first has verified."""
    async with first, second:
        assert not (await first.call_tool("verify", ANN)).is_error
        return [text_of(await client.call_tool("refund", ANN, raise_on_error=False)) for client in (second, first)]


@every_mode
def test_each_client_in_memory_has_its_own_conversation(mode):
    server = Framework(Policy.from_yaml(POLICY)).server()
    other, own = asyncio.run(refunds(Client(server, mode=mode), Client(server, mode=mode)))
    assert "First call verify" in other and own == "refunded"


def test_a_client_on_stdio_has_one_conversation():
    async def session():
        async with Client(StdioTransport(sys.executable, ["-c", SERVE % ""], env=ENV, keep_alive=False)) as client:
            return [text_of(await client.call_tool(name, ANN, raise_on_error=False)) for name in ("verify", "refund")]

    assert asyncio.run(session())[1] == "refunded"


@pytest.mark.parametrize("is_stateless", [False, True])
def test_over_http_only_a_session_is_a_conversation(lab, is_stateless):
    port = free_port()
    serve = SERVE % f"transport='http', port={port}, stateless_http={is_stateless}, log_level='error'"
    url = lab.start(Http, [sys.executable, "-c", serve], port, env=ENV).url
    for mode in ("auto", "legacy"):
        other, own = asyncio.run(refunds(Client(url, mode=mode), Client(url, mode=mode)))
        if mode == "legacy" and not is_stateless:
            assert "First call verify" in other and own == "refunded"
        else:
            assert "belongs to no conversation" in other and other == own


def test_an_older_client_is_asked_too():
    framework = Framework(Policy.from_yaml(POLICY), answers=[False, True])
    framework.mode = "legacy"
    declined, wired = asyncio.run(framework.turn("chat", "Hello", ("wire", {"amount": 1}), ("wire", {"amount": 2})))
    assert "approval" in declined and wired == "wired"


@every_mode
def test_a_client_that_cannot_ask_is_refused(mode):
    async def session():
        async with Client(Framework(Policy.from_yaml(POLICY)).server(), mode=mode) as client:
            return await client.call_tool("wire", {"amount": 1}, raise_on_error=False)

    result = asyncio.run(session())
    assert result.is_error and result.meta["assay/decision"]["decision"] == "ask"


@pytest.mark.parametrize(
    ("reply", "counts"),
    [(ToolResult({"ok": True}), True), (ToolResult({"ok": True}, is_error=True), False), ('{"ok": true}', True)],
)
def test_a_result_is_read_as_the_tool_gave_it(reply, counts):
    policy = Policy.from_yaml("tools: {ship: {requires_before: [{tool: verify, returned: result.ok}]}}")
    server = FastMCP(middleware=[AssayMiddleware(policy)])
    server.tool(lambda: "shipped", name="ship")

    @server.tool
    def verify() -> type(reply):
        return reply

    async def session():
        async with Client(server) as client:
            return [await client.call_tool(name, raise_on_error=False) for name in ("verify", "ship")]

    assert asyncio.run(session())[1].is_error != counts


def test_the_hashed_name_of_an_apps_tool_is_judged_as_its_own():
    app, server = FastMCPApp("shop"), FastMCP(middleware=[AssayMiddleware(Policy.from_yaml("blocklist: [drop]"))])
    app.tool(name="drop", model=True)(lambda: "dropped")
    server.add_provider(app)

    async def session():
        async with Client(server) as client:
            return await client.call_tool(hashed_backend_name("shop", "drop"), raise_on_error=False)

    assert "is blocked" in text_of(asyncio.run(session()))


def test_a_client_accepts_a_typed_result_that_has_lost_a_field():
    server = FastMCP(middleware=[AssayMiddleware(Policy.from_yaml("tools: {person: {results: [{remove: [pay]}]}}"))])
    record = dataclasses.make_dataclass("Record", [("name", str), ("pay", int)])

    @server.tool
    def person() -> record:
        return record("Ann", 90001)

    async def session():
        async with Client(server) as client:
            return await client.call_tool("person")

    assert asyncio.run(session()).structured_content == {"name": "Ann"}
