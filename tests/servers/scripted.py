"""An MCP server that logs every byte it gets, and does what a call's arguments tell it to.

usage: scripted.py LOG [--port N]

While there is a `tools.json` beside LOG, its text is the result of `tools/list`.
"""

import json
import os
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOOLS = Path(sys.argv[1]).with_name("tools.json")
LOCK = threading.Lock()
COUNT = {"type": "object", "properties": {"n": {"type": "integer", "x-mcp-header": "N"}}}
PAGES = {
    None: {"tools": [{"name": "drop_table", "inputSchema": {}}, {"name": "pay", "inputSchema": {}}], "nextCursor": "2"},
    "2": {"tools": [{"name": "count", "inputSchema": COUNT, "annotations": {"readOnlyHint": True}}]},
}


def log(text, headers=None):
    with LOCK, open(sys.argv[1], "a") as file:
        file.write(json.dumps({"text": text, "headers": headers, "token": os.environ.get("ASSAY_TOKEN")}) + "\n")


def wait_for(path):
    while path and not os.path.exists(path):
        time.sleep(0.005)


def script_of(message):
    params = message.get("params", {})
    args = params.get("arguments") if isinstance(params.get("arguments"), dict) else {}
    # `_meta` is for calls whose arguments must stay as they are.
    return args | params.get("_meta", {}).get("script", {})


def result_of(message):
    params, script = message.get("params", {}), script_of(message)
    if message["method"] == "initialize":
        info = {"name": "scripted", "version": "1"}
        return {"protocolVersion": "2025-11-25", "capabilities": script.get("offer", {}), "serverInfo": info}
    if message["method"] == "tools/list":
        return PAGES[params.get("cursor")]
    if message["method"] != "tools/call":
        return params.get("answer", {"content": []})
    wait_for(script.get("wait_for"))
    time.sleep(script.get("sleep", 0))
    if "exit" in script:
        os._exit(script["exit"])
    if "answer" in script and "requestState" not in params:
        return script["answer"]
    return {"content": [{"type": "text", "text": json.dumps(script)}], "isError": bool(script.get("fail"))}


def response(message):
    script = script_of(message)
    if "rpc_error" in script:
        member = f'"error": {json.dumps({"code": script["rpc_error"], "message": "no"})}'
    elif message["method"] == "tools/list" and TOOLS.exists():
        member = f'"result": {TOOLS.read_text()}'
    else:
        member = f'"result": {script.get("raw_result") or json.dumps(result_of(message))}'
    return f'{{"jsonrpc": "2.0", "id": {json.dumps(message["id"])}, {member}, "extra": {2**70}}}'


def say(line):
    with LOCK:
        print(line, flush=True)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        log(text, {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers})
        message = json.loads(text)
        params = message.get("params", {})
        is_request = "id" in message and "method" in message
        is_cut = isinstance(params.get("arguments"), dict) and params["arguments"].get("cut")
        streams = is_cut or params.get("name") == "stream"
        self.send_response(script_of(message).get("http_status", 200 if is_request else 202))
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        if message.get("method") == "initialize":
            self.send_header("Mcp-Session-Id", uuid.uuid4().hex)
        self.end_headers()
        if message.get("method") == "subscriptions/listen":
            self.wfile.write(b'{"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged"}\n')
            self.rfile.read()
        elif is_cut:
            self.wfile.write(b"id: 1\ndata:\n\n")
        elif streams:
            self.wfile.write(b'data: {"jsonrpc": "2.0", "method": "notifications/progress"}\r\n\r\n')
            self.wfile.write(f"event: message\ndata: {response(message)}\n\n".encode())
        elif is_request:
            self.wfile.write(response(message).encode())

    def log_message(self, *arguments):
        pass


if "--port" in sys.argv:
    ThreadingHTTPServer.request_queue_size = 1024
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
say("starting up, and this is not JSON")
for line in sys.stdin:
    log(line)
    message = json.loads(line)
    if message.get("method") == "stop_reading":
        wait_for(message["params"]["wait_for"])
    elif message.get("method") == "say":
        say(json.dumps({"jsonrpc": "2.0", **message["params"]}))
    elif "id" in message and message.get("method") not in (None, "subscriptions/listen"):
        threading.Thread(target=lambda request=message: say(response(request)), daemon=True).start()
