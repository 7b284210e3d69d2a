#include "observe/node_watch.h"

#include <malloc.h>

#include <functional>
#include <thread>

#include "observe/orphans.h"
#include "runtime/mpi/calls.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr Millis first_wireup_interval = 8ms;
constexpr Millis longest_wireup = 2min;
constexpr unsigned most_quick_looks = 6;
constexpr size_t most_landmarks = 3;

bool has_no_transport(const LocalRank& rank) {
    const Process* program = rank.tree.program();
    return rank.entry.pmi.watch && rank.sockets.size() == 1 && program != nullptr &&
           program->maps.devices.empty();
}

bool may_probe(const Landmark& landmark, uid_t user) {
    const auto status = proc::thread_status(landmark.pid, landmark.tid);
    return status && !status->traced && proc::is_debuggable_by(landmark.pid, user);
}

}  // namespace

NodeWatch::NodeWatch(LaunchSetup setup)
    : setup_(std::move(setup)),
      pace_(Pace::of(setup_.settings)),
      worker_({setup_.user}),
      reader_(worker_, setup_.user.uid),
      network_(setup_),
      inspector_(setup_, worker_),
      next_progress_look_(setup_.started + pace_.tick),
      last_look_(Clock::now()) {}

void NodeWatch::adopt(const Roster& roster) {
    for (const RankEntry& entry : roster.ranks) {
        LocalRank& rank = ranks_.try_emplace(entry.pid, entry).first->second;
        rank.entry = entry;
        if (!rank.is_live()) rank.watch.reset();
    }
}

bool NodeWatch::is_wired_up() const {
    return !ranks_.empty() && std::all_of(ranks_.begin(), ranks_.end(), [](const auto& rank) {
        return rank.second.stage != Stage::unconnected && (rank.second.had_program || !rank.second.is_live());
    });
}

NodeWatch::Glance NodeWatch::glance(const Roster& roster, bool stirred) {
    adopt(roster);
    const Instant now = Clock::now();
    const bool wiring_up =
        !ever_progressed_ && (!is_wired_up() || wireup_interval_ < std::min<Millis>(pace_.tick, 1s));
    if (stirred && wiring_up) wireup_interval_ = 0ms;
    if (wiring_up && (stirred || now >= next_wireup_look_)) look_at_wireup(roster);
    if (now >= next_progress_look_) look_at_progress(roster);

    // Ranks dial each other only with their first messages.
    if (renewals_ > 1 || now - setup_.started > longest_wireup) network_.wireup_is_over();
    // A worker is worth keeping for a program whose calls come every few ticks.
    if (now - worker_last_needed_ > 2 * pace_.tick && worker_.is_running()) rest();
    Instant next = wiring_up ? std::min(next_wireup_look_, next_progress_look_) : next_progress_look_;
    if (setup_.settings.trace) next = std::min(next, trace_.glance(ranks_));
    return {examining_ ? since(last_progress_) : 0ms, elapsed(Clock::now(), next) + 1ms, is_wired_up()};
}

// What is known of each rank's processes can be read again, so a healthy node costs the same with any number.
void NodeWatch::rest() {
    worker_.stop();
    if (examining_ || sentinel_.empty() || setup_.settings.trace) return;
    for (auto& [pid, rank] : ranks_) {
        rank.tree = ProcessTree(pid);
        rank.sockets.clear();
    }
    reader_.forget_worker();
    network_.rest();
    malloc_trim(0);
}

void NodeWatch::read_ranks(const Roster& roster, bool only_unconnected) {
    if (only_unconnected)
        network_.read_new_sockets(ranks_);
    else
        network_.read_sockets();
    const bool list_sockets = !only_unconnected || network_.has_unclaimed_client(ranks_);
    std::map<pid_t, std::vector<pid_t>> orphans;
    if (!only_unconnected && inspector_.saw_mpi()) orphans = orphans_by_rank(roster, setup_);

    for (auto& [pid, rank] : ranks_) {
        if (!rank.is_live() || (only_unconnected && rank.stage != Stage::unconnected && rank.had_program))
            continue;
        rank.tree.refresh(setup_.user.uid, orphans[pid]);
        inspector_.note_rank(rank, roster);
        if (!list_sockets) continue;
        rank.sockets.clear();
        for (const Process& process : rank.tree.processes()) {
            proc::Descriptors open = proc::descriptors(process.pid);
            if (process.uses_mpi) inspector_.note_descriptors(rank, process, open.count);
            rank.sockets.merge(open.sockets);
        }
    }
    network_.update_stages(ranks_, Clock::now());
}

