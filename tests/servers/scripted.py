"""An MCP server that logs every byte it gets, and does what a call's arguments tell it to.

usage: scripted.py LOG [--port N]
"""

import json
import os
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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


def result_of(message):
    params = message.get("params", {})
    args = params.get("arguments") if isinstance(params.get("arguments"), dict) else {}
    if message["method"] == "initialize":
        return {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "scripted", "version": "1"}}
    if message["method"] == "tools/list":
        return PAGES[params.get("cursor")]
    if message["method"] != "tools/call":
        return params.get("answer", {"content": []})
    # For calls whose arguments must stay as they are.
    args = args | params.get("_meta", {}).get("script", {})
    wait_for(args.get("wait_for"))
    time.sleep(args.get("sleep", 0))
    if "exit" in args:
        os._exit(args["exit"])
    if "answer" in args and "requestState" not in params:
        return args["answer"]
    return {"content": [{"type": "text", "text": json.dumps(args)}], "isError": bool(args.get("fail"))}


def response(message):
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result_of(message), "extra": 2**70})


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
        self.send_response(200 if is_request else 202)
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
    elif "id" in message and "method" in message:
        threading.Thread(target=lambda request=message: say(response(request)), daemon=True).start()
