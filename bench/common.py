"""What the benchmarks share: paired runs, and ratios with their medians and spread.

    results = paired({"profcore": lambda: measure(ours).wall, "perf": lambda: measure(theirs).wall}, rounds=9)
    report("whole run", results, unit="ms", scale=1e3)
"""
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("PROFCORE_BUILD", ROOT / "build"))
PROFCORE = BUILD / "bin" / "profcore"
MANY_ROUNDS = 20

Command = Sequence[Union[str, Path]]


@dataclass
class Run:
    wall: float  # seconds
    cpu: float  # seconds, with the children that it waited for
    peak_mb: float  # of the largest of those processes
    ended: float  # as time.time() gives it
    stdout: str
    stderr: str


def measure(command: Command, cwd: Optional[Path] = None, stdin: Optional[Path] = None) -> Run:
    """Runs a command once. One that fails ends the benchmark, as its time would mean nothing."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err, open(stdin or os.devnull) as source:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=cwd, stdin=source, stdout=out, stderr=err)
        _, status, usage = os.wait4(child.pid, 0)
        wall, ended = time.perf_counter() - start, time.time()
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        run = Run(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, ended,
                  out.read().decode(errors="replace"), err.read().decode(errors="replace"))
    if child.returncode:
        sys.exit(f"{' '.join(map(str, command))} gave status {child.returncode}\n{run.stderr}")
    return run


def paired(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Takes one figure from each contender per round, in rotating order, after a round to warm up."""
    names = list(contenders)
    results: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds + 1):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            figure = contenders[name]()
            if turn:
                results[name].append(figure)
    return results


def spread(figures: Sequence[float]) -> str:
    """The median, then the least and the greatest; of many figures, the median's 95% confidence interval."""
    ranked = sorted(figures)
    skipped = int(len(ranked) / 2 - 0.98 * math.sqrt(len(ranked))) - 1 if len(ranked) >= MANY_ROUNDS else 0
    return f"{statistics.median(ranked):.4g} ({ranked[skipped]:.4g} to {ranked[-1 - skipped]:.4g})"


def report(title: str, results: Mapping[str, Sequence[float]], unit: str, scale: float = 1) -> None:
    """Prints each contender's figures, and the first one's ratio to each other, round by round."""
    first, ours = next(iter(results.items()))
    print(f"{title}, in {unit}: median ({'95% interval' if len(ours) >= MANY_ROUNDS else 'range'})")
    for name, figures in results.items():
        line = f"  {name:<28}{spread([figure * scale for figure in figures]):<32}"
        ratios = [a / b for a, b in zip(ours, figures) if b]
        if name != first and ratios:
            line += f"{first} / this = {spread(ratios)}"
        print(line.rstrip(), flush=True)


def peer(name: str) -> Optional[str]:
    """The path of another tool: the variable of its name in capitals, or else from PATH."""
    path = shutil.which(os.environ.get(name.upper().replace("-", "_"), name))
    if not path:
        print(f"{name} was not found, and is left out", file=sys.stderr)
    return path
