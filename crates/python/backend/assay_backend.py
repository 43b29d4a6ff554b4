"""How `pip` builds the package: by maturin, with the native `assay` command beside the module.

A coding agent starts `assay hook` for every event, and starting Python would take ten times as long as the rest.
Maturin builds either a module or a program, so the program is built here, and packed as one of the wheel's scripts.
"""

import argparse
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin  # type: ignore[import-untyped]

# `tool.maturin.data` in pyproject.toml.
WHEEL_DATA = Path("crates/python/wheel-data")


@contextmanager
def _scripts_folder() -> Iterator[Path]:
    os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
    scripts = WHEEL_DATA / "scripts"
    scripts.mkdir(parents=True, exist_ok=True)
    try:
        yield scripts
    finally:
        shutil.rmtree(WHEEL_DATA)


def _build_command(profile: str) -> str:
    """Gives the program's path."""
    build = ["cargo", "build", "--locked", "--profile", profile, "--bin", "assay"]
    messages = subprocess.check_output([*build, "--message-format", "json-render-diagnostics"], text=True)
    (program,) = filter(None, (json.loads(line).get("executable") for line in messages.splitlines()))
    return str(program)


def _profile(config_settings: Mapping[str, Any] | None) -> str:
    """The Cargo profile that maturin is told to use, so that the program gets the same."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    known, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(config_settings))
    return str(known.profile)


def build_sdist(sdist_directory: str, config_settings: Mapping[str, Any] | None = None) -> str:
    with _scripts_folder():
        return str(maturin.build_sdist(sdist_directory, config_settings))


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    with _scripts_folder() as scripts:
        shutil.copy(_build_command(_profile(config_settings)), scripts)
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    with _scripts_folder() as scripts:
        shutil.copy(_build_command("dev"), scripts)
        return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))
