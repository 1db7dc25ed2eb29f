"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import DATA, ROOT, services

NAMES = sorted(
    file.stem
    for file in Path(__file__).parent.glob("*.py")
    if "\ndef main(" in file.read_text() and file.stem[0] != "_"
)


def run(names):
    if unknown := set(names) - set(NAMES):
        raise SystemExit(f"There is no benchmark {min(unknown)}. There are: {', '.join(NAMES)}.")
    if not DATA.exists():
        raise SystemExit("Set DATASETS to the folder of data sets that docs/performance.md describes.")
    os.environ["PYTHONPATH"] = str(ROOT)  # Spark's workers run functions of the benchmarks too
    return max(
        subprocess.run([sys.executable, "-c", f"from benchmarks.{name} import main; main()"]).returncode
        for name in names
    )


if __name__ == "__main__":
    if "BENCHMARK_FOLDER" in os.environ:  # whoever set it keeps its data, and stops its services
        sys.exit(run(sys.argv[1:] or NAMES))
    with tempfile.TemporaryDirectory() as os.environ["BENCHMARK_FOLDER"]:
        try:
            sys.exit(run(sys.argv[1:] or NAMES))
        finally:
            services().down()
