"""Check, fix and retry against a running `assay mcp-server --policy examples/support/policies --port 3001`."""

import asyncio
import sys
from typing import Any

from assay_guard import MCPSession

MAX_ATTEMPTS = 3


async def checked(session: MCPSession, tool: str, args: dict[str, Any]) -> dict[str, Any]:
    """Arguments that the policy allows."""
    for _ in range(MAX_ATTEMPTS):
        answer = await session.call_tool("assay_check_args", {"target_tool": tool, "args": args})
        if answer["allowed"]:
            return args
        if "suggested_fix" not in answer:
            raise SystemExit(f"refused: {answer}")
        print("trying again with", answer["suggested_fix"])
        args = {**args, **answer["suggested_fix"]}
    raise SystemExit(f"still refused after {MAX_ATTEMPTS} attempts")


session = MCPSession(sys.argv[1] if len(sys.argv) > 1 else "localhost:3001")
print("allowed:", asyncio.run(checked(session, "apply_discount", {"percent": 50, "order_id": "ord_123"})))
