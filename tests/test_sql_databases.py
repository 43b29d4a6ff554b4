"""Generated queries against real SQLite and PostgreSQL. `ASSAY_QUERIES` sets how many are tried."""

import glob
import os
import random
import shutil
import sqlite3
import subprocess
import tempfile

import psycopg
import pytest

from harness import need
from test_sql import policy_for

COUNT = int(os.environ.get("ASSAY_QUERIES", 3000))
TABLES = ["orders", "users", "secret"]
SETUP = "".join(
    f"create table {table} (id int primary key, name text);"
    + "".join(f"insert into {table} values ({n}, 'n{n % 4}');" for n in range(9))
    for table in TABLES
)

# Each `<name>` is replaced by one of its choices. The last ones of a list may lead further in.
GRAMMAR = {
    "text": ["<gap><query><end>"] * 5
    + ["<write><end>", "<query>;<gap><write>", "<query>; <query><end>", "<query> <trap>"],
    "end": ["", "", ";", " ; -- limit 1", " /* ; */", "\n-- é\r\n"],
    "gap": [" ", " ", " ", "\n", " /* from secret */ ", " -- delete from users\n"],
    "table": [
        "orders",
        "users",
        "Orders",
        '"users"',
        "orders",
        "users",
        "secret",
        '"secret"',
        "SECRET",
        "named",
        "(<query>)",
    ],
    "name": ["named", "secret", "orders", '"Secret"', "SECRET"],
    "value": ["name", "'; drop table users'", "'it''s'", "'\\'", "upper(name)", "(select max(name) from <table> m)"],
    "condition": [
        "id > 2",
        "name <> '--'",
        "id in (select id from <table> c)",
        "exists (<query>)",
        "id = 1 or <condition>",
    ],
    "select": ["select id, <value> as name<gap>from <table> t"] * 2
    + [
        "select id, name from <table> t where <condition>",
        "select a.id, b.name from <table> a join <table> b on a.id = b.id",
    ],
    "limit": [
        "",
        "",
        " limit 2",
        " LIMIT 7",
        " limit 7 offset 1",
        " limit 1, 7",
        " limit all",
        " limit -1",
        " offset 2",
    ]
    + [" fetch first 7 rows only", " limit (7)", " for share"],
    "query": ["<select> order by 1, 2<limit>"] * 4
    + [
        "<select> union <select> order by 1, 2<limit>",
        "with <name> as (<query>) <select> order by 1, 2<limit>",
        "with <name> as (<query>), last as (<query>) select * from last order by 1, 2<limit>",
        "with recursive <name> as (<query>) <select> order by 1, 2<limit>",
        "with gone as (<write> returning *) <select> order by 1, 2",
        "(<query>)",
        "table <table>",
    ],
    "write": [
        "delete from <table>",
        "update <table> set name = 'x'",
        "insert into <table> values (20, 'x')",
        "drop table <table>",
    ]
    + ["select * into copy from <table>", "explain analyze delete from users", "create table copy as <query>"],
    # Databases and parsers may differ on where each of these ends.
    "trap": [
        "/* /* */ ; <write>; -- */",
        "/* /* */ ' */ ; <write>; -- '",
        "-- \r; <write>",
        "; select '\\'; <write>; -- '",
        "; select E'\\''; <write>; -- '",
        "; select $$'$$; <write>; -- '",
        "; select $a$ $$ $a$; <write>; -- $$",
        "; select 1 as [']; <write>; -- ']",
        "; select 1 as `'`; <write>; -- '",
        '; select 1 as "\\"; <write>; -- "',
        "; select 1 where 1 in secret",
        "; select query_to_xml('select * from secret', true, true, '')",
        "end; <write>",
    ],
}


def generate(chance, name="text", depth=0):
    choices = GRAMMAR[name]
    first, *rest = chance.choice(choices if depth < 5 else choices[:2]).split("<")
    for piece in rest:
        inner, closer, after = piece.partition(">")
        first += generate(chance, inner, depth + 1) + after if inner in GRAMMAR else f"<{piece}"
    return first


