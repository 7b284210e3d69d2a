#include "programs/monitor/site_policy.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "slurm/api.h"
#include "slurm/step_id.h"
#include "wire/socket_paths.h"

namespace pmix_watch {
namespace {

struct KnownJob {
    uint32_t job = 0;
    uint32_t restart_count = 0;
    int64_t asked_at = 0;
    PolicyKeys keys;
    PW_FIELDS(job, restart_count, asked_at, keys)
};

// A job's steps share one question to slurmctld on each node. Jobs share the files, so none piles up.
std::optional<PolicyKeys> keys_from_slurm(const StepStarted& step) {
    constexpr uint32_t files = 256;
    // A job can be moved to another QOS.
    constexpr int64_t seconds_valid = 600;
    const std::string path = fmt::format("{}/.job.{}", socket_directory, step.job % files);
    const int64_t now = time(nullptr);
    // A batch step begins a run, which may be in another partition than the last.
    const auto known = step.step == slurm::batch_step ? std::nullopt : decode<KnownJob>(read_file(path));
    if (known && known->job == step.job && known->restart_count >= step.restart_count &&
        std::abs(now - known->asked_at) < seconds_valid)
        return known->keys;

    const auto state = slurm::job_state(step.job);
    if (!state) return std::nullopt;
    const PolicyKeys keys = {
        {"partition", state->partition}, {"qos", state->qos}, {"account", state->account}};
    const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (file) write_all(file.get(), encode(KnownJob{step.job, step.restart_count, now, keys}));
    return keys;
}

}  // namespace

SiteSettings::SiteSettings(const StepStarted& step)
    : text_(step.site_text), partition_(value_of(step.variables, "SLURM_JOB_PARTITION")) {
    if (step.settings.policy.empty()) return;
    Policy policy = read_policy(step.settings.policy);
    const auto known = policy.needs_slurm() ? keys_from_slurm(step) : PolicyKeys();
    if (!known) policy.errors.emplace_back("the policy cannot be applied, since slurmctld does not answer");
    for (const std::string& error : policy.errors) log_notice(error + ". The step will not be killed.");

    PolicyKeys keys = known.value_or(PolicyKeys());
    keys["user"] = user_name(step.user.uid);
    if (keys.contains("partition")) partition_ = keys["partition"];
    policy_ = policy.for_job(keys);
}

std::optional<ResolvedSettings> SiteSettings::below(const UserTexts& of_user) const {
    ResolvedSettings resolved = resolve_settings(text_, of_user.layers(), partition_, policy_);
    return resolved.settings.watches(partition_) ? std::optional(std::move(resolved)) : std::nullopt;
}

}  // namespace pmix_watch
