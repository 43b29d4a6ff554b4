"""Writes `fixtures/` anew, by running each framework against a scripted model on loopback.

usage: python tests/frameworks/generate.py [PRODUCER…]      such as `with_google`; default: all

The packages go into `.tools/frameworks/`. It needs Node 22.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent.parent / ".tools/frameworks"
sys.path.insert(0, str(HERE / "producers"))

# No key is real, and nothing is sent to a vendor.
SETTINGS = {
    "OPENAI_API_KEY": "dummy",
    "GOOGLE_API_KEY": "dummy",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "TRACELOOP_TELEMETRY": "false",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}


def install():
    if not TOOLS.exists():
        subprocess.run([sys.executable, "-m", "venv", TOOLS], check=True)
    subprocess.run([TOOLS / "bin/python", "-m", "pip", "install", "-q", "-r", HERE / "requirements.txt"], check=True)
    # Node looks for packages beside the script.
    for file in ["package.json", "producers/with_vercel.mjs"]:
        shutil.copy(HERE / file, TOOLS)
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--silent"], cwd=TOOLS, check=True)


def run(command, folder):
    import model

    with tempfile.TemporaryDirectory() as home:
        env = {**SETTINGS, "PATH": os.environ["PATH"], "HOME": home, "MODEL_URL": model.start()}
        return subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def produce(producer, folder):
    if producer.suffix == ".mjs":
        for major in "67":
            run(["node", TOOLS / producer.name, major], folder)
        return
    command = [TOOLS / "bin/python", "-B", producer]
    for job in run(command, folder).split():
        run([*command, job], folder)


def without_local_paths(text):
    """Stack traces name the folders of the machine that made them."""
    for folder in [TOOLS.resolve(), TOOLS, HERE, Path(sys.base_prefix)]:
        text = text.replace(str(folder), "/app")
    return re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:1", text)


def main(*wanted):
    install()
    for producer in sorted(HERE.glob("producers/with_*")):
        if wanted and producer.stem not in wanted:
            continue
        with tempfile.TemporaryDirectory() as folder:
            produce(producer, folder)
            for file in Path(folder).iterdir():
                (HERE / "fixtures" / file.name).write_text(without_local_paths(file.read_text()))


if __name__ == "__main__":
    main(*sys.argv[1:])
