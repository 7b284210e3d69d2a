#include "act/hook.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/log.h"
#include "model/names.h"
#include "transport/worker_process.h"
#include "wire/socket_paths.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_hook{2000};
constexpr time_t seconds_per_run = 20;
constexpr time_t runs_at_once = 30;

std::string event_in(const Record& record) {
    if (record.job_action != JobAction::none)
        return record.job_action == JobAction::failed ? "fail" : "requeue";
    if (record.action == ActionTaken::killed) return "kill";
    return record.stall && record.stall->limit_reached ? "limit" : "warning";
}

void run_hook(const Settings& settings, const worker::RunHook& request, const HookDone& done) {
    if (!may_run_hook(fmt::format("{}/.on_stall.{}", socket_directory, request.record.uid)))
        return done("this user's steps have run it too often");
    ask_new_worker({.account = settings.on_stall_user}, request,
                   patience_with_hook + (request.is_awaited ? worker::time_for_a_hook : 0ms),
                   [done](const worker::Outcome& outcome) { done(outcome.error); });
}

}  // namespace

bool may_run_hook(const std::string& stamp_file) {
    const UniqueFd stamp(open(stamp_file.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    struct stat status {};
    if (fstat(stamp.get(), &status) != 0) return true;

    const time_t now = time(nullptr);
    const time_t most_debt = runs_at_once * seconds_per_run;
    // The clock may have been set back.
    const time_t debt = std::clamp<time_t>(status.st_mtime - now, 0, most_debt);
    const bool may = debt + seconds_per_run <= most_debt;
    const timespec paid_at{now + debt + (may ? seconds_per_run : 0), 0};
    const timespec times[] = {paid_at, paid_at};
    futimens(stamp.get(), times);
    return may;
}

void announce_to_site(const Settings& settings, const Record& record) {
    log_notice(fmt::format("step {} of uid {} has stalled, and is {}", record.id.text(), record.uid,
                           name(record.action)));
    if (settings.on_stall.empty()) return;
    run_hook(settings, {settings.on_stall, record, event_in(record)}, [](const std::string& error) {
        if (!error.empty()) log_notice("on_stall did not run: " + error);
    });
}

void try_hook(const Settings& settings, Record record, const HookDone& done) {
    if (settings.on_stall.empty()) return done("this job has no on_stall");
    record.message = {"pmix-watch check --hook has run the hook as a test. No step has stalled."};
    run_hook(settings, {settings.on_stall, std::move(record), "test", true}, done);
}

}  // namespace pmix_watch
