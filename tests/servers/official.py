"""A server on the official Python SDK, which speaks both eras.

usage: official.py [--port N]
"""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("shop", log_level="ERROR")
refunds = []


@server.tool()
def refund(amount: int) -> str:
    refunds.append(amount)
    return f"refunded {refunds}"


if "--port" in sys.argv:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[-1]))
else:
    server.run()
