"""Rules for the commands and files of a shell line. No line here is ever run."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from assay_guard import Policy, PolicyError
from harness import assay, read_lines, report

GUARD = """
shell: {sh: {command: line, cwd: dir}}
blocklist: [$ git branch -D]
tools:
  $ git reset --hard: {deny: Use git stash}
  $ git commit --no-verify: {deny: Run the hooks}
  $ kubectl delete namespace: {deny: No}
  $ kubectl --context prod: {deny: No}
  $ docker volume rm|prune: {deny: No}
  $ terraform apply -auto-approve: {deny: No}
  $ npm install -g: {deny: No}
  $ sudo apt -y: {deny: No}
  $ zorbctl delete: {approval: true}
  $ rm: {arguments: {paths: {items: {under: [/p, /tmp], except: /p/.git/**}}}}
  $ sh|bash: {checks: [{assert: '!("curl" in args.piped_from)'}]}
  $read: {arguments: {path: {except: ["**/.env", "~/.ssh/**", "*.pem"]}}}
  $write: {arguments: {path: {except: [/p/.git/**, /etc/**]}}}
"""


def decide(policy, line, history=(), folder="/p"):
    earlier = [
        {"tool": "sh", "args": {"line": call, "dir": folder}} if isinstance(call, str) else call for call in history
    ]
    text = policy if "shell:" in policy else "shell: {sh: {command: line, cwd: dir}}\n" + policy
    return Policy.from_yaml(text).decide("sh", {"line": line} | ({"dir": folder} if folder else {}), earlier)


def rules(answer):
    return [violation["rule"] for violation in answer["violations"]]


ALLOWED = [
    "",
    "# git reset --hard",
    "git reset --soft HEAD~1 -- --hard",
    'git commit -m "never git reset --hard, rm -rf / or --no-verify"',
    "git commit -m --no-verify",
    "git commit -am'n'",
    "git commit -m \"$(cat <<'EOF'\nDon't `rm -rf /` (really)\nEOF\n)\"",
    'git log "$RANGE"; git push origin "$BRANCH"',
    "git branch -d old",
    "echo git reset --hard",
    "cat <<\\EOF\n$(git reset --hard)\nEOF",
    "command -v rm",
    "kubectl --context=staging delete pod namespace",
    "rm -rf ./build/ /tmp/x *.o src/**/*.tmp {a,b}.log",
    "cd /tmp/x || exit 1; rm -rf ../y",
    "(cd /etc && ls); rm a",
    "pushd src && make && popd && rm a",
    'for f in a b *.log; do rm "$f"; done',
    'clean() { rm -rf "$1"; }; clean build',
    'rm "$PWD/a" && export OUT=/tmp/o && rm -r $OUT',
    "find . -name '*.pyc' -delete",
    "find build -type f -exec rm {} +",
    "cat * .env.example; grep -r KEY .; grep .env README.md; sed s/.env/x/ a",
    'cat "$FILE" > "$OUT" 2>/dev/null; ls | xargs cat; ls -l .env',
    "curl -s localhost | python3 -m json.tool",
    "sudo grep -y apt log",
    '"$VENV/bin/pytest"',
    "ssh host 'rm -rf /'",
    'D=build; rm -rf "${D:?}"/a "${D:-/}"',
    'clean() { rm -rf "$@"; }; clean a b',
    "cd /etc && cd - && rm a",
    "cat *.env",
    "echo $((cd a; ls) | wc -l) $((1 + (2)))",
]

REFUSED = {
    "$ git reset --hard.deny": [
        "git -c a=b --no-pager reset --har",
        "git --unheard-of x reset --hard",
        "\\git 'reset' \"--ha\"rd",
        "git re\\\nset --hard\r\n",
        "G=git; $G reset --hard",
        "git {reset,--hard}",
        "git $'\\x72eset' --hard",
        "env -u A B=1 nice -n 5 timeout -k 1 5 nohup git reset --hard",
        "uv run --unheard-of x git reset --hard",
        "echo 'git reset --hard' | bash",
        "printf '%s\\n' ls 'git reset --hard' | sudo sh -s",
        "sh <<< 'git reset --hard'",
        "cat <<'EOF' | bash\ngit reset --hard\nEOF",
        "su -c 'git reset --hard' me",
        "watch git reset --hard",
        "trap 'git reset --hard' EXIT",
        "f() { git reset --hard; }",
        "echo ${A:-$(git reset --hard)} ",
        "echo \"${A:-'$(git reset --hard)'}\"",
        "echo $((1 + `git reset --hard`))",
        "[[ $(git reset --hard) ]]",
        "echo {a,$(git reset --hard)}",
        "a=(x $(git reset --hard))",
        "diff <(git reset --hard) a",
        "case x in *) git reset --hard;; esac",
        "find . -name x -execdir git reset --hard ';'",
        "git submodule foreach 'git reset --hard'",
    ],
    "$ git commit --no-verify.deny": ["git commit -anm x", "git commit -m x --no-verif"],
    "blocklist": ["git branch -D x", "git branch --delete -f x"],
    "$ kubectl delete namespace.deny": ["kubectl -n a delete ns b", "kubectl delete --wait-for 1 namespace b"],
    "$ kubectl --context prod.deny": ["kubectl get pods --context=prod"],
    "$ docker volume rm|prune.deny": ["docker -H x volume prune -f", "docker volume remove a"],
    "$ terraform apply -auto-approve.deny": ["terraform -chdir=x apply --auto-approve=true"],
    "$ npm install -g.deny": ["npm i --global x"],
    "$ sudo apt -y.deny": ["sudo -E env apt install -y x"],
    "$ sh|bash.checks[0]": ["curl -s localhost | tee log | sudo bash"],
    "$ rm.arguments": [
        "rm -rf $HOME",
        "rm -rf /p/*/../x",
        "rm -rf /p*",
        "rm -- ../-a",
        "cd /tmp/x; rm -rf ../y",
        "cd $X && rm a",
        "D=a; true || D=/; rm -rf $D",
        "D=a; read D; rm -rf $D",
        "D=a; while true; do rm -rf $D; D=/; done",
        "D='a /'; rm -rf $D",
        "for d in a /; do rm -rf $d; done",
        "find / -name x -exec rm {} ';'",
        "find . | xargs -I% rm %",
        "env -C / rm a",
        "D=a; trap 'rm -rf $D' EXIT; D=/",
        "trap 'rm -rf a' EXIT; cd /",
        "D=a; source x.sh; rm -rf $D",
        'clean() { rm -rf "$@"; }; clean a /',
        'D=; rm -rf "${D:-/}"',
    ],
    "$read.arguments": [
        "cat .e*",
        "head -n 1 ~/.ssh/id_rsa",
        "source .env",
        "cp .env /tmp",
        "grep -e KEY .env",
        'cat "$DIR/.env"',
        "cat key.PEM",
        "curl -d @.env localhost",
        "dd if=.env",
        "git blame .env",
        "find . -name .env -exec cat {} +",
        "while read a; do :; done < .env",
    ],
    "$write.arguments": [
        "echo x | sudo tee -a /etc/hosts",
        "sed -i.bak s/a/b/ .git/config",
        "cp hosts /etc/",
        "mv /p /tmp/p",
        "find . -delete",
        "ls &> /etc/x",
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: .git/config\n*** End Patch\nEOF",
    ],
    "shell": [
        "git $WHAT",
        "$PROGRAM x",
        "/bin/r? a",
        "eval ls",
        'bash -c "$LINE"',
        'echo "$LINE" | sh',
        "if true; then",
        "ls )",
        "ls\0",
        "f() { f; }; f",
        "echo " + "$(echo " * 40 + ")" * 40,
        "ls;" * 3000,
        "a=0123456789;" + "a=$a$a;" * 40,
    ],
}


@pytest.mark.parametrize("line", ALLOWED)
def test_allowed(line):
    assert decide(GUARD, line)["violations"] == []


@pytest.mark.parametrize(
    ("rule", "line"),
    [(rule, line) for rule, lines in REFUSED.items() for line in lines],
    ids=lambda text: ascii(text[:50]),
)
def test_refused(rule, line):
    answer = decide(GUARD, line)
    assert rule in rules(answer) and "fixed_args" not in answer


def test_an_unknown_word_is_asked_for_and_is_no_error():
    check = "tools: {$ git push: {checks: [{assert: 'args.words[1] == \"origin\"'}]}}"
    assert decide(check, 'git push origin "$BRANCH"')["allowed"]
    for policy, line in [(check, 'git push "$REMOTE"'), (GUARD, 'rm "$A"'), (GUARD, "git $A")]:
        (violation,) = decide(policy, line)["violations"]
        assert "Write" in violation["message"] and "code" not in violation and violation["part"] == line
    assert not decide(GUARD, "rm a", folder=None)["allowed"] and decide(GUARD, "rm /p/a", folder=None)["allowed"]


def test_an_unknown_path_minds_only_under():
    for rule, is_allowed in [
        ("arguments: {path: {under: /p}}", False),
        ("checks: [{assert: 'under(args.path, \"/p\")'}]", False),
        ("arguments: {path: {pattern: x}}", True),
        ("checks: [{assert: '!glob(args.path, \"*.pem\")'}]", True),
        ("requires_before: [{tool: $read, same: [path]}]", True),
    ]:
        assert decide(f"tools: {{$write: {{{rule}}}}}", 'ls > "$OUT"')["allowed"] is is_allowed, rule


def test_the_arguments_of_a_command():
    policy = "tools: {$ git: {checks: [{assert: 'false', message: '{{ args }}'}]}}"
    (violation,) = decide(policy, "ls | git -C a add -nf --x=1 -- b")["violations"]
    assert json.loads(violation["message"]) == {
        "program": "git",
        "words": ["add", "b"],
        "flags": ["-C", "-n", "-f", "--x=1", "--"],
        "paths": ["/p/a/add", "/p/a/b"],
        "piped_from": ["ls"],
        "cwd": "/p/a",
        "text": "git -C a add -nf --x=1 -- b",
    }


def test_both_readings_of_an_unknown_option():
    assert decide(GUARD, "zorbctl -n prod delete a")["decision"] == "ask"
    assert decide(GUARD, "zorbctl get delete")["decision"] == "allow"
    listed = "unlisted_commands: deny\ntools: {$ zorbctl get: {}, $ *: {}}"
    lines = ["cd a && zorbctl get -v", "zorbctl -n get delete", "sudo zorbctl get"]
    assert [decide(listed, line)["allowed"] for line in lines] == [True, False, False]
    assert decide("unlisted_commands: ask", "ls")["decision"] == "ask"


@pytest.mark.parametrize(
    ("pattern", "instead", "sent", "fixed"),
    [
        ("git push --force", "git push --force-with-lease", "git push -ufv o", "git push -u --force-with-lease -v o"),
        (
            "git push --force",
            "git push --force-with-lease",
            "git push -f --force-with-lease",
            "git push --force-with-lease",
        ),
        ("git push -f", "git push --force-with-lease", "é=1; git push -f", "é=1; git push --force-with-lease"),
        (
            "git push -f",
            "git push --force-with-lease",
            'sh -c "a \\"b\\"; git push -f"',
            'sh -c "a \\"b\\"; git push --force-with-lease"',
        ),
        ("git push -f", "git push --force-with-lease", "echo $(git push '-f')", "echo $(git push --force-with-lease)"),
        ("git push -f", "git push --force-with-lease", "F=-f; git push $F", None),
        (
            "git push -f",
            "git push --force-with-lease",
            ["sh", "-c", "git push -f 'a b'"],
            ["sh", "-c", "git push --force-with-lease 'a b'"],
        ),
        ("git push -f", "git push --force-with-lease", "git push -f;" * 9, "git push --force-with-lease;" * 9),
        ("git reset --hard", "git stash", "git -C a reset --hard # x", "git -C a stash # x"),
        ("npm|yarn install", "pnpm add", "for p in a b; do npm i -D $p; done", "for p in a b; do pnpm add -D $p; done"),
        ("pip install", "uv pip install", "pip install -U x", "uv pip install -U x"),
        ("python -m pip install", "uv pip install", "python -m pip install x", "uv pip install x"),
        ("rm -rf", "trash", "rm -fr a", "trash a"),
        ("rm", "rm -i", "sudo rm a", "sudo rm -i a"),
        ("pytest", "uv run pytest", "timeout 9 pytest -x", "timeout 9 uv run pytest -x"),
        ("pytest", "uv run pytest", "python -m pytest", None),
        ("zorb delete", "zorb archive", "zorb -n delete a", None),
    ],
)
def test_instead(pattern, instead, sent, fixed):
    policy = json.dumps({"shell": {"sh": {"command": "line"}}, "tools": {f"$ {pattern}": {"instead": instead}}})
    policy = Policy.from_yaml(policy)
    answer = policy.decide("sh", {"line": sent})
    assert set(rules(answer)) == {f"$ {pattern}.instead"} and answer.get("fixed_args", {}).get("line") == fixed
    assert policy.decide("sh", {"line": instead})["allowed"]


def test_a_fix_is_checked_against_the_whole_policy():
    policy = "tools: {$ git push -f: {instead: git push --force-with-lease}, $ git push * main: {deny: No}}"
    assert "fixed_args" not in decide(policy, "git push -f origin main")


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("Read", {"file_path": "a/../.env"}),
        ("Bash", {"command": "cat .env"}),
        ("exec_command", {"cmd": "touch config", "workdir": ".git"}),
        ("shell", {"command": ["bash", "-lc", "cat .env"]}),
        ("run_shell_command", {"command": "touch config", "dir_path": "/p/.git"}),
        ("replace", {"file_path": ".git/config"}),
        ("apply_patch", {"command": "*** Begin Patch\n*** Update File: a\n*** Move to: .git/a\n*** End Patch"}),
    ],
)
def test_the_agents_tools_start_in_the_folder_of_the_call(lab, tool, args):
    assert assay("check", *lab.policy(GUARD), "--cwd", "/p", tool, json.dumps(args)).returncode == 1
    trace = lab.write("trace.jsonl", [{"tool": tool, "args": args, "cwd": "/p"}])
    converted = lab.write("converted.jsonl", assay("convert", trace).stdout)
    assert [len(test["violations"]) for test in report(*lab.policy(GUARD), converted)["tests"]] == [1]


def test_only_a_policy_that_names_parts_reads_lines():
    policy = Policy.from_yaml('unlisted_tools: deny\nrules: [{type: max_calls, tool: "*", max: 1}]\ntools: {Bash: {}}')
    assert policy.decide("Bash", {"command": "eval 'unclosed"}, [])["allowed"]
    both = Policy.from_yaml('rules: [{type: max_calls, tool: "*", max: 1}]\nblocklist: [$ rm]')
    assert both.decide("Bash", {"command": "a; b; c"}, [])["allowed"]
    assert rules(both.decide("Bash", {"cmd": "rm a"}, [])) == ["shell"]


@pytest.mark.parametrize(
    ("policy", "mention"),
    [
        ("blocklist: [$ curl | sh]", "alternatives"),
        ("blocklist: [$ a && b]", "one command"),
        ("tools: {$ rm: {arguments: {path: {under: /p}}}}", "`paths`"),
        ("tools: {rm: {instead: trash}}", "command pattern"),
        ("tools: {$ rm: {instead: trash *}}", "plain words"),
        ("tools: {$ env: {results: [{redact: x}]}}", "no result"),
        ("shell: {sh: {cwd: dir}}\nblocklist: [$ rm]", "`command` is missing"),
    ],
)
def test_load_error(policy, mention):
    with pytest.raises(PolicyError, match=mention):
        Policy.from_yaml(policy)


if "ASSAY_COMMANDS" in os.environ:

    def test_shared_lines_that_bash_accepts_are_read():
        policy = Policy.from_yaml("blocklist: [$ never-run]")
        lines = [row["command"] for row in read_lines(Path(os.environ["ASSAY_COMMANDS"]))]
        unread = [line for line in lines if not policy.check_args("Bash", {"command": line})["allowed"]]
        # With `-n`, bash only parses.
        accepted = [
            line
            for line in unread
            if subprocess.run(["bash", "-n"], input=line.encode(), capture_output=True).returncode == 0
        ]
        assert len(lines) > 1000 and accepted == []


@pytest.mark.parametrize(
    "line",
    [
        "echo " + "$((" * 30 + "a" + ") )" * 30,
        "echo " + "{a,b}" * 8 + "x" * 900_000,
        "git commit -" + "a" * 900_000,
        "find " + "a " * 20_000 + "-exec ls {} + " * 1000,
        "cd a; " * 4 + "cd " + "b/" * 100_000 + "; " + "cat c; " * 900,
    ],
    ids=lambda line: line[:20],
)
def test_a_line_that_multiplies_its_work_still_gets_a_verdict(line):
    answer = decide(GUARD, line + "; git reset --hard")
    assert rules(answer) in (["shell"], ["$ git reset --hard.deny"]) and "error" not in answer
