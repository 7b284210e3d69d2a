#pragma once

#include "launchers/rank_source.h"

namespace pmix_watch {

// The batch script as a rank, for asleep=. It is none while the job runs a launch or another step.
class ScriptSource final : public RankSource {
public:
    static constexpr uint32_t launch_number = UINT32_MAX;

    explicit ScriptSource(const StepProfile& step);

    KillBy kill_by() const override { return KillBy::processes; }
    bool came_to_nothing(const View& /*whole*/) const override { return true; }
    void amend(View view, const std::function<void(View)>& done) override;

    void task_started(pid_t pid);
    void task_exited(Ending ending);
    void note_launches(bool any_run);

private:
    pid_t pid_ = 0;
    bool is_rank_ = false;
    std::optional<Instant> saw_other_step_;
};

}  // namespace pmix_watch
