"""Open MPI over UCX and verbs, where only the site asks for steps to be watched."""
import dataclasses
import re

import pytest

from guest import OVER_TCP, TIMEOUT, two_ranks

# With these there is no other way between the ranks. UCX times out over rxe if it checks the destination's GID.
OVER_VERBS = dataclasses.replace(OVER_TCP, environment=OVER_TCP.environment | {
    "OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any", "OMPI_MCA_btl": "self",
    "UCX_NET_DEVICES": "rxe0:1", "UCX_TLS": "rc,self", "UCX_UD_VERBS_ETH_DGID_CHECK": "n",
    "UCX_IB_RX_QUEUE_LEN": 256, "UCX_IB_TX_BUFS_GROW": 64, "UCX_IB_RX_BUFS_GROW": 256,
})
MEBIBYTES = 128


@pytest.fixture
def launch(site):
    site.configure(f"default=on timeout={TIMEOUT}")
    return two_ranks(site, mpi=OVER_VERBS)


def test_a_deadlock_is_killed_at_its_timeout(launch):
    job = launch.start("receive_first", watch=None)
    job.wait_for_start()
    record = job.killed(TIMEOUT)

    assert record.stall == ("deadlock", "run")
    assert record.leading["code"] == "deadlock"
    assert record.ranks_in("MPI_Recv") == launch.ranks
    # Where the ranks' own traffic cannot be counted, the kill waits for six timeouts.
    assert record["stall"]["seconds"] < 3 * TIMEOUT


def test_one_long_send_is_not_killed(launch):
    job = launch.start("long_send", MEBIBYTES, watch=None)
    sent = job.wait_while_running("the send to end", lambda: re.search(r"sent in (\S+) s", job.stdout))
    job.wait_while_running("the result", lambda: "finished with 2 ranks" in job.stdout)

    assert float(sent[1]) > 3 * TIMEOUT, "the message is too short to show anything"
    # UCX may really hang as it disconnects over rxe, and then a kill is right.
    if job.wait() == 0:
        job.survived()
    else:
        assert launch.site.record()["stall"]["phase"] == "finalize"
