"""conda-forge's packages, which contrib/setup installs where it finds micromamba."""
import pytest

from . import CONDA

PYTHONS = ("python3.8", "python3.14")
# Only `test/run --full` installs and runs these. A t marks a free-threaded build.
FURTHER_PYTHONS = ("python3.9", "python3.10", "python3.11", "python3.12", "python3.13", "python3.13t", "python3.14t")
FURTHER_PACKAGES = (*FURTHER_PYTHONS, "torch2.5", "torch-cuda", "frameworks", "ray", "jax", "julia")
PACKAGES = ("apptainer", "intelmpi", "mpich5", "openmpi5", "torch", *PYTHONS)
REMEDY = "Put micromamba, a single executable, in /usr/local/bin and run this again: it installs them."


def missing_among(names):
    return [name for name in names if name in PACKAGES + FURTHER_PACKAGES and not (CONDA / name / ".complete").exists()]


MISSING = missing_among(PACKAGES)


def reason_to_skip(*names):
    missing = missing_among(names)
    return f"needs conda-forge's {' and '.join(missing)}" if missing else None


def require(*names):
    if reason := reason_to_skip(*names):
        pytest.skip(reason)
