"""The keyword `sql`, in the ways that need no database."""

import json

import pytest

from assay_guard import Policy, PolicyError

ALL = ["select", "insert", "update", "delete", "merge", "create", "alter", "drop", "truncate", "explain"]


def policy_for(dialect, **rule):
    argument = {"sql": {"dialect": dialect, **rule}, "on_violation": "suggest_clamp"}
    return Policy.from_yaml(json.dumps({"tools": {"t": {"arguments": {"query": argument}}}}))


def check(query, dialect="postgres", **rule):
    return policy_for(dialect, **rule).check_args("t", {"query": query})


@pytest.mark.parametrize(
    ("dialect", "query", "kinds"),
    [
        ("postgres", "values (1)", "select"),
        ("postgres", "insert into a values (1) on conflict do nothing", "insert"),
        ("postgres", "insert into a select * from b", "insert select"),
        ("postgres", "insert into a values (1) on conflict (id) do update set n = 1", "insert update"),
        ("mysql", "insert into a values (1) on duplicate key update n = 1", "insert update"),
        ("mysql", "replace into a values (1)", "insert delete"),
        ("sqlite", "insert or replace into a values (1)", "insert delete"),
        ("sqlite", "update or replace a set n = 1", "update delete"),
        ("postgres", "with x as (update a set n = 1 returning n) select * from x", "update select"),
        ("postgres", "explain analyze delete from a", "explain delete"),
        ("postgres", "select 1 into b", "select create"),
        ("postgres", "merge into a using b on a.id = b.id when matched then delete", "merge"),
        (
            "postgres",
            "create index on a (n); alter table a add m int; drop view v; truncate a",
            "create alter drop truncate",
        ),
    ],
)
def test_each_kind_is_needed(dialect, query, kinds):
    assert check(query, dialect, statements=kinds.split())["allowed"]
    for kind in kinds.split():
        assert not check(query, dialect, statements=[other for other in ALL if other != kind])["allowed"], kind


@pytest.mark.parametrize(
    ("dialect", "query"),
    [("postgres", query) for query in ["", "; -- none", "begin", "set role x", "copy a to '/f'", "grant all on a to b"]]
    + [
        ("postgres", query)
        for query in ["drop role a", "select 1 end; drop table a", "select 1\0", "select setval('s', 1)"]
    ]
    + [("postgres", "select " + "(" * 99 + "1" + ")" * 99), ("postgres", "select 1" + " " * 2**20)]
    + [
        ("sqlite", "pragma writable_schema = 1"),
        ("sqlite", "attach 'a' as b"),
        ("sqlite", "select 1 -- a\r; drop table a"),
    ]
    + [("mysql", query) for query in ["select 1 /*!50000 , 2 */", "select 1 /*M! , 2 */", "select 1 /*!*/"]],
    ids=lambda text: ascii(text[:40]),
)
def test_never_allowed(dialect, query):
    assert check(query, dialect, statements=ALL)["violations"]


def test_a_long_chain_is_read():
    assert check("select 1" + "+1" * 100_000)["allowed"]
    assert check("select '/*! text */' -- /*! x\r\n", "mysql")["allowed"]


@pytest.mark.parametrize(
    ("query", "tables"),
    [
        ('select * from "A" join s.B on true, lateral (table c) x', "a s.b c"),
        ("with a as (select * from a), b as (select * from a) select * from b", "a"),
        ("with recursive a as (select * from a) select * from a", ""),
        ('with "A" as (select 1) select * from a', "a"),
        ("select * from (with a as (select 1) select * from a) x, a", "a"),
        ("with a as (select 1) delete from a", "a"),
        ("with a as (select 1) insert into a select * from a", "a"),
        ("select * from generate_series(1, 2), unnest(array[1])", "generate_series unnest"),
        ("select 1 into a", "a"),
        ("drop table a, b; truncate c", "a b c"),
        ("create table a (n int references b); alter table a rename to c", "a b c"),
        ("update a set n = 1 from b; delete from c using d", "a b c d"),
    ],
)
def test_tables(query, tables):
    tables = tables.split()
    assert check(query, statements=ALL, tables=tables)["allowed"]
    for table in tables:
        assert not check(query, statements=ALL, tables=[other for other in tables if other != table])["allowed"], table
    found = "sql_tables(args.query, 'postgres')"
    same = f"{found}.all(t, t in {tables}) && size({found}) == {len(tables)}"
    policy = Policy.from_yaml(json.dumps({"tools": {"t": {"checks": [{"assert": same}]}}}))
    assert policy.check_args("t", {"query": query})["allowed"]


