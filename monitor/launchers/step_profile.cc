#include "launchers/step_profile.h"

#include "base/text.h"
#include "runtime/mpi/launchers.h"
#include "slurm/step_id.h"

namespace pmix_watch {
namespace {

std::optional<Address> parse_origin(std::string_view text) {
    const auto parts = split(text, '/');
    if (parts.size() != 3 || NodeSet::parse(parts[0]) != NodeSet(parts[0])) return std::nullopt;
    const auto job = parse_number<uint32_t>(parts[1]);
    const auto step = parse_number<uint32_t>(parts[2]);
    if (!job || !step) return std::nullopt;
    return Address{std::string(parts[0]), *job, *step};
}

// The daemon may stand behind a wrapper, such as a container's runtime.
std::optional<Launcher> launcher_of_daemons(const std::vector<std::string>& command) {
    for (const std::string& word : command)
        if (is_daemon(base_name(word)) && &word != &command.back()) return launcher_named(base_name(word));
    return std::nullopt;
}

}  // namespace

StepProfile::StepProfile(StepStarted event)
    : started(std::move(event)),
      address{started.node, started.job, started.step},
      nodes(started.node),
      task_count(started.total_tasks) {
    if (slurm::runs_script(started.step)) {
        tasks = Tasks::script;
        return;
    }
    parent = parse_number<pid_t>(variable(parent_variable)).value_or(0);
    const auto outer = parse_origin(variable(origin_variable));
    if (const auto of_daemons = launcher_of_daemons(started.command)) {
        tasks = Tasks::daemons;
        launcher = *of_daemons;
        origin = outer;
    } else if (outer && !slurm::runs_script(outer->step)) {
        starter = outer;
    }
    if (const auto all_tasks = parse_number<uint32_t>(variable("SLURM_STEP_NUM_TASKS"));
        all_tasks > started.total_tasks) {
        task_count = all_tasks.value_or(0);
        address.job = parse_number<uint32_t>(variable("SLURM_JOB_ID")).value_or(started.job);
    }
    const auto listed = NodeSet::parse(variable("SLURM_STEP_NODELIST"));
    nodes_known = listed && listed->contains(started.node);
    if (listed && nodes_known) nodes = *listed;
}

ProgramPath StepProfile::program() const {
    return {started.command.empty() ? "" : started.command.front(), directory, variable("PATH"),
            variable("LD_LIBRARY_PATH")};
}

}  // namespace pmix_watch
