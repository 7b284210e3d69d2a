#include "launchers/launcher_tracker.h"

#include "runtime/mpi/launchers.h"

namespace pmix_watch {
namespace {

// A rank that fails at once lives for some tens of milliseconds, and an mpirun for some hundreds.
constexpr Millis pace_for_ranks = 3ms;
constexpr Millis pace_for_launchers = 20ms;
constexpr Millis slowest_pace_in_a_script = 5s;
constexpr Millis time_for_a_root_to_end = 10s;
constexpr size_t most_script_processes = 16;
constexpr size_t most_unmatched = 256;

}  // namespace

LauncherTracker::LauncherTracker(const StepProfile& step, SerialThread& thread, Millis tick,
                                 std::shared_ptr<DaemonSource> daemon, std::shared_ptr<SrunSource> ranks,
                                 Listener listener)
    : step_(step),
      thread_(thread),
      slowest_pace_(step.tasks == StepProfile::Tasks::ranks ? tick
                                                            : std::min(tick, slowest_pace_in_a_script)),
      daemon_(std::move(daemon)),
      ranks_(std::move(ranks)),
      listener_(std::move(listener)),
      finder_(std::make_shared<LaunchFinder>(
          step.started.user, step.tasks == StepProfile::Tasks::script ? origin_text(step.started) : "")) {
    if (ranks_) ranks_->on_members_seen = [this](const std::vector<pid_t>& pids) { note_members(pids); };
}

// Not every build names its threads, and the observer knows them by their code.
void LauncherTracker::note_members(const std::vector<pid_t>& pids) {
    constexpr size_t most_members = 4096;
    if (members_.size() > most_members) members_.clear();
    const size_t known = members_.size();
    members_.insert(pids.begin(), pids.end());
    if (members_.size() == known) return;
    thread_.run([finder = finder_, pids] { finder->note_members(pids); });
    hurry();
}

void LauncherTracker::add_task(pid_t pid) {
    tasks_.push_back(pid);
    hurry();
}

void LauncherTracker::task_exited(pid_t pid, Exit exit) {
    std::erase(tasks_, pid);
    if (daemon_) daemon_->launcher_ended(exit);
    if (const auto launch = launches_.find(pid); launch != launches_.end())
        launch->second->launcher_ended(exit);
}

void LauncherTracker::stop() {
    stopped_ = true;
    script_.clear();
    if (daemon_) daemon_->launcher_ended({});
    for (const auto& [root, launch] : launches_) launch->note_end_of_tasks();
}

bool LauncherTracker::awaits_ranks() const {
    return (daemon_ && daemon_->awaits_ranks()) ||
           std::ranges::any_of(launches_, [](const auto& one) { return one.second->awaits_ranks(); });
}

void LauncherTracker::hurry() {
    interval_ = awaits_ranks() ? pace_for_ranks : pace_for_launchers;
    if (scanning_ || next_scan_ < Clock::now() + interval_) return;
    next_scan_ = Clock::now() + interval_;
    timer_.start(interval_);
}

void LauncherTracker::scan() {
    next_scan_ = Instant::max();
    if (scanning_) return;
    if (stopped_ || (listener_.tasks_are_ranks() && unmatched_.empty() && launches_.empty()))
        return script_.clear();

    scanning_ = true;
    thread_.run([finder = finder_, tasks = tasks_] { return finder->scan(tasks); },
                [this, unmatched = std::exchange(unmatched_, {})](const Discovery& discovery) {
                    scanning_ = false;
                    interval_ = std::min(
                        slowest_pace_, awaits_ranks() ? interval_ + interval_ / 16 + 1ms : interval_ * 3 / 2);
                    if (!stopped_) take(discovery);
                    for (const auto& [launcher, done] : unmatched) done(match(launcher));
                    next_scan_ = Clock::now() + (unmatched_.empty() ? interval_ : 0ms);
                    timer_.start(elapsed(Clock::now(), next_scan_));
                });
}

void LauncherTracker::take(Discovery discovery) {
    std::erase_if(launches_,
                  [](const auto& one) { return one.second->has_ended() && !one.second->has_launcher(); });
    for (const pid_t root : discovery.mistaken) let_go_of(root, true);
    // A root that is about to end has the last word on its ranks.
    const Millis grace = std::min(step_.started.settings.shortest_limit() / 2, time_for_a_root_to_end);
    for (const pid_t root : discovery.finished)
        loop().after(grace, lifeline_.guard([=, this] { let_go_of(root, false); }));
    for (FoundLaunch& found : discovery.launches) {
        if (found.runtime != nullptr && ranks_) {
            if (!found.new_ranks.empty()) interval_ = pace_for_launchers;
            ranks_->on_rank_ended = [this] { hurry(); };
            ranks_->update(found);
        } else if (LauncherSource* source = source_of(found);
                   source != nullptr && (source->update(found) || found.exit)) {
            interval_ = pace_for_ranks;
        }
    }
    follow_script(discovery.script);
}

void LauncherTracker::let_go_of(pid_t root, bool was_mistaken) {
    if (stopped_) return;
    if (ranks_) ranks_->restore_task_of(root, !was_mistaken);
    if (const auto launch = launches_.find(root); launch != launches_.end())
        was_mistaken ? launch->second->withdraw() : launch->second->finish_without_root();
}

LauncherSource* LauncherTracker::source_of(const FoundLaunch& found) {
    if (daemon_) return found.runtime == nullptr ? daemon_.get() : nullptr;
    if (const auto known = launches_.find(found.root); known != launches_.end()) return known->second.get();
    // Outside a step of daemons, a lone daemon is one that a singleton rank started for itself.
    if (!found.exit || found.exit->fd() < 0 || is_daemon(base_name(found.program.name))) return nullptr;
    const auto launch = std::make_shared<ChildSource>(step_, ++last_number_, found);
    launch->on_launcher_ended = [this] { hurry(); };  // the script's next command may be another
    launch->on_members_seen = [this](const std::vector<pid_t>& pids) { note_members(pids); };
    // When a member ends, its launcher may start others.
    if (found.runtime != nullptr) launch->on_rank_ended = [this] { hurry(); };
    return listener_.found_launch(launch) ? (launches_[found.root] = launch).get() : nullptr;
}

void LauncherTracker::match_daemon_step(pid_t launcher, OnMatch done) {
    if (stopped_) return done(match(launcher));
    if (unmatched_.size() < most_unmatched) unmatched_.emplace_back(launcher, std::move(done));
    scan();
}

ChildSource* LauncherTracker::match(pid_t launcher) {
    std::vector<ChildSource*> candidates;
    for (const auto& [root, launch] : launches_) {
        if (launch->has_ended()) continue;
        if (root == launcher || launch->has_process(launcher)) return launch.get();
        // In a container, mpirun has another pid than the one seen here.
        if (launch->awaits_daemon_step()) candidates.push_back(launch.get());
    }
    return candidates.size() == 1 ? candidates.front() : nullptr;
}

// When a command of the script ends, the next one may be mpirun.
void LauncherTracker::follow_script(const std::vector<pid_t>& processes) {
    for (const pid_t pid : processes) {
        if (script_.size() >= most_script_processes || script_.contains(pid)) continue;
        ScriptProcess& process = script_.try_emplace(pid, pid).first->second;
        if (process.exit.fd() < 0) {
            script_.erase(pid);
            continue;
        }
        process.watch.emplace(process.exit.fd(), [this, pid] {
            script_.erase(pid);
            hurry();
        });
    }
}

}  // namespace pmix_watch
