"""Writes what a release stores and answers into a folder, for `test_released.py` to hold later versions to.

usage: PYTHONPATH=tests python tests/released/freeze.py BINARY FOLDER

Run it with that release's Python package installed. A folder is written once, and never again.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import SCRIPTED, Lab, Stdio, redis_command, tool_call, until

HERE = Path(__file__).resolve().parent
LONG_PATH = "/" + "deep/" * 30

# The scripted server returns a call's arguments as its result.
FINISHED = [
    ("get_order", {"id": "A", "n": 5}),
    ("get_order", {"id": "B", "n": 5}),
    ("edit_order", {"id": "B", "n": 7}),
    ("get_cart", {"n": 1}),
    ("search", {"n": 12}),
    ("tip", {"n": 4}),
    ("test", {"repo": "fresh"}),
    ("test", {"repo": "stale"}),
    ("edit", {"repo": "stale"}),
    ("verify", {"id": 1, "ok": True}),
    ("verify", {"id": 2, "ok": False}),
    ("read", {"path": "/r/"}),
    ("read", {"path": LONG_PATH}),
    ("remove", {"path": "/x/../r"}),
    ("remove", {"path": LONG_PATH}),
    ("ping", {"to": "É"}),
    ("pay", {"n": 3}),
    ("pay", {"n": 5, "fail": True}),
    ("pay", {"n": 4.5}),
    ("refund", {"n": "7"}),
    ("refund", {"n": 50}),
    ("unnamed", {}),
]
GLOBAL = [("grant", {"to": "ann", "n": 6}), ("grant", {"to": "/srv/", "n": 6})]
# These are still running when the proxy is killed.
UNFINISHED = [
    ("edit", {"repo": "fresh"}),
    ("edit_order", {"id": "A"}),
    ("add_item", {}),
    ("search", {"n": 13}),
    ("tip", {"n": 1}),
    ("pay", {"n": 2}),
    ("verify", {"id": 3}),
]
QUESTIONS = [
    ("ship", {"id": "A", "n": 6}),
    ("ship", {"id": "B", "n": 7}),
    ("ship", {"id": "C", "n": 1}),
    ("checkout", {}),
    ("book", {"n": 12}),
    ("book", {"n": 13}),
    ("tip", {"n": 7}),
    ("tip", {"n": 6}),
    ("push", {"repo": "fresh"}),
    ("push", {"repo": "stale"}),
    ("close", {"id": 1}),
    ("close", {"id": 2}),
    ("post", {"path": "/r/"}),
    ("post", {"path": LONG_PATH}),
    ("post", {"path": "/other"}),
    ("remove", {"path": "/x/../r"}),
    ("remove", {"path": LONG_PATH}),
    ("ping", {"to": "é"}),
    ("pay", {"n": 2.51}),
    ("pay", {"n": 2.5}),
    ("grant", {"to": "Ann", "n": 5}),
    ("grant", {"to": "/srv/", "n": 5}),
    ("grant", {"to": "ann", "n": 4}),
]


def start_proxy(lab, binary, *flags):
    options = ["--policy", HERE / "policy.yaml", "--conversation", "meta:chat", "--conversation-ttl", "36500d"]
    return lab.start(Stdio, [binary, "proxy", *options, *flags, "--", *SCRIPTED, lab.arrivals])


def fill(lab, proxy):
    for chat, calls in [("finished", FINISHED), ("killed", FINISHED), ("other", GLOBAL)]:
        for tool, args in calls:
            proxy.call(tool, args, _meta={"chat": chat})
    expected = len(lab.arrived()) + len(UNFINISHED)
    for number, (tool, args) in enumerate(UNFINISHED):
        proxy.send(tool_call(number, tool, args | {"sleep": 60}, _meta={"chat": "killed"}))
    until(lambda: len(lab.arrived()) == expected)
    proxy.stop()


def ask(proxy):
    answers = []
    for tool, args in QUESTIONS:
        result = proxy.call(tool, args, _meta={"chat": "finished"})
        answers.append({"tool": tool, "args": args, "refusal": result.get("_meta", {}).get("assay/decision")})
    return answers


def dump_sqlite(path):
    with sqlite3.connect(path) as database:
        names = ("application_id", "user_version")
        pragmas = [f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
        return "\n".join([*pragmas, *database.iterdump()]) + "\n"


def dump_redis(url):
    """As the commands that restore it."""
    commands = [["SET", "assay:format", redis_command(url, "GET", "assay:format")]]
    for key in sorted(set(redis_command(url, "KEYS", "*")) - {"assay:format"}):
        commands += [["HSET", key, *field] for field in sorted(redis_command(url, "HGETALL", key).items())]
        if (expiry := redis_command(url, "PEXPIRETIME", key)) > 0:
            commands.append(["PEXPIREAT", key, expiry])
    return commands


def write_lines(path, values):
    path.write_text("".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values))


def freeze(lab, binary, folder):
    database, url = lab.folder / "state.db", lab.state("redis")
    fill(lab, start_proxy(lab, binary, "--state", database, "--record", folder / "recording.jsonl"))
    fill(lab, start_proxy(lab, binary, "--state", url))
    (folder / "sqlite.sql").write_text(dump_sqlite(database))
    write_lines(folder / "redis.jsonl", dump_redis(url))
    answers = ask(start_proxy(lab, binary, "--state", database))
    assert answers == ask(start_proxy(lab, binary, "--state", url))
    write_lines(folder / "answers.jsonl", answers)

    replay = [binary, "run", "--policy", HERE / "policy.yaml", "recording.jsonl", "--format", "json"]
    (folder / "report.json").write_bytes(subprocess.run(replay, cwd=folder, stdout=subprocess.PIPE).stdout)
    program = [sys.executable, HERE / "program.py", f"127.0.0.1:{serve(lab, binary)}"]
    (folder / "program.jsonl").write_bytes(subprocess.check_output(program))


def serve(lab, binary):
    return lab.listen([binary, "mcp-server", "--policy", HERE / "policy.yaml"]).port


if __name__ == "__main__":
    release, target = (Path(argument).resolve() for argument in sys.argv[1:])
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, Lab(Path(scratch)) as laboratory:
        freeze(laboratory, release, target)
