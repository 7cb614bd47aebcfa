"""What the benchmarks share: running `amr`, and naming the machine."""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from amr_cli.support.parallel import cores

MEASURER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(status, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
"""A child's peak memory starts at its parent's, so a small process stands between them."""


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "amr_cli", *map(str, arguments)]


def amr(*arguments: object, **environment: str) -> str:
    return subprocess.check_output(command(*arguments), text=True, env=os.environ | environment)


class Run(NamedTuple):
    seconds: float
    megabytes: float


def measure(arguments: list[str], repeats: int = 1, **environment: str) -> Run:
    runs = []
    for _ in range(repeats):
        measured = [sys.executable, "-S", "-c", MEASURER, *arguments]
        printed = subprocess.check_output(measured, text=True, env=os.environ | environment)
        status, seconds, kilobytes = map(float, printed.split())
        if status:
            sys.exit(f"failed: {' '.join(arguments)}")
        runs.append(Run(seconds, kilobytes / 1024))
    return Run(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))


def evaluate(*arguments: object, **environment: str) -> dict[str, Any]:
    figures: dict[str, Any] = json.loads(amr("evaluate", "--json", *arguments, **environment))
    return figures


def settings(*assignments: str) -> list[str]:
    return [word for assignment in assignments for word in ("--set", assignment)]


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return f"{cores()} cores of {named[1] if named else platform.processor()}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
