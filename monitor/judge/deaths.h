// Who died first, and whether that was the launch's own doing.
#pragma once

#include "model/verdict.h"

namespace pmix_watch {

struct Death {
    Exit exit;
    Members who;         // the first rank to die, or all that died alike and at once
    bool alone = false;  // nobody else died at that moment
};

bool is_crash(const Exit& exit);
// SIGKILL, SIGTERM, SIGINT or SIGHUP, or a shell's code for one of them.
bool came_from_outside(const Exit& exit);
// As ranks end when the launch has lost another.
bool may_follow_from_a_loss(const Exit& exit);
// By its exit code, which only Open MPI has for that.
bool lost_a_peer(const Condition& rank);

// Among ranks that exited with an error or were killed.
std::optional<Death> first_death(const View& step);

// The one rank that exited with 0 just before the rest were killed. PMIx servers do that to a launch when
// they lose a client that has not finalized.
std::optional<Members> deserter(const View& step);

// The one rank that had exited with 0 when another died as one does on sending to a rank that is gone.
std::optional<Members> peer_that_left(const View& step, const Death& death);

// An mpirun that is told to stop passes that on to all ranks, and then exits with an error of its own.
bool launcher_was_stopped(const View& step, Launcher launcher);

// Hydra answers an abort by killing every rank, the caller too.
bool hydra_obeyed_an_abort(const View& step);

// The first death of a launch whose other ranks went on and ended well, as ULFM lets them.
std::optional<Death> loss_survived(const View& step, Launcher launcher);

// For a launch that is over and that pmix-watch did not kill.
Verdict verdict_at_end(const View& step, bool job_ended_from_outside, Launcher launcher = Launcher::srun);

// Whether any rank, daemon or launcher ended badly, or a rank aborted.
bool something_failed(const View& step);

}  // namespace pmix_watch
