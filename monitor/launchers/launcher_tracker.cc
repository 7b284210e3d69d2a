#include "launchers/launcher_tracker.h"

#include <csignal>

#include "base/text.h"
#include "runtime/mpi/launchers.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;
using Tasks = StepProfile::Tasks;

// A rank that fails at once lives for some tens of milliseconds, and an mpirun for some hundreds.
constexpr Millis pace_for_ranks = 3ms;
constexpr Millis pace_for_launchers = 20ms;
constexpr Millis slowest_pace_in_a_script = 5s;
constexpr Millis patience_with_hello = 500ms;
constexpr size_t most_script_processes = 16;
constexpr size_t most_launches = 256;

void note_server(Roster& roster, const Variables& variables) {
    const std::string directory = value_of(variables, "PMIX_SERVER_TMPDIR");
    if (!directory.empty()) roster.server_directory = directory;
    roster.rank_count = std::max<uint64_t>(
        roster.rank_count,
        parse_number<uint32_t>(value_of(variables, "OMPI_COMM_WORLD_SIZE PMI_SIZE")).value_or(0));
}

// Slurm kills whatever outlives the step's tasks.
Exit fate_after_the_tasks(const ExitWatch& launcher) {
    return launcher.has_ended() ? launcher.exit() : Exit{Exit::Kind::signal, SIGKILL};
}

}  // namespace

Scout::Scout(Context& context, Launches& launches)
    : context_(context),
      launches_(launches),
      finder_(std::make_shared<LaunchFinder>(context.step.started.user.uid)) {}

void Scout::add_task(pid_t pid) {
    tasks_.push_back(pid);
    hurry();
}

void Scout::task_exited(pid_t pid, Exit exit) {
    std::erase(tasks_, pid);
    if (context_.step.tasks != Tasks::daemons) return launcher_ended(pid, exit);
    // A daemon may die before it is ever seen.
    if (sightings_.empty()) {
        sightings_[pid].name = base_name(context_.step.started.command.front());
        sightings_[pid].launcher = context_.step.launcher;
    }
    launcher_ended(sightings_.begin()->first, exit);
}

void Scout::stop() {
    stopped_ = true;
    script_.clear();
    for (const auto& [root, sighting] : sightings_)
        launcher_ended(root, sighting.exit ? fate_after_the_tasks(*sighting.exit) : Exit());
}

Launch* Scout::launch_of(const Sighting& sighting) {
    const auto found = launches_.find(sighting.launch);
    return found != launches_.end() && found->second.is_running() ? &found->second : nullptr;
}

bool Scout::awaits_ranks() {
    if (context_.step.tasks == Tasks::daemons && sightings_.empty()) return true;
    return std::any_of(sightings_.begin(), sightings_.end(), [this](const auto& entry) {
        Launch* launch = launch_of(entry.second);
        return launch != nullptr && launch->lookout().roster().ranks.size() < entry.second.ranks_expected;
    });
}

void Scout::hurry() {
    interval_ = awaits_ranks() ? pace_for_ranks : pace_for_launchers;
    if (scanning_ || next_scan_ < Clock::now() + interval_) return;
    next_scan_ = Clock::now() + interval_;
    timer_.start(interval_);
}

void Scout::scan() {
    next_scan_ = Instant::max();
    const auto own = launches_.find(0);
    const bool tasks_are_ranks =
        context_.step.tasks == Tasks::ranks && own != launches_.end() && own->second.is_wired_up();
    if (stopped_ || scanning_ || (tasks_are_ranks && hellos_.empty() && sightings_.empty()))
        return script_.clear();
    scanning_ = true;
    context_.observer.run([finder = finder_, tasks = tasks_] { return finder->scan(tasks); },
                          [this, hellos = std::exchange(hellos_, {})](const Discovery& discovery) {
                              scanning_ = false;
                              const Millis tick = Pace::of(context_.settings()).tick;
                              const Millis slowest = context_.step.tasks == Tasks::ranks
                                                         ? tick
                                                         : std::min(tick, slowest_pace_in_a_script);
                              interval_ = std::min(slowest, awaits_ranks() ? interval_ + interval_ / 16 + 1ms
                                                                           : interval_ * 3 / 2);
                              if (!stopped_) take(discovery);
                              for (const auto& [from, hello] : hellos) answer(from, hello);
                              next_scan_ = Clock::now() + (hellos_.empty() ? interval_ : 0ms);
                              timer_.start(elapsed(Clock::now(), next_scan_));
                          });
}

void Scout::take(Discovery discovery) {
    std::erase_if(sightings_, [this](const auto& entry) {
        return entry.second.has_ended && launch_of(entry.second) == nullptr;
    });
    for (FoundLaunch& found : discovery.launches)
        if (Sighting* sighting = sighting_of(found)) update(*sighting, found);
    follow_script(discovery.script);
    context_.review();
}

