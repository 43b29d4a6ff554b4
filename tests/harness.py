"""Running the real binary, and real servers around it, on loopback."""

import http.client
import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
ASSAY = str(ROOT / "target/debug/assay")
SUPPORT = ROOT / "examples/support/policies"
NODE_MODULES = ROOT / ".tools/node_modules"
SCRIPTED = [sys.executable, str(ROOT / "tests/servers/scripted.py")]
OFFICIAL = [sys.executable, str(ROOT / "tests/servers/official.py")]
FAULTS = {"ASSAY_TEST_FAULTS": "1"}
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}
PATIENCE = 20


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def assay(*arguments, env=None, **options):
    command = [ASSAY, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, env=os.environ | (env or {}), **options)


def report(*arguments, **options):
    return json.loads(assay("run", *arguments, "--format", "json", **options).stdout)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()] if Path(path).exists() else []


def assert_holds(want, got):
    """Like `==`, except that objects may have gained keys."""
    if isinstance(want, dict) and isinstance(got, dict):
        for key, value in want.items():
            assert key in got, f"no `{key}` in {got}"
            assert_holds(value, got[key])
    elif isinstance(want, list) and isinstance(got, list) and len(want) == len(got):
        for wanted_item, item in zip(want, got, strict=True):
            assert_holds(wanted_item, item)
    else:
        assert want == got


def redis_command(url, *words):
    return json.loads(subprocess.check_output(["redis-cli", "--json", "-u", url, *map(str, words)]))


def text_of(result):
    return "\n".join(block["text"] for block in result["content"])


def refusal(result):
    """The decision in a tool's result, if the proxy refused the call."""
    return result.get("_meta", {}).get("assay/decision")


