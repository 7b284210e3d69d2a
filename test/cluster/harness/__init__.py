"""What the scenarios stand on: a cluster, programs built for each MPI, jobs and their records."""
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("PMIX_WATCH_BUILD", ROOT / "build"))
CONDA = Path(os.environ.get("PMIX_WATCH_CACHE", "/var/cache/pmix-watch"))

# In seconds.
TIMEOUT = 2
SEVERAL_TIMEOUTS = 3 * TIMEOUT
DEADLINE = 180