Scout::Sighting* Scout::sighting_of(const FoundLaunch& found) {
    if (const auto known = sightings_.find(found.root); known != sightings_.end()) return &known->second;
    const std::string name(base_name(found.program.program));
    const bool is_own_daemon = context_.step.tasks == Tasks::daemons;
    // Outside a step of daemons, a lone daemon is one that a singleton rank started for itself.
    if (!found.exit || found.exit->fd() < 0 || (!is_own_daemon && is_daemon(name)) ||
        launches_.size() >= most_launches)
        return nullptr;

    Sighting& sighting = sightings_[found.root];
    sighting.name = name;
    sighting.launcher = found.launcher;
    if (!is_own_daemon) {
        if (const auto own = launches_.find(0); own != launches_.end()) own->second.lookout().retire();
        sighting.launch = ++last_launch_;
        launches_.try_emplace(sighting.launch, context_, sighting.launch, found.launcher, found.command);
        sighting.exit = found.exit;
        sighting.exit_watch.emplace(found.exit->fd(), [this, root = found.root, exit = found.exit] {
            launcher_ended(root, exit->exit());
        });
    }
    if (Launch* launch = launch_of(sighting)) launch->lookout().roster().program = found.program;
    interval_ = pace_for_ranks;
    return &sighting;
}

void Scout::update(Sighting& sighting, FoundLaunch& found) {
    Launch* launch = launch_of(sighting);
    if (launch == nullptr || sighting.has_ended) return;
    Lookout& lookout = launch->lookout();
    lookout.roster().launchers = found.launchers;
    if (found.forked_self) sighting.forked_self = found.forked_self;
    for (FoundRank& rank : found.new_ranks) {
        note_server(lookout.roster(), rank.variables);
        sighting.ranks_expected =
            parse_number<uint32_t>(value_of(rank.variables, "OMPI_COMM_WORLD_LOCAL_SIZE MPI_LOCALNRANKS"))
                .value_or(1);
        lookout.add_rank(std::move(rank.entry), std::move(rank.exit));
        interval_ = pace_for_ranks;
    }
    sighting.has_reaped = found.has_reaped;
    sighting.ran_srun |= !found.srun.empty();
    // Hydra starts all its ranks in the daemons' step.
    if (sighting.ran_srun && sighting.launcher == Launcher::hydra && lookout.roster().ranks.empty())
        sighting.ranks_expected = 0;
    weigh_unseen_ranks(sighting);

    if (found.srun.empty() || !launch->tree().daemon_steps().empty())
        lookout.forget(Topic::srun_pending);
    else
        lookout.note({Topic::srun_pending, found.srun});
    if (found.unwatched.empty())
        lookout.forget(Topic::unwatched);
    else
        lookout.note({Topic::unwatched, found.unwatched});
}

void Scout::weigh_unseen_ranks(const Sighting& sighting) {
    Lookout& lookout = launch_of(sighting)->lookout();
    const bool daemon_ended = sighting.has_ended && sighting.launch == 0;
    if ((sighting.has_reaped || daemon_ended) && lookout.roster().ranks.size() < sighting.ranks_expected)
        lookout.note({Topic::ranks_unseen});
    else
        lookout.forget(Topic::ranks_unseen);
}

void Scout::launcher_ended(pid_t root, Exit exit) {
    const auto found = sightings_.find(root);
    if (found == sightings_.end() || std::exchange(found->second.has_ended, true)) return;
    Sighting& sighting = found->second;
    sighting.exit_watch.reset();
    hurry();
    Launch* launch = launch_of(sighting);
    if (launch == nullptr) return;

    // prted does its work in a forked copy, and reports that one's crash as a mere exit code.
    if (const Exit inner = sighting.forked_self ? sighting.forked_self->exit() : Exit();
        exit.failed() && exit.kind == Exit::Kind::code && inner.kind == Exit::Kind::signal)
        exit = inner;
    Lookout& lookout = launch->lookout();
    lookout.roster().launchers.clear();
    lookout.roster().launcher_failed = exit.failed();
    if (exit.failed())
        lookout.note({sighting.launch == 0 ? Topic::daemon_exit : Topic::launcher_exit,
                      printable(sighting.name, 64), encode(exit)});
    weigh_unseen_ranks(sighting);
    if (sighting.launch == 0) return;
    if (!sighting.ran_srun || !launch->tree().daemon_steps().empty()) return launch->end();
    run_after(patience_with_hello, [this, id = sighting.launch] {
        if (const auto late = launches_.find(id); late != launches_.end()) late->second.end();
    });
}

void Scout::take(const Address& from, const Hello& hello) {
    if (stopped_) return answer(from, hello);
    if (hellos_.size() < most_launches) hellos_.emplace_back(from, hello);
    if (!scanning_) scan();
}

void Scout::answer(const Address& from, const Hello& hello) {
    Sighting* match = nullptr;
    size_t awaiting = 0;
    for (auto& [root, sighting] : sightings_) {
        Launch* launch = sighting.launch != 0 ? launch_of(sighting) : nullptr;
        if (launch == nullptr) continue;
        const std::vector<pid_t>& launchers = launch->lookout().roster().launchers;
        if (root == hello.launcher || std::count(launchers.begin(), launchers.end(), hello.launcher) > 0) {
            match = &sighting;
            break;
        }
        // In a container, mpirun has another pid than the one seen here.
        if (sighting.ran_srun && launch->tree().daemon_steps().empty())
            match = ++awaiting == 1 ? &sighting : nullptr;
    }
    if (match == nullptr) return context_.channel.send(0, from, Welcome{false}, [](bool) {});
    Launch& launch = *launch_of(*match);
    launch.lookout().forget(Topic::srun_pending);
    launch.admit(from, hello.nodes);
    hurry();
}

// When a command of the script ends, the next one may be mpirun.
void Scout::follow_script(const std::vector<pid_t>& processes) {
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
