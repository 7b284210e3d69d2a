"""Runs the named benchmarks, or all of them."""
import importlib
import sys

import figures

PARTS = ("launch", "node", "growth", "training", "stacks", "kill", "sampling", "scale", "recorder", "records")

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"there is no benchmark {min(unknown)}; there are: {' '.join(PARTS)}")
    for part in sys.argv[1:] or PARTS:
        print(f"== {part}", flush=True)
        importlib.import_module(part).measure()
    sys.exit(bool(figures.missed))
