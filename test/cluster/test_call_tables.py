"""The call tables have every function that the real headers declare, and agree with what the prototypes tell."""
import functools
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import BUILD, CONDA, conda
from harness.cluster import output_of
from harness.mpi import MULTIARCH

INCLUDE = {
    "debian": Path(f"/usr/lib/{MULTIARCH}/openmpi/include"),
    "openmpi5": CONDA / "openmpi5/include",  # with OpenSHMEM 1.5
    "mpich5": CONDA / "mpich5/include",  # with MPI 4.1 and 5.0
}
STANDARD_NAME = r"MPIX?_\w+|shmemx?_\w+|sh(?:malloc|memalign|realloc|free)|start_pes|_?(?:my_pe|num_pes)|globalexit"


@dataclass(frozen=True)
class Call:
    name: str
    parameters: str
    traits: frozenset

    def takes(self, pattern):
        return any(re.fullmatch(pattern, parameter.strip()) for parameter in self.parameters.split(","))


@functools.cache
def calls_in(source, *headers):
    conda.require(source)
    for header in headers:
        if not (INCLUDE[source] / header).exists():
            pytest.skip(f"needs {INCLUDE[source] / header}")
    text = output_of("gcc", "-E", "-P", f"-I{INCLUDE[source]}", *(f"-include{each}" for each in headers),
                     "-xc", "/dev/null")
    declared = {}
    for statement in " ".join(text.split()).split(";"):
        found = re.search(rf"\b({STANDARD_NAME}) ?\((.*)\)", re.sub(r"__attribute__ ?\(\(.*?\)\)+", "", statement))
        if found and "typedef" not in statement:
            declared[found[1]] = re.sub(r" ?\* ?", "* ", found[2])
    lines = output_of(BUILD / "test/unit/describe_calls", *declared).splitlines()
    return {name: Call(name, declared[name], frozenset(line.split())) for name, line in zip(declared, lines)}


@pytest.fixture(params=["mpich5", "openmpi5", "debian"])
def mpi_calls(request):
    return calls_in(request.param, "mpi.h", *([] if request.param == "mpich5" else ["mpi-ext.h"]))


@pytest.fixture(params=["openmpi5", "debian"])
def shmem_calls(request):
    return calls_in(request.param, "shmem.h", "shmemx.h")


def check(calls, at_least, have=(), lack=()):
    """There are that many of the calls, so the headers were understood, and each has and lacks those traits."""
    calls = list(calls)
    assert [call.name for call in calls if not call.traits >= set(have) or call.traits & set(lack)] == []
    assert len(calls) >= at_least


def nonblocking_twin(call, calls):
    """MPI_Isend for MPI_Send, and MPI_File_iread for MPI_File_read."""
    prefix, _, rest = call.name.partition("_")
    kind, _, operation = rest.partition("_")
    return calls.get(f"{prefix}_I{rest.lower()}") or calls.get(f"{prefix}_{kind}_i{operation}")


def has_peer(call):
    return call.takes(r"int (dest|source|target_rank)") and call.takes(r"MPI_(Comm|Win) \w+")


def gives_request(call):
    return call.takes(r"MPI_Request\* request") and call.takes(r"MPI_(Comm|Win|File|Session|Datatype) \w+")


def is_persistent(call):
    return bool(re.search(r"_init(_c)?$", call.name))


def test_every_mpi_call_is_in_a_table(mpi_calls):
    check(mpi_calls.values(), 400, have=["listed"])


def test_what_has_a_nonblocking_twin_communicates(mpi_calls):
    twins = {call: twin for call in mpi_calls.values() if (twin := nonblocking_twin(call, mpi_calls))}

    check(twins, 35, have=["communicating"])
    check(twins.values(), 35, lack=["local", "collective"])
    # Without a peer or a buffer of its own to wait for, such a call can only wait for the whole communicator.
    check((call for call in twins if call.takes(r"MPI_Comm \w+") and not has_peer(call) and "buffer" not in call.name),
          23, have=["collective"])