def test_a_star_stays_within_its_part_and_a_schema_has_any_tables():
    assert not check("select * from secret.a", tables=["*"])["allowed"]
    assert check("select * from public.a", tables=["Public.*"])["allowed"]
    assert not check("drop schema a cascade", statements=ALL, tables=["*"])["allowed"]


def test_functions():
    queries = ["select COUNT(*), nextval('s') from a", "select max(n) from a", "select * from f()", "select s.count(1)"]
    assert [check(query, functions=["count", "nextval"])["allowed"] for query in queries] == [True, False, False, False]


@pytest.mark.parametrize(
    ("condition", "is_enough"),
    [("a.id = 1 or (lower(name) = 'x' and true)", True), ("id in (select 1)", True), ("not paid", True)]
    + [("(id = 1 or 1 = 1)", False), ("true and (id = 1 or true)", False), ("'id' = 'id'", False), ("@a", False)]
    + [("id = 1 || 1", False), ("now() > 0", False)],
)
def test_where(condition, is_enough):
    for statement in ("update a set n = 1", "delete from a"):
        assert (
            check(f"{statement} where {condition}", "mysql", statements=ALL, where="required")["allowed"] is is_enough
        )


@pytest.mark.parametrize(
    ("dialect", "sent", "fixed"),
    [
        ("sqlite", "select 'é'\r\n-- limit 1\r\n", "select 'é' LIMIT 5\r\n-- limit 1\r\n"),
        (
            "sqlite",
            "select 1 limit -1; select 2 limit 3; select 3 limit 9, 99",
            "select 1 limit 5; select 2 limit 3; select 3 limit 9, 5",
        ),
        ("sqlite", "select 1 limit ?", None),
        ("sqlite", "select 1 limit 2 * 9", None),
        ("postgres", "select 1 limit all offset 7", "select 1 limit 5 offset 7"),
        ("postgres", "select 1 limit 99999999999999999999999", "select 1 limit 5"),
        ("postgres", "(select 1 limit 9)", "(select 1 limit 5)"),
        (
            "postgres",
            "(select 1 limit 1) union (select 2 limit 1)",
            "(select 1 limit 1) union (select 2 limit 1) LIMIT 5",
        ),
        ("postgres", "select 1 offset 8 fetch first 9 rows only", "select 1 offset 8 fetch first 5 rows only"),
        ("postgres", "select 1 order by 1 fetch first 2 rows with ties", None),
        ("mysql", "select n from a for update", "select n from a LIMIT 5 for update"),
        ("mssql", "select distinct n from a", "select distinct TOP 5 n from a"),
        ("mssql", "select top (9) n from a", "select top (5) n from a"),
        ("mssql", "select top 1 percent n from a", None),
        ("oracle", "select n from a", "select n from a FETCH FIRST 5 ROWS ONLY"),
    ],
)
def test_clamp(dialect, sent, fixed):
    answer = check(sent, dialect, max_rows=5)
    assert not answer["allowed"] and answer.get("fixed_args", {}).get("query") == fixed


@pytest.mark.parametrize(
    "rule", [{"dialect": "postgre"}, {"statements": ["grant"]}, {"where": True}, {"max_rows": -1}, {"table": ["a"]}]
)
def test_load_error(rule):
    with pytest.raises(PolicyError):
        policy_for(**{"dialect": "postgres"} | rule)


@pytest.mark.parametrize(
    ("dialect", "query", "is_allowed"),
    [
        ("postgres", "select ('/etc/passwd'::text).pg_read_file", False),
        ("mssql", "select 1 from a shutdown", False),
        ("mysql", "update ignore secret set n = 1", False),
        ("mysql", "select 1 from dual", True),
        ("mssql", "update x set n = 1 from a x", True),
    ],
)
def test_what_a_database_reads_otherwise_than_the_parser(dialect, query, is_allowed):
    assert check(query, dialect, statements=ALL, tables=["a", "ignore"])["allowed"] is is_allowed