// Far cheaper than the node's sockets. A static client shows later, when its rank is examined.
bool NodeWatch::could_have_connected() {
    return inspector_.saw_mpi() || std::any_of(ranks_.begin(), ranks_.end(), [this](auto& entry) {
               LocalRank& rank = entry.second;
               if (rank.is_live()) rank.tree.refresh(setup_.user.uid);
               return rank.entry.pmi.first_message || rank.tree.program() != nullptr;
           });
}

// Looks often at first, since a launch that fails does so quickly, and then ever more rarely.
void NodeWatch::look_at_wireup(const Roster& roster) {
    if (could_have_connected()) read_ranks(roster, true);
    const bool some_connected = std::any_of(ranks_.begin(), ranks_.end(), [](const auto& rank) {
        return rank.second.stage != Stage::unconnected;
    });
    if (some_connected && !std::exchange(directories_inspected_, true)) {
        inspector_.inspect_directories(roster);
        worker_last_needed_ = Clock::now();
    }
    wireup_interval_ =
        std::clamp(wireup_interval_ * (is_wired_up() ? 4 : 3) / 2, first_wireup_interval, pace_.tick);
    next_wireup_look_ = Clock::now() + wireup_interval_;
}

void NodeWatch::look_at_progress(const Roster& roster) {
    if (!missing_facilities_ && (inspector_.saw_mpi() || is_wired_up())) {
        missing_facilities_ = missing_facilities();
        if (setup_.is_first_node) inspector_.inspect_versions();
    }
    if (examining_ || !renew_sentinel()) {
        examine(roster);
        for (const auto& [pid, rank] : ranks_)
            if (const auto landmark = rank.watch ? rank.watch->landmark() : std::nullopt) {
                post_sentinel(*landmark);
                break;
            }
    }
    const bool settled = std::all_of(ranks_.begin(), ranks_.end(), [](const auto& rank) {
        return !rank.second.watch || rank.second.watch->is_settled();
    });
    quick_looks_ = settled || quick_looks_ >= most_quick_looks ? 0 : quick_looks_ + 1;
    next_progress_look_ = Clock::now() + (quick_looks_ > 0 ? Pace::quick : pace_.tick);

    if (examining_ && since(last_progress_) > pace_.window / 2) python_.read_some(ranks_);
    // Lines are slow to look up, so that is done well before they are needed.
    if (examining_ && !trouble_inspected_ && inspector_.saw_mpi() && since(last_progress_) > pace_.window)
        assemble(roster, true);
}

// Each wire interrupts its thread three times: as it is armed, as it fires, and as it is removed. So only one
// that fired is renewed.
bool NodeWatch::renew_sentinel() {
    const auto fired = std::find_if(sentinel_.begin(), sentinel_.end(), std::mem_fn(&Tripwire::fired));
    if (fired == sentinel_.end()) return false;
    ++renewals_;
    const Landmark& landmark = landmarks_.front();
    // With the old one still there, the kernel adds the new one without disturbing the thread.
    auto wire =
        may_probe(landmark, setup_.user.uid) ? Tripwire::arm(landmark.tid, (*fired)->address) : nullptr;
    sentinel_.clear();
    if (wire) sentinel_.push_back(std::move(wire));
    return true;
}

void NodeWatch::post_sentinel(Landmark landmark) {
    std::erase_if(landmarks_, [&](const Landmark& old) {
        return old.tid != landmark.tid || old.address == landmark.address;
    });
    landmarks_.insert(landmarks_.begin(), landmark);
    landmarks_.resize(std::min(landmarks_.size(), most_landmarks));

    // Entering MPI_Init is progress too, and does not end wire-up.
    ever_progressed_ |= is_wired_up();
    examining_ = false;
    for (auto& [pid, rank] : ranks_) rank.watch.reset();
    sentinel_.clear();
    if (!may_probe(landmark, setup_.user.uid)) return;
    for (const Landmark& known : landmarks_)
        if (auto wire = Tripwire::arm(known.tid, known.address)) sentinel_.push_back(std::move(wire));
}

