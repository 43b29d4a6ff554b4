"""Counts the queries of Spider that are needlessly refused. usage: spider.py tables.json QUERIES.json…

Each query only reads its own database, so a policy that allows just that should pass all of them.
"""

import json
import sys
from pathlib import Path

from assay_guard import Policy


def policy_for(tables: list[str]) -> Policy:
    rule = {"sql": {"dialect": "sqlite", "statements": ["select"], "tables": tables}}
    return Policy.from_yaml(json.dumps({"tools": {"query": {"arguments": {"sql": rule}}}}))


if __name__ == "__main__":
    databases, *query_files = (json.loads(Path(name).read_bytes()) for name in sys.argv[1:])
    policies = {database["db_id"]: policy_for(database["table_names_original"]) for database in databases}
    examples = [example for file in query_files for example in file]
    refused = 0
    for example in examples:
        answer = policies[example["db_id"]].check_args("query", {"sql": example["query"]})
        if not answer["allowed"]:
            refused += 1
            print(example["query"], answer["violations"][0]["message"], sep="\n  ")
    print(f"{refused} of {len(examples)} refused")
