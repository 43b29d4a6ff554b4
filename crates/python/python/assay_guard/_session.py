"""A client for a running `assay mcp-server --port`."""

from __future__ import annotations

import asyncio
import http.client
from collections.abc import Mapping
from contextlib import closing
from typing import Any, cast
from urllib.parse import urlsplit

from . import _native
from ._payloads import Decision


class MCPSession:
    """Whatever goes wrong, the answer is a payload with `allowed` false, and never an exception."""

    def __init__(self, address: str, *, token: str | None = None, timeout: float = 5.0) -> None:
        """`address` is `host:port` or a URL, `token` is the server's `ASSAY_TOKEN`, and `timeout` is in seconds."""
        url = urlsplit(address if "://" in address else f"http://{address}")
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError(f"expected host:port or an http(s) URL, got {address!r}")
        self._connection = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        self._host, self._timeout = url.netloc, timeout
        self._path = url.path.rstrip("/").removesuffix("/mcp") + "/tools/call"
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})

    async def __aenter__(self) -> MCPSession:
        return self

    async def __aexit__(self, *error: object) -> None:
        """No connection is held between calls."""

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> Decision:
        try:
            body = _native.dumps({"name": name, "arguments": arguments}).encode()
        except ValueError:
            return _native.failure("not_json")
        try:
            status, payload = await asyncio.wait_for(asyncio.to_thread(self._post, body), self._timeout)
        except (TimeoutError, asyncio.TimeoutError):
            return _native.failure("timeout")
        except (OSError, ValueError, http.client.HTTPException):
            return _native.failure("internal")
        allowed = payload.get("allowed") if isinstance(payload, dict) else None
        is_ours = allowed is False or (allowed is True and status == 200)
        return cast(Decision, payload) if is_ours else _native.failure("internal")

    def _post(self, body: bytes) -> tuple[int, object]:
        with closing(self._connection(self._host, timeout=self._timeout)) as connection:
            connection.request("POST", self._path, body, self._headers)
            response = connection.getresponse()
            return response.status, _native.loads(response.read())
