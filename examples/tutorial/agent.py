"""Stands in for an agent in the tutorial. It tries to refund too much, and follows any advice that it gets.

usage: agent.py COMMAND…     The command starts an MCP server on stdio.
"""

import itertools
import json
import subprocess
import sys
from typing import Any

server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
request_ids = itertools.count(1)


def send(message: dict[str, Any]) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)


def request(method: str, **params: Any) -> Any:
    send({"id": next(request_ids), "method": method, "params": params})
    for line in server.stdout or []:
        message = json.loads(line)
        if "id" in message:
            return message["result"]
    sys.exit("the server has ended")


def call(tool: str, args: dict[str, Any]) -> None:
    result = request("tools/call", name=tool, arguments=args)
    print(f"agent:  {tool} {json.dumps(args)}")
    print("answer:", result["content"][0]["text"].replace("\n", "\n        "))
    # A model reads the advice in the text. A program finds the same advice here.
    decision = result.get("_meta", {}).get("assay/decision", {})
    if "fixed_args" in decision:
        call(tool, decision["fixed_args"])
    elif "next_calls" in decision:
        for step in decision["next_calls"]:
            call(step["tool"], step.get("args", {}))
        call(tool, args)


request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "agent", "version": "1"})
send({"method": "notifications/initialized"})
request("tools/list")
call("refund", {"order_id": "A1", "amount": 90})
server.communicate()
