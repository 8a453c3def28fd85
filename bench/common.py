"""What the benchmark drivers share: the binary, the data and the tables."""

import argparse
import functools
import json
import os
import platform
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("GPUFIT_DATA", ROOT.parent / "shared" / "data"))


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the flags that every driver takes."""
    p = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    p.add_argument("--threads", type=int, default=2)
    return p


@functools.cache
def binary(package: str = "./cmd/gpufit") -> Path:
    """Build one of the checkout's programs, without cgo, and return its path."""
    path = ROOT / "build" / "bench" / Path(package).name
    subprocess.run(["go", "build", "-o", path, package], cwd=ROOT, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
    return path


def run_json(*command: object) -> dict[str, Any]:
    """Run a command and return the JSON object that it prints."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def gpufit(*args: object) -> dict[str, Any]:
    """Run a gpufit command with --json."""
    return run_json(binary(), *args, "--json")


def machine() -> str:
    """Name the processor."""
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{found[1] if found else platform.processor()}, {os.cpu_count()} cores"


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def header(names: Sequence[str]) -> None:
    """Print the head of a Markdown table."""
    print()
    row(*names)
    print("|---" * len(names) + "|", flush=True)
