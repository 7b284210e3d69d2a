#include "observe/orphans.h"

#include "linux/proc.h"

namespace pmix_watch {

std::map<pid_t, std::vector<pid_t>> orphans_by_rank(const Roster& roster, const LaunchSetup& setup) {
    // An orphan keeps the variables that told its rank apart from every other on the node.
    constexpr std::string_view identifying =
        "SLURM_JOB_ID SLURM_STEP_ID SLURM_PROCID PMIX_NAMESPACE PMIX_RANK PMI_RANK PMI_ID";
    std::map<pid_t, std::vector<pid_t>> orphans;
    std::optional<std::map<Variables, pid_t>> ranks;
    for (const pid_t orphan : proc::children(1)) {
        if (!proc::is_debuggable_by(orphan, setup.user.uid)) continue;
        if (!ranks) {
            ranks.emplace();
            for (const RankEntry& entry : roster.ranks)
                if (!entry.ending && proc::is_debuggable_by(entry.pid, setup.user.uid))
                    ranks->emplace(proc::environment(entry.pid, identifying), entry.pid);
        }
        const auto rank = ranks->find(proc::environment(orphan, identifying));
        if (rank != ranks->end() && !rank->first.empty() && rank->second != orphan)
            orphans[rank->second].push_back(orphan);
    }
    return orphans;
}

}  // namespace pmix_watch
