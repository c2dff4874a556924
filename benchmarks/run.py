"""Run every benchmark, or those named, each in a process of its own.

python benchmarks/run.py [propagation fit ...]
"""

import subprocess
import sys
from pathlib import Path


def main():
    folder = Path(__file__).parent
    scripts = {path.stem: path for path in sorted(folder.glob("*.py")) if path.stem not in ("common", "run")}
    if unknown := set(sys.argv[1:]) - set(scripts):
        sys.exit(f"No benchmark is called {unknown.pop()}. Choose from: {', '.join(scripts)}.")
    failed = []
    for name in sys.argv[1:] or scripts:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, scripts[name]]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