bool NodeWatch::is_suspended(const Roster& roster) const {
    const auto live =
        std::find_if(ranks_.begin(), ranks_.end(), [](const auto& rank) { return rank.second.is_live(); });
    if (live != ranks_.end() && proc::is_frozen(live->first)) return true;
    return std::any_of(roster.launchers.begin(), roster.launchers.end(), [](pid_t launcher) {
        const auto status = proc::thread_status(launcher, launcher);
        return status && (status->state == 'T' || status->traced);
    });
}

// A gap between looks may hide a suspension, so no more of it counts than a look could be late.
Millis NodeWatch::advance_clock() {
    const Millis gap = elapsed(last_look_, Clock::now());
    last_look_ += gap;
    const Millis interval = std::min<Millis>(gap, 2 * pace_.tick + 1s);
    // Time with every rank stopped counts only as long as that lasts: it may turn out to have been a
    // suspension.
    if (all_stopped_) stopped_for_ += interval;
    if (!all_stopped_ && !suspended_) watch_clock_ += interval;
    return interval;
}

void NodeWatch::examine(const Roster& roster) {
    const Millis interval = advance_clock();
    if (!std::exchange(examining_, true)) {
        sentinel_.clear();
        last_progress_ = watch_clock_;
        stopped_for_ = 0ms;
        trouble_inspected_ = false;
    }
    suspended_ = is_suspended(roster);
    if (suspended_) return;

    read_ranks(roster, false);
    if (inspector_.saw_mpi()) worker_last_needed_ = Clock::now();
    const Look look{reader_, pace_, watch_clock_, interval};
    const bool rdma_moves =
        rdma_gauge_.exceeded(static_cast<double>(rdma_.growth(rdma_bytes())), interval, pace_.window);
    size_t live = 0, stopped = 0;
    for (auto& [pid, rank] : ranks_) {
        if (!rank.is_live()) continue;
        if (!rank.watch) rank.watch.emplace(watch_clock_);
        const bool unseen_program = rank.stage == Stage::connected && !rank.had_program;
        const bool spoke_pmi = elapsed(rank.entry.pmi.last_message, Clock::now()) <= interval;
        rank.watch->look(look, rank.tree, landmarks_,
                         {network_.bytes_moved(rank), rdma_moves, unseen_program, spoke_pmi});

        const Condition& condition = rank.watch->condition();
        // Other nodes cannot know how long a debugger held this one, so the wait starts afresh after it.
        if (rank.watch->progressed() || condition.state == RankState::paused) last_progress_ = watch_clock_;
        // A PMI rank that was found after its first message shows in no other way.
        if (rank.stage == Stage::unconnected && rank.entry.pmi.watch && !condition.call.empty() &&
            !initializes(condition.call)) {
            rank.stage = Stage::connected;
            rank.connected_at = Clock::now();
        }
        ++live;
        stopped += condition.reason == Reason::stopped ? 1 : 0;
    }
    all_stopped_ = live > 0 && stopped == live;
    if (!all_stopped_) stopped_for_ = 0ms;
}

View NodeWatch::survey(const Roster& roster, bool every_stack) {
    adopt(roster);
    if (every_stack) {
        for (unsigned look = 0; look < most_quick_looks; ++look, std::this_thread::sleep_for(Pace::quick))
            examine(roster);
        python_.read_some(ranks_);
    } else if (examining_) {
        look_at_progress(roster);
    }
    return assemble(roster, examining_ && since(last_progress_) > pace_.window);
}

View NodeWatch::farewell(const Roster& roster) {
    adopt(roster);
    read_ranks(roster, true);
    const bool failed = roster.has_failed();
    const bool unseen =
        !inspector_.saw_mpi() && setup_.launcher == Launcher::srun && Clock::now() - setup_.started < 2s;
    if (setup_.is_first_node && unseen) inspector_.inspect_program(roster);
    if (setup_.is_first_node) inspector_.inspect_versions();
    if (!missing_facilities_ && inspector_.saw_mpi()) missing_facilities_ = missing_facilities();
    if (!failed && inspector_.saw_mpi() && !directories_inspected_) inspector_.inspect_directories(roster);
    trouble_inspected_ = false;
    View view = assemble(roster, failed);

    worker_.stop();
    sentinel_.clear();
    network_.wireup_is_over();
    return view;
}