def until(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return not state or state.startswith("Z")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def rpc(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def tool_call(id, name, arguments, **params):
    return rpc(id, "tools/call", name=name, arguments=arguments, **params)


class Process:
    def __init__(self, command, log, env=None):
        self.log = log
        with log.open("ab") as errors:
            self.process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=os.environ | (env or {}),
            )

    def stop(self):
        self.process.kill()
        self.process.wait()

    def audit(self, count):
        def lines():
            whole = self.log.read_text().split("\n")[:-1]
            found = [json.loads(line) for line in whole if '"outcome"' in line]
            return len(found) >= count and found

        return until(lines)


class Stdio(Process):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.lines, self.next_id = queue.Queue(), 1000
        threading.Thread(target=lambda: [self.lines.put(line) for line in self.process.stdout], daemon=True).start()

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.process.stdin.flush()

    def receive(self):
        try:
            return json.loads(self.lines.get(timeout=PATIENCE))
        except queue.Empty:
            pytest.fail(f"no answer; exit status {self.process.poll()}, and the log says:\n{self.log.read_text()}")

    def exchange(self, message):
        self.send(message)
        return self.receive()

    def request(self, method, params=None):
        self.next_id += 1
        answer = self.exchange({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params or {}})
        assert answer["id"] == self.next_id
        return answer["result"]

    def call(self, name, arguments=None, **params):
        return self.request("tools/call", {"name": name, "arguments": {} if arguments is None else arguments, **params})

    def runs(self, name, arguments=None, **params):
        return refusal(self.call(name, arguments, **params)) is None

    def tool_names(self):
        return [tool["name"] for tool in self.request("tools/list")["tools"]]

    def have_server_say(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": "say", "params": {"method": method, "params": params}})


class Http(Process):
    def __init__(self, command, port, **options):
        super().__init__(command, **options)
        self.port, self.url = port, f"http://127.0.0.1:{port}/mcp"
        until(lambda: is_open(port) or self.process.poll() is not None)

    def send(self, path, body=None, headers=None, method=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        text = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(
            method or ("GET" if body is None else "POST"), path, text, {"Connection": "close"} | (headers or {})
        )
        return connection

    def open(self, *request, **options):
        return self.send(*request, **options).getresponse()

    def post(self, path, body, headers=None):
        response = self.open(path, body, headers)
        return response.status, json.loads(response.read())

    def send_call(self, name, arguments=None, headers=None, **params):
        mirrored = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": name}
        return self.send(
            "/mcp", tool_call(1, name, arguments or {}, _meta=MODERN, **params), mirrored | (headers or {})
        )

    @staticmethod
    def result(connection):
        answer = json.loads(connection.getresponse().read())
        return answer.get("result", answer)

    def call(self, *call, **params):
        return self.result(self.send_call(*call, **params))

    runs = Stdio.runs


class Mock:
    """An HTTP server inside the test. `answer(request)` gives the status, the headers and the body."""

    def __init__(self, answer):
        requests = self.requests = []

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                self.message = json.loads(self.body or "{}")
                requests.append(self)
                status, headers, body = answer(self)
                self.send_response(status)
                for name, value in ({"Content-Type": "application/json"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            do_GET = do_POST = do_OPTIONS = respond

            def reply(self, result):
                return {"jsonrpc": "2.0", "id": self.message.get("id"), "result": result}

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server.server_port}"
        self.url = f"{self.origin}/mcp"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


class Lab:
    """A scratch folder, and the processes that a test starts in it."""

    def __init__(self, folder):
        self.folder, self.started, self.arrivals = folder, [], folder / "arrivals.jsonl"

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.started:
            process.stop()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, kind, command, *arguments, **options):
        self.started.append(kind(command, *arguments, log=self.folder / f"stderr{len(self.started)}.log", **options))
        return self.started[-1]

    def policy(self, policy):
        if policy is None:
            return []
        if isinstance(policy, Path):
            return ["--policy", policy]
        # A process that was just started may be reading the file, and must not find it half written.
        return ["--policy", self.write("policy.new", policy).replace(self.folder / "policy.yaml")]

    def server(self, policy, *flags, **options):
        return self.start(Stdio, [ASSAY, "mcp-server", *self.policy(policy), *flags], **options)

    def listen(self, command, *, port=None, **options):
        port = port or free_port()
        return self.start(Http, [*command, "--port", port], port, **options)

    def http_server(self, policy, *flags, **options):
        return self.listen([ASSAY, "mcp-server", *self.policy(policy), *flags], **options)

    def proxy(self, policy, *flags, **options):
        return self.start(
            Stdio, [ASSAY, "proxy", *self.policy(policy), *flags, "--", *SCRIPTED, self.arrivals], **options
        )

    def upstream(self):
        return self.listen([*SCRIPTED, self.arrivals])

    def mock(self, answer):
        self.started.append(Mock(answer))
        return self.started[-1]

    def list_tools(self, *tools):
        """Has the scripted server list these from now on."""
        return self.write("tools.json", json.dumps({"tools": tools}))

    def node(self, script):
        """The command that runs a script of `tests/node`, from a place where it finds its packages."""
        need(shutil.which("node") and (NODE_MODULES / "zod").exists(), "Node")
        if not (link := self.folder / "node_modules").exists():
            link.symlink_to(NODE_MODULES)
        return ["node", self.write(script, (ROOT / "tests/node" / script).read_bytes())]

    def http_proxy(self, policy, upstream, *flags, **options):
        return self.listen([ASSAY, "proxy", *self.policy(policy), "--upstream", upstream.url, *flags], **options)

    def redis(self, *options, port=None):
        program = need(shutil.which("redis-server"), "redis-server")
        command = [program, "--bind", "127.0.0.1", "--dir", self.folder, "--appendonly", "yes", *options]
        return self.listen(command, port=port)

    def keeping_state(self, store):
        """The flags for a new store of this kind."""
        return [] if store == "memory" else ["--state", self.state(store)]

    def state(self, store):
        """What `--state` takes for a new store of this kind."""
        return f"redis://127.0.0.1:{self.redis().port}" if store == "redis" else self.folder / "state.db"

    def arrived(self):
        """The parameters of each tool call that the scripted server has seen."""
        messages = [json.loads(arrival["text"]) for arrival in read_lines(self.arrivals)]
        return [message["params"] for message in messages if message.get("method") == "tools/call"]
