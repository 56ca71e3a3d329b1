#!/usr/bin/env python3
"""Times the HTML report at 100,000 distinct stacks: writing it, opening it, and each action up to its painting.

Needs Chromium and scripts/install-tools.
"""
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from common import PROFCORE, ROOT, measure, peer, spread

STACKS = 100_000
ROUNDS = 5
ACTIONS = {
    "zoom": "for (const key of ['ArrowDown', 'Enter']) press(key)",
    "reset the zoom": "press('Escape')",
    "search": "byId('search').value = 'function_1'; byId('search').oninput()",
    "clear the search": "press('Escape')",
    "invert": "press('2')",
    "function table": "press('3')",
    "flame graph": "press('1')",
}
TIMED = """(async () => {
    const press = key => document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
    const start = performance.now();
    %s;
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
})()"""


def write_stacks(path: Path) -> None:
    """Each stack leaves an earlier one at some depth, as a large program's do."""
    chance = random.Random(1)
    stacks: list[list[str]] = [["main"]]
    while len(stacks) < STACKS:
        older = chance.choice(stacks)
        own = [f"function_{chance.randrange(20_000)}" for _ in range(chance.randint(1, 12))]
        stacks.append(older[:chance.randint(max(len(older) * 2 // 3, 1), len(older))] + own)
    path.write_text("".join(f"{';'.join(stack)} {chance.randint(1, 9)}\n" for stack in stacks))


def main() -> None:
    chromium = peer("chromium") or sys.exit("Chromium is needed")
    command = ["node", f"{ROOT}/tests/e2e/browser.js", f"{ROOT}/build/tools/node_modules", chromium]
    with tempfile.TemporaryDirectory() as folder, \
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        def page(*call: str) -> float:
            assert driver.stdin and driver.stdout
            print(json.dumps(call), file=driver.stdin, flush=True)
            reply = json.loads(driver.stdout.readline())
            if reply["faults"]:
                sys.exit(str(reply["faults"]))
            return float(reply["result"] or 0)

        source, report = Path(folder, "in.folded"), Path(folder, "out.html")
        write_stacks(source)
        run = measure([PROFCORE, "import", source, "-o", report])
        print(f"import and write: {run.cpu:.2f} CPU s, {run.peak_mb:.0f} MB, file {report.stat().st_size / 1e6:.1f} MB")
        times: dict[str, list[float]] = {name: [] for name in ("open", *ACTIONS)}
        for _ in range(ROUNDS):
            page("goto", report.as_uri())
            times["open"].append(page("evaluate", "new Promise(requestAnimationFrame).then(() => performance.now())"))
            for name, action in ACTIONS.items():
                times[name].append(page("evaluate", TIMED % action))
    print("in ms: median (range)")
    for name, figures in times.items():
        print(f"  {name:<20}{spread(figures)}")


if __name__ == "__main__":
    main()