Condition NodeWatch::condition_of(const LocalRank& rank) {
    Condition condition{.reason = Reason::progressing};
    if (!rank.is_live()) {
        condition = {.state = RankState::gone, .exit = rank.entry.ending->exit};
    } else if (examining_ && suspended_) {
        condition = {.state = RankState::paused, .reason = Reason::suspended};
    } else if (rank.watch) {
        condition = rank.watch->condition();
        condition.stack = rank.watch->stack(reader_, rank.tree);
        python_.refine(rank, condition);
        if (condition.reason == Reason::none && condition.state == RankState::idle && rank.had_program &&
            rank.tree.program() == nullptr)
            condition.reason = Reason::program_ended;
        if (missing_facilities_ && !missing_facilities_->empty() && condition.doubt.empty())
            condition.doubt = "the kernel lacks " + missing_facilities_->begin()->first;
    }
    // Whether a dead rank had finalized is not always seen, and would only split equal groups.
    condition.stage = rank.is_live() ? rank.stage : std::min(rank.stage, Stage::connected);
    return condition;
}

View NodeWatch::assemble(const Roster& roster, bool with_evidence) {
    if (with_evidence && !std::exchange(trouble_inspected_, true))
        inspector_.inspect_after_trouble(roster, ever_progressed_);
    View view = view_of_roster(roster, setup_.node, Clock::now());
    view.groups.clear();
    view.clocks = {};
    const Members here = Members::of_node(setup_.node);
    const bool any_live =
        std::any_of(ranks_.begin(), ranks_.end(), [](const auto& rank) { return rank.second.is_live(); });
    const auto lower = [](Millis& clock, Millis age) { clock = std::min(clock, age); };

    for (const auto& [pid, rank] : ranks_) {
        const Condition condition = condition_of(rank);
        Millis age{};
        if (!rank.is_live()) {
            age = elapsed(rank.entry.ending->at, Clock::now());
            lower(view.clocks.since_alive, age);
            // The return of a last MPI_Finalize leaves no other trace.
            if (!any_live || !rank.entry.has_failed()) lower(view.clocks.since_progress, age);
        } else if (rank.watch && examining_) {
            age = since(rank.watch->state_since());
            lower(view.clocks.since_progress, since(last_progress_));
            lower(view.clocks.since_busy, since(rank.watch->last_busy()));
            lower(view.clocks.since_alive, watch_clock_ - rank.watch->last_alive());
            if (rank.watch->can_connect_out()) view.add(Fact{Topic::can_connect_out}, here);
            if (has_no_transport(rank))
                view.add(Fact{Topic::no_transport}, Members::of_rank(rank.entry.rank, setup_.node));
        } else {
            view.clocks = {0ms, 0ms, 0ms};
        }
        view.add(condition, Members::of_rank(rank.entry.rank, setup_.node, age));
        if (!rank.connected_at) continue;
        const Millis after = elapsed(setup_.started, *rank.connected_at);
        view.merge({.wireup = {1, std::nullopt, after, std::pair(after, setup_.node)}});
    }

    if (network_.saw_clients()) view.add(Fact{Topic::used_mpi}, here);
    for (const auto& [facility, error] : missing_facilities_.value_or(std::map<std::string, std::string>()))
        view.add(Fact{Topic::blind, facility, error}, here);
    inspector_.report(view);
    if (setup_.settings.trace) trace_.report(ranks_, watch_clock_, view);
    if (with_evidence) network_.report(ranks_, view);
    if (examining_) view.connection_parity = network_.connection_parity(ranks_);
    return view;
}

std::vector<pid_t> NodeWatch::programs(const Roster& roster) {
    adopt(roster);
    std::vector<pid_t> pids;
    for (auto& [pid, rank] : ranks_) {
        if (!rank.is_live()) continue;
        rank.tree.refresh(setup_.user.uid);
        pids.push_back(rank.tree.program() != nullptr ? rank.tree.program()->pid : pid);
    }
    return pids;
}

}  // namespace pmix_watch
