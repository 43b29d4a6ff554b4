"""A worker of a web service: one turn of a chat for each line of stdin.

usage: python -m adapters.worker FRAMEWORK STATE
"""

import asyncio
import importlib
import json
import sys

from adapters.shop import POLICY
from assay_guard import Policy

name, state = sys.argv[1:]
framework = importlib.import_module(f"adapters.with_{name}").Framework(Policy.from_yaml(POLICY), state=state)
for line in sys.stdin:
    chat, text, *steps = json.loads(line)
    print(json.dumps(asyncio.run(framework.turn(chat, text, *map(tuple, steps)))), flush=True)
