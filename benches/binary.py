"""The tickswarm that the benchmarks measure: the one that TICKSWARM names, or else a fresh release build."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

if "TICKSWARM" not in os.environ:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
BINARY = str(Path(os.environ.get("TICKSWARM", ROOT / "target/release/tickswarm")).resolve())
