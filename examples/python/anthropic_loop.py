"""A tool loop on the Anthropic SDK, in which a refusal teaches the model. It runs against a local stand-in."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from anthropic import Anthropic, DefaultHttpxClient
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam

from assay_guard import Policy, Refused


class StandIn(BaseHTTPRequestHandler):
    """Asks for 50 percent, takes the arguments that the refusal offers, and then stops."""

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        block: dict[str, object] = {
            "type": "tool_use",
            "id": "toolu_1",
            "name": "apply_discount",
            "input": {"percent": 50},
        }
        if isinstance(last, list) and last[0]["is_error"]:
            block["input"] = json.loads(last[0]["content"].rsplit(": ", 1)[1])
        elif isinstance(last, list):
            block = {"type": "text", "text": last[0]["content"]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"type": "message", "role": "assistant", "content": [block]}).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def apply_discount(percent: float) -> str:
    return f"Applied {percent}% off."


stand_in = HTTPServer(("127.0.0.1", 0), StandIn)
threading.Thread(target=stand_in.serve_forever, daemon=True).start()
address, direct = f"http://127.0.0.1:{stand_in.server_port}", DefaultHttpxClient(trust_env=False)
# For a real model, change this line to: client = Anthropic()
client = Anthropic(base_url=address, api_key="dummy", http_client=direct)

guard = Policy.load(Path(__file__).parent.parent / "support/policies").guard()
functions = {"apply_discount": apply_discount}
tools: list[ToolParam] = [
    {"name": "apply_discount", "input_schema": {"type": "object", "properties": {"percent": {"type": "number"}}}}
]
messages: list[MessageParam] = [{"role": "user", "content": "Give me half off."}]

for _ in range(5):
    reply = client.messages.create(model="claude-sonnet-4-6", max_tokens=1024, tools=tools, messages=messages)
    results: list[ToolResultBlockParam] = []
    for block in reply.content:
        if block.type == "text":
            print(block.text)
        elif block.type == "tool_use":
            try:
                text, is_error = guard.call(block.name, block.input, functions[block.name]), False
            except Refused as refused:
                text, is_error = str(refused), True
                print(text)
            results.append({"type": "tool_result", "tool_use_id": block.id, "content": text, "is_error": is_error})
    if not results:
        break
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
