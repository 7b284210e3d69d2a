"""Chooses in which of its ways each scenario runs.

A scenario's `choices` marker spans its full matrix. By default one combination of it runs, picked
by a hash so that it stays the same from run to run. A run of the whole suite then adds what it
takes for every pair of choices to occur somewhere.
"""
import hashlib
import itertools
from collections import defaultdict

import pytest

from . import conda, release
from .mpi import MPICH5, OPENMPI4

PROCTRACKS = ("cgroup", "linuxproc")


def choices(**values):
    return pytest.mark.choices(**{"proctrack": PROCTRACKS, **values})


def under_srun(**values):
    return choices(**{"mpi": (OPENMPI4, MPICH5), "per_node": (1, 2), **values})


def label(name, value):
    return f"{name}={value}" if isinstance(value, int) else getattr(value, "name", value)


def choices_of(node):
    marker = node.get_closest_marker("choices")
    return marker.kwargs if marker else {}


def span(metafunc):
    for name, values in choices_of(metafunc.definition).items():
        metafunc.parametrize(name, values, ids=[label(name, value) for value in values])


def pairs_in(item):
    chosen = sorted(label(name, item.callspec.params[name]) for name in choices_of(item))
    return set(itertools.combinations(chosen, 2))


def scenario_of(item):
    """The test and those of its parameters that are not choices: each of these runs, unless they are `variations`."""
    names = choices_of(item)
    if not names:
        return item.nodeid
    cases = {name: value for name, value in item.callspec.params.items() if name not in names}
    return item.path, item.originalname, repr(cases)


def reason_to_skip(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    mpi = parameters.get("mpi")
    if not release.can_run(mpi, parameters.get("via", "srun")):
        return release.WITHOUT_PMIX
    return mpi and conda.reason_to_skip(mpi.conda)


def sample(items, cover_pairs, one_case):
    shuffled = sorted(items, key=lambda item: (not reason_to_skip(item), hashlib.sha256(item.name.encode()).digest()))
    cases = defaultdict(dict)
    for item in shuffled:
        cases[item.path, item.originalname][scenario_of(item)] = item
    kept = set()
    for of_test in cases.values():
        one_each = sorted(of_test.values(), key=shuffled.index)
        if one_case and "site" in one_each[0].fixturenames:
            one_each = one_each[-1:]
        kept.update(one_each[-2:] if one_each[0].get_closest_marker("variations") else one_each)
    covered = set().union(*map(pairs_in, kept))
    can_run = [item for item in shuffled if not reason_to_skip(item)]
    while cover_pairs and can_run:
        best = max(can_run, key=lambda item: len(pairs_in(item) - covered))
        if pairs_in(best) <= covered:
            break
        kept.add(best)
        covered |= pairs_in(best)
    return kept
