"""conda-forge's packages, which contrib/setup installs where it finds micromamba."""
import pytest

from . import CONDA

PACKAGES = ("apptainer", "intelmpi", "mpich5", "openmpi5", "py-spy")
MISSING = [name for name in PACKAGES if not (CONDA / name / ".complete").exists()]
REMEDY = "Put micromamba, a single executable, in /usr/local/bin and run this again: it installs them."


def reason_to_skip(*names):
    missing = [name for name in names if name in MISSING]
    return f"needs conda-forge's {' and '.join(missing)}" if missing else None


def require(*names):
    if reason := reason_to_skip(*names):
        pytest.skip(reason)
