"""SQLite and Redis behind the real proxy: how they are opened, and that nothing in them grows without end."""

import os
import socket
import sqlite3
import stat
import subprocess
import sys
import time

import pytest
import trustme

from harness import assay, free_port, redis_command, until

ONCE = "rules: [{type: max_calls, tool: pay, max: 1, scope: global}]"


@pytest.mark.parametrize("location", ["", ":memory:", "postgres://127.0.0.1/state"])
def test_a_state_that_would_keep_nothing_is_an_error(location):
    failed = assay("proxy", "--state", location, "--", sys.executable)
    assert failed.returncode == 2 and "state" in failed.stderr


def test_sqlite_files_are_private(lab):
    assert lab.proxy(ONCE, "--state", lab.folder / "state.db").runs("pay")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in lab.folder.glob("state.db*")}
    assert modes == {"state.db": 0o600, "state.db-wal": 0o600, "state.db-shm": 0o600}


@pytest.mark.parametrize(
    ("policy", "is_warned"), [("allkeys-lru", True), ("volatile-ttl", True), ("noeviction", False)]
)
def test_a_redis_that_may_evict_is_warned_of(lab, policy, is_warned):
    url = lab.state("redis")
    redis_command(url, "CONFIG", "SET", "maxmemory", "100mb", "maxmemory-policy", policy)
    proxy = lab.proxy(ONCE, "--state", url)
    proxy.call("pay")
    proxy.audit(1)
    assert ("evict" in proxy.log.read_text()) is is_warned


def test_redis_over_tls(lab):
    authority, port = trustme.CA(), free_port()
    roots = lab.write("roots.pem", authority.cert_pem.bytes())
    identity = lab.write("redis.pem", authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes())
    lab.redis("--tls-port", port, "--tls-cert-file", identity, "--tls-key-file", identity, "--tls-auth-clients", "no")
    flags = ["--state", f"rediss://127.0.0.1:{port}"]
    trusting = lab.proxy(ONCE, *flags, env={"SSL_CERT_FILE": str(roots)})
    assert not lab.proxy(ONCE, *flags).runs("pay"), "an unknown certificate is not trusted"
    assert [trusting.runs("pay"), trusting.runs("pay")] == [True, False]


def stored_cells(location):
    if isinstance(location, str):
        names = redis_command(location, "KEYS", "*")
        sizes = {"hash": "HLEN", "zset": "ZCARD"}
        kinds = {name: redis_command(location, "TYPE", name) for name in names}
        return sum(redis_command(location, sizes[kind], name) for name, kind in kinds.items() if kind in sizes)
    with sqlite3.connect(location) as database:
        return database.execute("SELECT count(*) FROM cells").fetchone()[0]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
@pytest.mark.parametrize("scope", ["global", "conversation"])
def test_cells_go_once_their_window_has_passed(lab, store, scope):
    location = lab.state(store)
    policy = f"rules: [{{type: max_calls, tool: pay, max: 1, per: [to], window: 2s, scope: {scope}}}]"
    proxy = lab.proxy(policy, "--state", location)
    assert all(proxy.runs("pay", {"to": number}) for number in range(20))
    assert stored_cells(location) >= 20
    until(lambda: stored_cells(location) <= 3)


@pytest.mark.parametrize(
    "policy",
    [
        """tools: {use: {checks: [{assert: 'calls("get").exists(c, c.args.id == args.id)'}]}}""",
        "{facts: {item: {from: get, key: id}}, tools: {use: {checks: [{assert: 'args.all.all(i, known(item(i)))'}]}}}",
        "rules: [{type: max_calls, tool: [get, use], max: 1000, window: 1h}]",
    ],
    ids=["calls", "facts", "window"],
)
def test_round_trips_to_redis_do_not_grow_with_the_history(lab, policy):
    url = lab.state("redis")
    proxy = lab.proxy(policy, "--state", url)
    for id in range(300):
        assert proxy.runs("get", {"id": id})
    redis_command(url, "CONFIG", "RESETSTAT")
    assert proxy.runs("use", {"id": 299, "all": list(range(300))})
    statistics = subprocess.check_output(["redis-cli", "-u", url, "INFO", "stats"], text=True)
    reads = dict(line.split(":") for line in statistics.splitlines() if ":" in line)["total_reads_processed"]
    assert int(reads) <= 60


def test_a_policy_with_the_same_size_and_time_is_reloaded(lab):
    def install(maximum):
        staged = lab.write("next", f"tools: {{pay: {{arguments: {{n: {{max: {maximum}}}}}}}}}")
        os.utime(staged, (1, 1))
        return staged.rename(lab.folder / "policy.yaml")

    proxy = lab.proxy(install(500))
    assert proxy.runs("pay", {"n": 400})
    install(100)
    until(lambda: not proxy.runs("pay", {"n": 400}))


def test_what_a_proxy_remembers_of_redis_is_only_a_guess(lab):
    url = lab.state("redis")
    policy = "rules: [{type: max_calls, tool: pay, max: 3}]"
    flags = ["--state", url, "--conversation", "env:CHAT"]
    one, other = (lab.proxy(policy, *flags, env={"CHAT": "a"}) for _ in range(2))
    assert [proxy.runs("pay") for proxy in (one, other, one, other, one)] == [True, True, True, False, False]
    redis_command(url, "DEL", "assay:conversation:a")
    assert one.runs("pay"), "a refusal must not rest on what is remembered either"


@pytest.mark.parametrize("pause", [0, 0.05])
def test_a_connection_that_dies_between_calls_costs_none(lab, pause):
    url = lab.state("redis")
    proxy = lab.proxy("rules: [{type: max_calls, tool: pay, max: 5}]", "--state", url)
    ran = []
    with socket.create_connection(("127.0.0.1", int(url.rsplit(":", 1)[1]))) as admin:
        for _ in range(6):
            ran.append(proxy.runs("pay"))
            admin.sendall(b"CLIENT KILL TYPE normal\r\n")
            assert admin.recv(64) != b":0\r\n"
            time.sleep(pause)
    assert ran == [True] * 5 + [False]
