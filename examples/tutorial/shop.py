"""A shop's MCP server for the tutorial. It refunds whatever it is asked to, and needs only Python."""

import json
import sys
from typing import Any

ORDERS = {"A1": {"order_id": "A1", "total": 59.9}}
ORDER_ID = {"order_id": {"type": "string"}}
TOOLS = [
    {"name": "get_order", "inputSchema": {"type": "object", "properties": ORDER_ID}},
    {"name": "refund", "inputSchema": {"type": "object", "properties": {**ORDER_ID, "amount": {"type": "number"}}}},
]


def call_tool(name: str, args: dict[str, Any]) -> dict[str, Any]:
    order = ORDERS.get(args.get("order_id", ""))
    if order is None:
        return {"content": [{"type": "text", "text": "There is no such order"}], "isError": True}
    result = {"refunded": args.get("amount")} if name == "refund" else order
    return {"content": [{"type": "text", "text": json.dumps(result)}]}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"name": "shop", "version": "1"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method == "tools/call":
        return {"result": call_tool(params["name"], params.get("arguments", {}))}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
