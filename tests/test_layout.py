"""What ARCHITECTURE.md says of the code's layout."""

import json
import re
import subprocess
from graphlib import TopologicalSorter

import pytest

from harness import ROOT

LAYERS = ["syntax", "engine", "traces", "runtime", "mcp", "cli", "python"]


def test_a_crate_depends_only_on_those_above_it():
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version", "1"], cwd=ROOT)
    uses = {}
    for package in json.loads(metadata)["packages"]:
        folder = package["manifest_path"].split("/")[-2]
        uses[folder] = {used.get("path", used["name"]).split("/")[-1] for used in package["dependencies"]}
    assert sorted(uses) == sorted(LAYERS)
    for position, crate in enumerate(LAYERS):
        assert not uses[crate] & set(LAYERS[position:]), crate
    assert not uses["runtime"] & {"tokio", "hyper"}


def expand(tree):
    """The paths of a `use` tree: `a::{b, c::d}` gives `a::b` and `a::c::d`."""
    group = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if not group:
        return [path.split("::") for path in tree.split(",") if path]
    inner = ",".join(group[1] + path for path in group[2].split(",") if path)
    return expand(tree[: group.start()] + inner + tree[group.end() :])


def imports(source):
    """By module, the paths that it uses within its crate. Both are tuples of names from the crate's root."""
    found = {}
    for file in source.rglob("*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
        found[module] = []
        code = re.sub(r"//.*", "", file.read_text())
        trees = re.findall(r"\buse ([^;]+);", code) + re.findall(r"\b(?:crate|super)(?:::\w+)+", code)
        for tree in trees:
            for path in expand(re.sub(r" as \w+|\s", "", tree)):
                base = () if path[0] == "crate" else module[: len(module) - path.count("super")]
                found[module].append((*base, *(name for name in path if name not in ("crate", "super"))))
    return found


@pytest.mark.parametrize("crate", LAYERS)
def test_modules_form_no_circle(crate):
    """Among the modules of one folder, that is. A module and its own parts may use each other."""
    by_module = imports(ROOT / "crates" / crate / "src")
    exported = {path[-1]: path for path in by_module[()] if path[:1] in by_module}
    graph = {}
    for module, paths in by_module.items():
        for path in paths:
            used = exported.get(path[0], path) if len(path) == 1 else path
            for depth in range(1, min(len(module), len(used)) + 1):
                if module[:depth] != used[:depth]:
                    if used[:depth] in by_module:
                        graph.setdefault(module[:depth], set()).add(used[:depth])
                    break
    assert graph
    TopologicalSorter(graph).prepare()
