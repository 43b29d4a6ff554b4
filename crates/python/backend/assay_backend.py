"""How `pip` builds the package: by maturin, with the native `assay` command beside the module.

A coding agent starts `assay hook` for every event, and starting Python would take ten times as long as the rest.
Maturin builds either a module or a program, so the program is built here, and packed as one of the wheel's scripts.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin  # type: ignore[import-untyped]
from maturin import build_sdist as build_sdist

# `tool.maturin.data` in pyproject.toml.
WHEEL_DATA = Path("crates/python/wheel-data")


@contextmanager
def _native_command(profile: str) -> Iterator[None]:
    build = ["cargo", "build", "--locked", "--profile", profile, "--bin", "assay"]
    messages = subprocess.check_output([*build, "--message-format", "json-render-diagnostics"], text=True)
    (program,) = filter(None, (json.loads(line).get("executable") for line in messages.splitlines()))
    scripts = WHEEL_DATA / "scripts"
    scripts.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(program, scripts)
        yield
    finally:
        shutil.rmtree(WHEEL_DATA)


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    with _native_command("release"):
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    with _native_command("dev"):
        return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))
