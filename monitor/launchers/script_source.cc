#include "launchers/script_source.h"

#include "linux/threads.h"
#include "slurm/api.h"
#include "slurm/step_id.h"

namespace pmix_watch {

ScriptSource::ScriptSource(const StepProfile& step)
    : RankSource(step, {Launcher::srun, "the batch script", step.started.at, launch_number,
                        NodeSet(step.address.node)}) {}

void ScriptSource::task_started(pid_t pid) {
    pid_ = pid;
    note_launches(false);
}

void ScriptSource::task_exited(Ending ending) {
    rank_ended(std::exchange(pid_, 0), ending);
}

void ScriptSource::note_launches(bool any_run) {
    if (pid_ == 0 || std::exchange(is_rank_, !any_run) == !any_run) return;
    roster_.rank_count = is_rank_ ? 1 : 0;
    if (is_rank_) return add_rank({Rank{0}, pid_});
    drop_rank(pid_);
    listener(Event::ranks_came);
}

// A step may have been started from anywhere. Without an answer, there may be one.
void ScriptSource::amend(View view, const std::function<void(View)>& done) {
    if (view.groups.size() != 1 || view.groups.begin()->first.state != RankState::idle)
        return done(std::move(view));
    const auto runs_other_step = [job = step_.started.job] {
        const auto steps = slurm::running_steps(job);
        return !steps || std::ranges::any_of(*steps, [](const slurm::RunningStep& one) {
            return one.step != slurm::batch_step && one.step != slurm::extern_step;
        });
    };
    in_background(runs_other_step, lifeline_.guard([this, view = std::move(view), done](bool runs) {
        if (runs) saw_other_step_ = Clock::now();
        View amended = view;
        if (saw_other_step_)
            amended.merge({.clocks = {.since_busy = elapsed(*saw_other_step_, Clock::now())}});
        done(std::move(amended));
    }));
}

}  // namespace pmix_watch
