"""A server on the official Python SDK, which speaks both eras.

usage: official.py [CERTIFICATE] [--port N]
"""

import sys

import uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop", log_level="ERROR")
refunds = []


@server.tool()
def refund(amount: int) -> str:
    refunds.append(amount)
    return f"refunded {refunds}"


@server.tool()
def send(text: str) -> str:
    return f"sent {text}"


if "--port" in sys.argv:
    certificate = None if sys.argv[1] == "--port" else sys.argv[1]
    uvicorn.run(
        server.streamable_http_app(),
        host="127.0.0.1",
        port=int(sys.argv[-1]),
        ssl_certfile=certificate,
        log_level="error",
    )
else:
    server.run()
