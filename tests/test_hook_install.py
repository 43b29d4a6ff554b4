"""`assay hook install`, `uninstall` and `status`, always in a fresh home."""

import json

import pytest

from harness import ASSAY
from hooks import Claude

FILES = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
OWN_SETTINGS = """{
  "model": "café",
  "hooks": {
    "PreToolUse": [
      {"matcher": "Bash", "hooks": [{"type": "command", "command": "my hook"}]}
    ]
  }
}
"""


def commands_in(path):
    events = json.loads(path.read_text(encoding="utf-8-sig"))["hooks"].values()
    return [handler["command"] for groups in events for group in groups for handler in group["hooks"]]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("agent", FILES)
@pytest.mark.parametrize("scope", [[], ["--user"]])
def test_install_registers_and_writes_a_starter_and_then_changes_nothing(project, agent, scope):
    assert project.assay("hook", "install", agent, *scope).returncode == 0
    settings = (project.home if scope else project.root) / FILES[agent]
    starter = project.home / ".config/assay/policy.yaml" if scope else project.root / ".assay/policy.yaml"
    written = files_in(project.home)
    assert set(written) == {settings, starter} and set(commands_in(settings)) == {f"{ASSAY} hook"}
    assert "already installed" in project.assay("hook", "install", agent, *scope).stdout
    assert files_in(project.home) == written
    assert Claude(project).attempt("rm -rf ~") and Claude(project).attempt("rm -rf build") is None


@pytest.mark.parametrize(
    "text",
    [OWN_SETTINGS, "\ufeff" + OWN_SETTINGS.replace("\n", "\r\n"), OWN_SETTINGS.replace("{\n", "{ // mine\n", 1)],
)
def test_uninstall_gives_back_the_users_own_settings(project, text):
    settings = project.write(FILES["claude"], text)
    project.assay("hook", "install")
    assert settings.read_text().count(f"{ASSAY} hook") == 5 and "my hook" in settings.read_text()
    assert "removed" in project.assay("hook", "uninstall").stdout
    assert settings.read_bytes() == text.encode()
    assert (project.root / ".assay/policy.yaml").exists()


def test_without_names_it_takes_the_agents_that_it_finds(project):
    done = project.assay("hook", "install")
    assert done.returncode == 2 and "no coding agent" in done.stderr
    (project.home / ".gemini").mkdir()
    done = project.assay("hook", "install", env={"PATH": str(project.lab.write("bin/codex", "").parent)})
    assert [(project.root / file).exists() for file in FILES.values()] == [False, True, True]
    assert "`/hooks`" in done.stdout, "the user must trust it in Codex"


@pytest.mark.parametrize("text", ['{\n"hooks": {', "[]", '{"hooks": {"Stop": 1}}'])
def test_settings_that_it_cannot_use_stop_the_whole_install(project, text):
    project.write(FILES["codex"], text)
    before = files_in(project.home)
    done = project.assay("hook", "install", "claude", "codex")
    assert done.returncode == 2 and "hooks.json" in done.stderr
    assert files_in(project.home) == before


def test_a_second_install_follows_the_program_and_keeps_options_links_and_the_policy(project):
    old = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "'/old place/assay' hook --observe"}]}]}}
    real = project.lab.write("dotfiles/settings.json", json.dumps(old))
    real.chmod(0o600)
    (project.root / ".claude").mkdir()
    (project.root / FILES["claude"]).symlink_to(real)
    project.write(".assay/mine.yaml", "blocklist: [$ reboot]")
    said = project.assay("hook", "status").stdout
    assert "`/old place/assay` is gone" in said and "lacks the event PreToolUse" in said
    project.assay("hook", "install")
    assert commands_in(real) == [f"{ASSAY} hook --observe"] * 5 and real.stat().st_mode & 0o777 == 0o600
    assert [path.name for path in (project.root / ".assay").iterdir()] == ["mine.yaml"]


def test_status_says_what_is_installed_and_loaded_and_what_was_refused(project):
    assert "There is no policy" in project.assay("hook", "status").stdout
    project.set_policy("tools: {$ deploy: {deny: Not today}, Read: {results: [{redact: secret}]}}")
    assert "`results` rules are not enforced" in project.assay("hook", "install", "claude", "codex").stdout
    Claude(project).attempt("deploy '\x1b[31m'")
    said = project.assay("hook", "status").stdout
    for part in ("Claude Code: installed", "not trusted yet", "Gemini CLI: not installed", "`results`", "Not today"):
        assert part in said
    assert "\x1b" not in said
    project.set_policy("tools: [")
    done = project.assay("hook", "status")
    assert done.returncode == 2 and "every call is refused" in done.stderr and "policy.yaml" in done.stderr


def test_the_starter_guards_the_users_folders_where_the_environment_has_them(project):
    agent = Claude(project)
    agent.env |= {"XDG_CONFIG_HOME": str(project.home / "etc"), "XDG_STATE_HOME": str(project.home / "var")}
    project.assay("hook", "install", "claude", "--user", env=agent.env)
    assert "guard's own files" in agent.attempt("echo > ~/etc/assay/policy.yaml")
    assert "guard's own files" in agent.attempt("echo > ~/var/assay/hook.db")


@pytest.mark.parametrize(
    ("agent", "name", "text", "warning"),
    [
        ("claude", FILES["claude"], "{ // mine\n}", "comments"),
        ("codex", FILES["codex"], "\ufeff{}", "byte order mark"),
        ("gemini", FILES["gemini"], '{"hooksConfig": {"enabled": false}}', "hooksConfig.enabled"),
        ("claude", ".claude/settings.local.json", '{"disableAllHooks": true}', "disableAllHooks"),
        (
            "codex",
            FILES["codex"],
            '{"hooks": {"Stop": [{"hooks": [{"command": "/old/assay hook"}]}]}}',
            "trust it again",
        ),
    ],
)
def test_install_says_why_the_agent_would_skip_the_hook(project, agent, name, text, warning):
    project.write(name, text)
    assert warning in project.assay("hook", "install", agent).stdout


def test_a_subfolder_has_the_repositorys_policy_but_only_codex_has_its_settings(project):
    project.assay("hook", "install", "claude", "codex")
    project.root = project.write("src/app.py", "").parent
    said = project.assay("hook", "status").stdout
    assert "Claude Code: not installed for this folder" in said and "Codex: installed" in said
    project.assay("hook", "install", "claude")
    assert (project.root / FILES["claude"]).exists() and not (project.root / ".assay").exists()
