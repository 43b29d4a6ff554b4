"""A project with a fresh home, and the events that each coding agent would send from it."""

import itertools
import json
import subprocess

from harness import ASSAY

TESTS_FIRST = """
tools:
  $ git push --force: {instead: git push --force-with-lease}
  $ git commit:
    requires_before: [{id: tested, tool: $ pytest, reset_by: $write}]
"""


class Project:
    def __init__(self, lab):
        self.lab, self.home, self.root = lab, lab.folder / "home", lab.folder / "home/shop"
        (self.root / ".git").mkdir(parents=True)
        self.env = {"HOME": str(self.home), "PATH": "/nowhere"}

    def write(self, name, content):
        return self.lab.write(self.root / name, content)

    def set_policy(self, text):
        return self.write(".assay/policy.yaml", text)

    def assay(self, *arguments, input="", env=None):
        command = [ASSAY, *map(str, arguments)]
        env = self.env | (env or {})
        return subprocess.run(command, input=input, cwd=self.root, env=env, capture_output=True, text=True, timeout=60)


class Agent:
    """One session. `before` gives the reason of a refusal, or None if the hook was silent."""

    shell = "Bash"
    events = {"prompt": "UserPromptSubmit", "before": "PreToolUse", "after": "PostToolUse", "stop": "Stop"}

    def __init__(self, project, *flags, session="one"):
        self.project, self.flags, self.session = project, flags, session
        self.cwd, self.env, self.numbers = project.root, {}, itertools.count()

    def payload(self, event, **fields):
        common = {"session_id": self.session, "cwd": str(self.cwd), "hook_event_name": self.events.get(event, event)}
        return common | self.own_fields() | fields

    def send(self, payload):
        done = self.project.assay("hook", *self.flags, input=json.dumps(payload), env=self.env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if done.stdout else None

    def reason(self, payload):
        if (answer := self.send(payload)) is None:
            return None
        assert answer == {"decision": "block", "reason": answer["reason"]}, "Codex runs the call on any further key"
        return answer["reason"]

    def call(self, tool, args):
        return {"tool_name": tool, "tool_input": args, "tool_use_id": f"call_{next(self.numbers)}"}

    def command(self, line):
        return self.call(self.shell, {"command": line})

    def prompt(self, text):
        assert self.send(self.payload("prompt", prompt=text)) is None

    def before(self, call):
        return self.reason(self.payload("before", **call))

    def after(self, call, status=0):
        assert self.send(self.report(call, status)) is None

    def stop(self, stop_hook_active=False):
        return self.reason(self.payload("stop", stop_hook_active=stop_hook_active))

    def attempt(self, call, status=0):
        """Announces a call, or a shell line, and reports it unless it is refused."""
        call = self.command(call) if isinstance(call, str) else call
        if (reason := self.before(call)) is None:
            self.after(call, status)
        return reason


class Claude(Agent):
    def __init__(self, project, *flags, **options):
        super().__init__(project, *flags, **options)
        self.env, self.mode = {"CLAUDE_PROJECT_DIR": str(project.root)}, "default"

    def own_fields(self):
        return {"permission_mode": self.mode, "prompt_id": "p"}

    def edit(self, name):
        return self.call("Write", {"file_path": str(self.cwd / name), "content": "x"})

    def mcp(self, server, tool, args):
        return self.call(f"mcp__{server}__{tool}", args)

    def report(self, call, status):
        if status:
            return self.payload("PostToolUseFailure", **call, error=f"Exit code {status}", is_interrupt=False)
        return self.payload("after", **call, tool_response={"stdout": "", "stderr": "", "interrupted": False})


class Codex(Agent):
    mcp = Claude.mcp

    @property
    def transcript(self):
        return self.project.home / f"rollout-{self.session}.jsonl"

    def own_fields(self):
        return {"turn_id": "t", "transcript_path": str(self.transcript)}

    def edit(self, name):
        return self.call("apply_patch", {"command": f"*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch\n"})

    def report(self, call, status):
        item = {"type": "CommandExecution", "id": call["tool_use_id"], "exit_code": status}
        item["status"] = "failed" if status else "completed"
        with self.transcript.open("a") as file:
            print(json.dumps({"type": "event_msg", "payload": {"type": "item_completed", "item": item}}), file=file)
        return self.payload("after", **call, tool_response="")


class Gemini(Agent):
    shell = "run_shell_command"
    events = {"prompt": "BeforeAgent", "before": "BeforeTool", "after": "AfterTool", "stop": "AfterAgent"}

    def __init__(self, project, *flags, **options):
        super().__init__(project, *flags, **options)
        self.env = {"GEMINI_PROJECT_DIR": str(project.root)}

    def own_fields(self):
        return {"timestamp": f"2026-01-01T00:00:00.{next(self.numbers):06}Z"}

    def call(self, tool, args):
        return {"tool_name": tool, "tool_input": args}

    def edit(self, name):
        return self.call("write_file", {"file_path": name, "content": "x"})

    def mcp(self, server, tool, args):
        return self.call(f"mcp_{server}_{tool}", args) | {"mcp_context": {"server_name": server, "tool_name": tool}}

    def report(self, call, status):
        text = "Output: (empty)" + (f"\nExit Code: {status}" if status else "") + "\nProcess Group PGID: 7"
        content = f"<untrusted_context>\n{text}\n</untrusted_context>"
        return self.payload("after", **call, tool_response={"llmContent": content})