def test_a_persistent_call_is_collective_unless_it_has_a_peer(mpi_calls):
    persistent = [call for call in mpi_calls.values() if is_persistent(call) and gives_request(call)]

    check((call for call in persistent if not has_peer(call)), 22, have=["collective"])
    check(filter(has_peer, persistent), 5, lack=["collective"])


def test_what_has_a_peer_or_gives_a_request_communicates(mpi_calls):
    calls = [call for call in mpi_calls.values() if has_peer(call) or gives_request(call)]

    check((call for call in calls if not is_persistent(call)), 55, lack=["local", "collective"])


def test_what_makes_or_frees_a_shared_object_is_collective(mpi_calls):
    calls = [call for call in mpi_calls.values() if call.takes(r"MPI_(Comm|Win|File)\* (?!parent)\w+")]

    check((call for call in calls if not gives_request(call) and "dynamic" not in call.traits), 22, have=["collective"])


def test_what_names_a_port_or_a_command_reaches_other_launches(mpi_calls):
    calls = [call for call in mpi_calls.values() if call.takes(r"MPI_Comm\* \w+")]

    check((call for call in calls if re.search(r"port_name|command|\bfd\b", call.parameters)), 5, have=["dynamic"])


def test_a_call_that_moves_a_files_data_is_collective_if_its_name_says_so(mpi_calls):
    calls = [call for call in mpi_calls.values() if call.takes(r"MPI_File fh") and call.takes(r".*void\* buf")]
    for_all = [call for call in calls if re.search("_all|_ordered", call.name) and not gives_request(call)]

    check(for_all, 18, have=["file", "collective"])
    check(set(calls) - set(for_all), 16, have=["file", "communicating"], lack=["collective"])


def test_what_reports_on_requests_with_a_flag_polls(mpi_calls):
    calls = [call for call in mpi_calls.values() if call.takes(r"int\* flag")]

    check((call for call in calls if call.takes(r"MPI_Request\W.*|int source") and not gives_request(call)),
          6, have=["polling"])


def test_what_has_a_target_or_an_assertion_is_one_sided(mpi_calls):
    calls = [call for call in mpi_calls.values() if call.takes(r"MPI_Win win")]
    locking = [call for call in calls if re.search("lock|flush", call.name)]

    check((call for call in calls if call.takes(r"int (target_rank|(mpi_)?assert)")), 15,
          have=["one_sided", "communicating"])
    check(locking, 8, have=["one_sided", "window_lock", "communicating"])
    check(set(mpi_calls.values()) - set(locking), 400, lack=["window_lock"])
    check(set(mpi_calls.values()) - set(calls), 350, lack=["one_sided"])


def test_every_openshmem_call_is_in_a_table(shmem_calls):
    check(shmem_calls.values(), 700, have=["listed"])


def test_an_openshmem_call_that_reaches_one_pe_communicates(shmem_calls):
    calls = [call for call in shmem_calls.values() if call.takes(r"int pe")]

    check((call for call in calls if not re.search("_ptr|_accessible", call.name)), 500,
          have=["communicating"], lack=["collective"])


def test_an_openshmem_call_with_an_active_set_or_a_teams_data_is_collective(shmem_calls):
    calls = [call for call in shmem_calls.values()
             if call.takes(r"long\* pSync") or (call.takes(r"shmem_team_t team") and call.takes(r".* source"))]

    check(calls, 50, have=["collective"])


def test_an_openshmem_call_that_compares_either_tests_or_waits(shmem_calls):
    calls = [call for call in shmem_calls.values() if call.takes(r"int cmp")]

    check((call for call in calls if "_test" in call.name), 14, have=["polling"])
    check((call for call in calls if "_test" not in call.name), 14, have=["communicating"], lack=["collective"])
