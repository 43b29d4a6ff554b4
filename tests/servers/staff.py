"""A server on the official Python SDK whose results hold secrets, in each form that it can give them.

usage: staff.py [--port N]
"""

import sys

import uvicorn
from mcp import MCPError
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import EmbeddedResource, TextResourceContents
from pydantic import BaseModel

server = MCPServer("staff", log_level="CRITICAL")
SSN = "123-45-6789"


class Employee(BaseModel):
    team: str
    salary: int
    note: str


ANN = Employee(team="red", salary=987654, note=f"Her number is\n{SSN}")


@server.tool(structured_output=False)
def text() -> str:
    return ANN.note


@server.tool()
def json_text() -> str:
    return ANN.model_dump_json()


@server.tool()
def structured() -> Employee:
    return ANN


@server.tool()
def listed() -> list[Employee]:
    return [ANN, ANN]


@server.tool(structured_output=False)
def embedded() -> EmbeddedResource:
    return EmbeddedResource(type="resource", resource=TextResourceContents(uri="db://a", text=ANN.model_dump_json()))


@server.tool()
def tool_error() -> str:
    raise ToolError(f"{SSN} is locked")


@server.tool()
def protocol_error() -> str:
    raise MCPError(-32000, f"{SSN} is locked", ANN.model_dump())


if "--port" in sys.argv:
    uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=int(sys.argv[-1]), log_level="error")
else:
    server.run()
