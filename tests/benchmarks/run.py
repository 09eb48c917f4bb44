"""Run the benchmarks and print each figure beside its target: python tests/benchmarks/run.py [NAME ...]"""

import compileall
import importlib
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(1, str(HERE.parent))


def main():
    names = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    for package in ("cli", "core", "tui"):
        compileall.compile_dir(importlib.import_module(f"headway.{package}").__path__[0], quiet=1)
    missed = 0
    for name in names:
        module = importlib.import_module(f"bench_{name}")
        if name not in sys.argv[1:] and (sys.argv[1:] or getattr(module, "ONLY_BY_NAME", False)):
            continue
        for result in module.measure():
            target = "" if result.at_most is None else f"≤ {result.at_most:g}"
            target += "" if result.at_least is None else f"≥ {result.at_least:g}"
            verdict = "" if not target else "met" if result.met else "MISSED"
            print(f"{result.work:<64} {result.value:>8.2f} {result.unit:<24} {target:<8} {verdict}", flush=True)
            missed += not result.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
