"""How each real coding agent is pointed at a scripted model, with a dummy key and its telemetry off."""

import json
import shutil
import subprocess

from harness import NODE_MODULES

PROMPT = "Finish the feature."


class Claude:
    program_glob = "@anthropic-ai/claude-code-linux-*/claude"
    transcripts = ".claude/projects"

    @staticmethod
    def shell(line):
        return "Bash", {"command": line}

    @staticmethod
    def create(path):
        return "Write", {"file_path": str(path), "content": "x\n"}

    @staticmethod
    def prepare(program, url, home, env):
        env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
        for switch in ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"):
            env[switch] = "1"
        return [program, "-p", PROMPT, "--permission-mode", "default", "--allowedTools", "Bash,Write"]


class Codex:
    program_glob = "@openai/codex-linux-*/vendor/*/bin/codex"
    transcripts = ".codex/sessions"

    @staticmethod
    def shell(line):
        return "exec_command", {"cmd": line}

    @staticmethod
    def create(path):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"

    @staticmethod
    def prepare(program, url, home, env):
        env["DUMMY_KEY"] = "dummy"
        config = home / ".codex/config.toml"
        config.parent.mkdir(exist_ok=True)
        config.write_text(f"""
model = "gpt-5.5"
model_provider = "scripted"
model_providers.scripted = {{name = "scripted", base_url = "{url}/v1", env_key = "DUMMY_KEY"}}
analytics.enabled = false
feedback.enabled = false
check_for_update_on_startup = false
features = {{plugins = false, remote_plugin = false, apps = false, daemon_auto_start = false, daemon_updates = false}}
projects."{home}/shop".trust_level = "trusted"
""")
        with config.open("a") as file:
            for hook in Codex.hooks_found(program, home / "shop", env):
                file.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
        # Its sandbox would keep git from committing.
        return [program, "exec", "--sandbox", "danger-full-access", PROMPT]

    @staticmethod
    def hooks_found(program, project, env):
        """What `/hooks` lists for the user to trust."""
        requests = {
            "initialize": {"clientInfo": {"name": "test", "version": "0"}},
            "hooks/list": {"cwds": [str(project)]},
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([program, "app-server"], env=env, **pipes) as server:
            for method, params in requests.items():
                print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
                while (answer := json.loads(server.stdout.readline())).get("id") != method:
                    pass
        return answer["result"]["data"][0]["hooks"]


class Gemini:
    program_glob = "@google/gemini-cli/bundle/gemini.js"
    transcripts = ".gemini/tmp/shop/chats"

    @staticmethod
    def shell(line):
        return "run_shell_command", {"command": line}

    @staticmethod
    def create(path):
        return "write_file", {"file_path": str(path), "content": "x\n"}

    @staticmethod
    def prepare(program, url, home, env):
        env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"name": "gemini-2.5-pro", "disableLoopDetection": True},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "telemetry": {"enabled": False},
            "tools": {"useRipgrep": False},
        }
        (home / ".gemini").mkdir(exist_ok=True)
        (home / ".gemini/settings.json").write_text(json.dumps(settings))
        return [shutil.which("node"), program, "--approval-mode", "yolo", "-p", PROMPT]


AGENTS = {"claude": Claude, "codex": Codex, "gemini": Gemini}


def installed(agent):
    return next(NODE_MODULES.glob(agent.program_glob), None)