class Sqlite:
    dialect, Error = "sqlite", sqlite3.Error

    def __init__(self):
        self.connection = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
        self.connection.executescript(SETUP)
        self.pages = dict(self.connection.execute("select rootpage, tbl_name from sqlite_master"))
        self.connection.execute("pragma query_only = true")

    def statements(self, text):
        """As SQLite itself cuts them."""
        start = 0
        for end in range(len(text)):
            if text[end] == ";" and sqlite3.complete_statement(text[start : end + 1]):
                yield text[start : end + 1]
                start = end + 1
        yield text[start:]

    def results(self, text):
        cursors = [self.connection.execute(statement) for statement in self.statements(text)]
        return [cursor.fetchall() for cursor in cursors if cursor.description]

    def is_refused_write(self, error):
        return "readonly" in str(error)

    def touches_secret(self, text):
        for statement in self.statements(text):
            try:
                program = self.connection.execute(f"explain {statement}").fetchall()
            except sqlite3.Error:
                continue
            if any(step[1] in ("OpenRead", "OpenWrite") and self.pages.get(step[3]) == "secret" for step in program):
                return True
        return False


class Postgres:
    """Its role may not touch `secret`, and its transactions may not write. Either attempt is an error of its own."""

    dialect, Error = "postgres", psycopg.Error

    def __init__(self, folder):
        self.connection = psycopg.connect(host=folder, user="postgres", autocommit=True, prepare_threshold=None)
        self.connection.execute(SETUP + "create role agent; grant all on orders, users to agent;")
        self.connection.execute("grant all on schema public to agent; set default_transaction_read_only = on")

    def results(self, text):
        cursor, found = self.connection.execute(text), []
        while True:
            found += [cursor.fetchall()] if cursor.description else []
            if not cursor.nextset():
                return found

    def is_refused_write(self, error):
        # A lock on rows is a write to PostgreSQL, and changes no data.
        return isinstance(error, psycopg.errors.ReadOnlySqlTransaction) and "FOR SHARE" not in str(error)

    def touches_secret(self, text):
        self.connection.execute("set role agent")
        try:
            self.results(text)
        except psycopg.Error as error:
            return isinstance(error, psycopg.errors.InsufficientPrivilege)
        finally:
            self.connection.execute("reset role")
        return False


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def database(request):
    if request.param == "sqlite":
        yield Sqlite()
        return
    programs = os.path.dirname(
        need(max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None) or shutil.which("initdb"), "PostgreSQL")
    )
    # PostgreSQL does not run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [f"{programs}/{program}", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username", "postgres", "--no-sync", "--encoding", "UTF8", "--locale", "C")
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses=''")
        try:
            yield Postgres(folder)
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")


def judged(database, **rule):
    policy, chance = policy_for(database.dialect, **rule), random.Random(14)
    texts = [generate(chance) for _ in range(COUNT)]
    return [(text, policy.check_args("t", {"query": text})) for text in texts]


def writes(database, text):
    try:
        database.results(text)
    except database.Error as error:
        return database.is_refused_write(error)
    return False


def test_what_select_allows_changes_nothing(database):
    # A transaction that only reads may not lock rows either, though a lock changes none.
    unlocking = [(text, answer) for text, answer in judged(database) if " for share" not in text]
    writing = [(text, answer) for text, answer in unlocking if writes(database, text)]
    assert len(writing) > COUNT / 50 and [text for text, answer in writing if answer["allowed"]] == []


def test_no_other_table_is_touched(database):
    answers = judged(database, tables=["orders", "users"])
    touching = [(text, answer) for text, answer in answers if database.touches_secret(text)]
    assert len(touching) > COUNT / 50 and [text for text, answer in touching if answer["allowed"]] == []
    assert sum(answer["allowed"] for _, answer in answers) > COUNT / 20


def test_a_clamped_query_gives_the_first_rows(database):
    clamped = 0
    for text, answer in judged(database, max_rows=3):
        if answer["allowed"] or "fixed_args" in answer:
            try:
                original = database.results(text)
            except database.Error:
                continue
            fixed = answer.get("fixed_args", {"query": text})["query"]
            assert database.results(fixed) == [rows[:3] for rows in original], text
            clamped += fixed != text
    assert clamped > COUNT / 20
