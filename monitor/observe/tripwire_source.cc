#include "observe/tripwire_source.h"

#include <cstring>

#include "base/files.h"
#include "observe/trainers.h"
#include "process/python_frames.h"

namespace pmix_watch {
namespace {

constexpr unsigned most_quick_looks = 6;
constexpr Millis worth_remembering{1000};

bool has_no_transport(const LocalRank& rank) {
    const Process* program = rank.tree.program();
    return (rank.entry.pmi.watch || rank.entry.unwatched_socket != 0) && rank.sockets.size() == 1 &&
           program != nullptr && program->maps.devices.empty();
}

// A wrapper may map MPI and never use it. MPI_Init leaves shared memory, a device or a connection to PMIx.
bool has_initialized(const LocalRank& rank, const NetworkWatch& network) {
    const Process* program = rank.tree.program();
    return program != nullptr && (network.reach_server(rank.program_sockets, rank.entry.server_port) ||
                                  program->maps.has_shared_memory || !program->maps.devices.empty());
}

void add_restraints_of_container(const WatchContext& context, const LocalRank& rank, View& view) {
    const Members here = Members::of_node(context.setup.node);
    // Until its exec, a task may be fetching its image.
    if (!rank.tree.processes().empty() && rank.tree.processes().front().stat.name == "slurmstepd")
        view.add(fact::TasksPending{}, here);
    const Process* shown = rank.shown_thread().first;
    if (const std::string network = shown != nullptr ? context.kernel.link(shown->pid, "ns/net") : "";
        !network.empty() && network != context.kernel.link(getpid(), "ns/net"))
        view.add(fact::unwatched("a rank has a network of its own, whose traffic cannot be seen"), here);
}

bool is_hidden_by_failure(const ProcessTree& tree) {
    const auto is_blank = [](const Process& process) { return process.maps.code.empty(); };
    return read_failure() != 0 && tree.program() == nullptr &&
           (tree.processes().empty() || std::ranges::any_of(tree.processes(), is_blank));
}

}  // namespace

void TripwireSource::forget_ended() {
    failures_.keep_only(ranks_.all());
    for (auto& [pid, rank] : ranks_.all()) {
        if (rank.is_live() || !rank.seen) continue;
        if (rank.seen->tripped || watches_.at(pid).has_tripped()) rank.last_seen.reset();
        rank.seen.reset();
    }
    std::erase_if(watches_, [&all = ranks_.all()](const auto& one) {
        return !all.contains(one.first) || !all.at(one.first).seen;
    });
}

void TripwireSource::drop_probes(const LocalRank& rank) {
    if (rank.seen) watches_.at(rank.entry.pid).drop_probes();
}

Instant TripwireSource::look() {
    forget_ended();
    if (context_.kernel.now() >= next_look_) look_at_progress();
    return next_look_;
}

void TripwireSource::look_afresh(bool every_stack) {
    forget_ended();
    if (ranks_.roster().with_live_ranks().empty()) return;
    if (!every_stack) return examining_ ? look_at_progress() : void();
    for (unsigned look = 0; look < most_quick_looks; ++look, context_.kernel.sleep(Pace::quick)) examine();
}

void TripwireSource::look_at_progress() {
    LocalRanks& ranks = ranks_.all();
    if (ranks_.inspector().saw_mpi() || ranks_.is_wired_up()) ranks_.inspector().inspect_node_once();
    if (examining_ || !wires_.renew()) {
        examine();
    } else {
        // Ranks dial each other only with their first messages.
        if (++renewals_ > 1) ranks_.network().wireup_is_over();
        for (auto& [pid, rank] : ranks) rank.last_seen.reset();
    }

    std::optional<Landmark> landmark;
    for (const auto& [pid, rank] : ranks)
        if (rank.seen && !landmark) landmark = rank.seen->landmark;
    if (landmark) {
        ranks_.note_progress();
        examining_ = false;
        for (auto& [pid, rank] : ranks) rank.seen.reset();
        watches_.clear();
        wires_.arm(*landmark);
    }

    const bool settled = std::ranges::all_of(
        ranks, [](const auto& rank) { return !rank.second.seen || rank.second.seen->is_settled; });
    quick_looks_ = settled || quick_looks_ >= most_quick_looks ? 0 : quick_looks_ + 1;
    next_look_ = context_.kernel.now() + (quick_looks_ > 0 ? Pace::quick : context_.pace.tick);
}

bool TripwireSource::is_suspended() const {
    const Roster& roster = ranks_.roster();
    if (const auto live = roster.with_live_ranks(); !live.empty() && context_.kernel.is_frozen(live.front()))
        return true;
    return std::ranges::any_of(roster.launchers, [this](pid_t launcher) {
        const auto status = context_.kernel.thread_status(launcher, launcher);
        return status && (status->state == 'T' || status->traced);
    });
}

void TripwireSource::examine() {
    const Millis interval = clock_.advance(context_.kernel.now());
    if (!std::exchange(examining_, true)) {
        wires_.clear();
        last_progress_ = clock_.now();
        last_unseen_.reset();
        regains_sight_ = false;
        clock_.set_all_stopped(false);
    }
    if (std::exchange(generation_, ranks_.roster().generation) != ranks_.roster().generation)
        last_progress_ = clock_.now();
    clock_.suspended = is_suspended();
    if (clock_.suspended) return note_pause(true);

    ranks_.read(false);
    if (ranks_.inspector().saw_mpi()) context_.commons.worker_needed_at = context_.kernel.now();
    devices_.look(ranks_.all());
    launchers_.look(ranks_.roster(), clock_.now());
    const Look look{context_.kernel, reader_, context_.commons.turns, context_.setup.user, context_.pace,
                    clock_.now(),    interval};
    output_.look(look, readers_of_output());
    size_t live = 0, stopped = 0;
    bool is_traced = false;
    for (auto& [pid, rank] : ranks_.all()) {
        if (!rank.is_live()) continue;
        examine(rank, look);
        is_traced |= rank.seen && rank.seen->condition.reason == Reason::traced;
        ++live;
        stopped += rank.seen && rank.seen->condition.reason == Reason::stopped ? 1 : 0;
    }
    read_failure_ = read_failure();
    clock_.set_all_stopped(live > 0 && stopped == live);
    note_pause(is_traced || (live > 0 && stopped == live));
}

void TripwireSource::note_pause(bool is_paused) {
    paused_at_ = is_paused ? std::optional(paused_at_.value_or(context_.kernel.now())) : std::nullopt;
}

Millis TripwireSource::paused_for() const {
    return examining_ && paused_at_ ? elapsed(*paused_at_, context_.kernel.now()) : Millis();
}

void TripwireSource::add_evidence_of_node(View& view) const {
    launchers_.add_evidence(clock_.now(), view);
    if (paused_for() > 0ms) view.add(fact::Paused{}, Members::of_node(context_.setup.node, paused_for()));
}

std::set<pid_t> TripwireSource::readers_of_output() const {
    std::set<pid_t> readers{context_.setup.stepd};
    for (const auto& [pid, rank] : ranks_.all())
        if (rank.is_live() && !rank.tree.processes().empty())
            readers.insert(rank.tree.processes().front().stat.parent);
    return readers;
}

void TripwireSource::follow_trainer(LocalRank& rank, bool polls) {
    if (rank.tree.trainer() == nullptr || !rank.seen) return;
    context_.commons.worker_needed_at = context_.kernel.now();
    note_membership(context_, ranks_.roster().rank_count, polls, rank);
    if (ranks_.roster().rank_count == 2) failures_.arm(context_, rank);
    if (rank.runtime != nullptr && !rank.connected_at) rank.connected_at = context_.kernel.now();
    if (rank.runtime != nullptr) ranks_.inspector().inspect_node_once();
    if (rank.last_seen && rank.seen->tripped) rank.last_seen.reset();
    if (still_for() >= worth_remembering) remember_trainer(reader_, sleeps_, rank);
}

// A rank is as alive as a step that it started. Returns whether one works, or has not said that it sleeps.
bool TripwireSource::follow_own_steps(const LocalRank& rank, Millis now) {
    const auto& steps = ranks_.roster().child_steps;
    std::set<pid_t> sruns;
    bool works = false;
    for (const Process& process : rank.tree.processes()) {
        // srun forks a copy of itself to clean up after it.
        if (process.stat.name != "srun" || !sruns.insert(process.pid).second ||
            sruns.contains(process.stat.parent))
            continue;
        const auto step = steps.find(process.stat.parent);
        works |= step == steps.end() || !step->second.sleeps;
        if (step != steps.end())
            last_progress_ =
                std::max(last_progress_, now - elapsed(step->second.progressed_at, context_.kernel.now()));
    }
    return works;
}

void TripwireSource::examine(LocalRank& rank, const Look& look) {
    RankWatch& watch = watches_.try_emplace(rank.entry.pid, look.now, look.turns).first->second;
    const bool unseen_program = rank.stage == Stage::connected && !rank.had_program;
    const bool spoke_pmi = elapsed(rank.entry.pmi.last_message, look.kernel.now()) <= look.interval;
    const Call polls_in = call_polled_in(reader_, rank);
    rank.seen = watch.look(
        look, rank.tree, wires_.landmarks(),
        {ranks_.network().bytes_moved(rank), devices_.moves_data(rank), unseen_program, spoke_pmi,
         rank.has_unseen_server(), has_initialized(rank, ranks_.network()), follow_own_steps(rank, look.now),
         ranks_.network().departed_clients(), drives_accelerator(rank), output_,
         [&](const Process& process, const proc::SystemCall& call) {
             return sleeps_.awaited(process, call, &rank);
         },
         rank.tree.trainer() != nullptr ? rank.runtime : nullptr, polls_in});
    follow_progress(rank, *rank.seen, look.now);
    // Where its server cannot be watched, a call shows that a rank has turned to it.
    if (rank.stage == Stage::unconnected && rank.has_unseen_server() && !rank.seen->condition.call.empty()) {
        rank.stage = Stage::connected;
        rank.connected_at = look.kernel.now();
    }
    follow_trainer(rank, !polls_in.empty());
}

void TripwireSource::follow_progress(LocalRank& rank, const RankSeen& seen, Millis now) {
    const bool is_hidden = is_hidden_by_failure(rank.tree);
    // Nobody knows what a rank did under a debugger, or while it was hidden, so the wait starts anew.
    const bool restarts = seen.condition.state == RankState::paused || (rank.hidden_since && !is_hidden);
    rank.hidden_since = is_hidden ? std::optional(rank.hidden_since.value_or(now)) : std::nullopt;
    if (restarts || seen.progressed) last_progress_ = now;

    const bool is_unseen = restarts || read_failure() != 0 || !seen.condition.doubt.empty();
    regains_sight_ = is_unseen || (regains_sight_ && !seen.tripped);
    if (is_unseen || (regains_sight_ && seen.progressed)) last_unseen_ = now;
}

// Without an MPI program, it is the deepest process that all the others wait for.
std::pair<std::string, Obstacle> TripwireSource::blocked_on(const LocalRank& rank) {
    if (const auto [process, tid] = rank.shown_thread(); process != nullptr)
        return sleeps_.blocked_on(*process, tid);
    const auto& processes = rank.tree.processes();
    if (processes.empty()) return {};
    return sleeps_.blocked_on(processes.back(), processes.back().pid);
}

Condition TripwireSource::condition_of(const LocalRank& rank) {
    if (examining_ && clock_.suspended) return {RankState::paused, rank.shown_stage(), Reason::suspended};
    if (!rank.seen) return {RankState::busy, rank.shown_stage(), Reason::progressing};

    Condition condition = rank.hidden_since ? Condition() : rank.seen->condition;
    condition.stage = rank.shown_stage();
    const bool may_sleep = condition.state == RankState::idle
                               ? condition.reason != Reason::stopped
                               : condition.state == RankState::busy && condition.call.empty();
    if ((may_sleep && condition.work != Work::new_data) || rank.seen->is_blocked_outside)
        std::tie(condition.blocked_on, condition.obstacle) = blocked_on(rank);
    if (condition.reason == Reason::none && condition.state == RankState::idle && rank.had_program &&
        rank.tree.program() == nullptr)
        condition.reason = Reason::program_ended;
    if (read_failure_ != 0)
        condition.doubt = std::string("reading /proc fails: ") + std::strerror(read_failure_);
    // What the node lacks is the cause of whatever else fails.
    if (const std::string lack = ranks_.inspector().doubt_about_kernel(); !lack.empty())
        condition.doubt = lack;
    return condition;
}

void TripwireSource::add_evidence(const LocalRank& rank, View& view) {
    const std::string& node = context_.setup.node;
    if (failures_.have_fired(rank))
        view.add(fact::OperationFailed{}, Members::of_rank(rank.entry.rank, node));
    if (!rank.is_live()) return;
    Millis age{};
    Clocks clocks{Millis(0), Millis(0), Millis(0)};
    if (rank.seen) {
        const RankStanding& standing = rank.seen->standing;
        age = clock_.since(rank.hidden_since.value_or(standing.since));
        clocks = {still_for(),
                  clock_.since(standing.last_busy),
                  clock_.now() - standing.last_alive,
                  standing.last_sleeper ? clock_.now() - *standing.last_sleeper : forever,
                  standing.last_work ? clock_.since(standing.last_work->first) : forever,
                  last_unseen_ ? clock_.since(*last_unseen_) : forever,
                  standing.last_advance ? clock_.since(*standing.last_advance) : forever};
        // It may use MPI, and nothing else would show that.
        if (rank.hidden_since && age >= context_.pace.window)
            view.add(fact::UsedMpi{}, Members::of_node(node));
        if (standing.state == RankState::idle && sleeps_.output_is_blocked(rank))
            view.add(fact::OutputBlocked{}, Members::of_rank(rank.entry.rank, node));
        devices_.add_evidence(rank, view);
        for (const auto& [fact, since] : rank.seen->facts)
            view.add(fact, Members::of_rank(rank.entry.rank, node, since));
        if (rank.seen->can_connect_out) view.add(fact::CanConnectOut{}, Members::of_node(node));
        if (rank.seen->condition.call.joins_group() && ranks_.network().talks_only_to_own_node(rank))
            view.add(fact::MeetsOnItsNode{}, Members::of_rank(rank.entry.rank, node));
        add_restraints_of_container(context_, rank, view);
        if (has_no_transport(rank)) view.add(fact::NoTransport{}, Members::of_rank(rank.entry.rank, node));
    }
    view.merge({.clocks = clocks});
    Condition condition = condition_of(rank);
    // A runtime's own compiled frames would take long to look up, and say nothing.
    if (rank.seen && condition.reason != Reason::suspended &&
        (!is_trainer(rank) || !describe_trainer(reader_, sleeps_, rank, condition))) {
        if (const Process* shown = rank.shown_thread().first) {
            condition.stack = context_.commons.frames.describe(*shown, rank.seen->trail);
            condition.main_stack = context_.commons.frames.describe(*shown, rank.seen->main_trail);
            condition.second_stack = context_.commons.frames.describe(*shown, rank.seen->second_trail);
        }
        if (const auto lack = add_python_frames(reader_, rank, condition))
            view.add(*lack, Members::of_node(node));
    }
    view.add(condition, Members::of_rank(rank.entry.rank, node, age));
}

}  // namespace pmix_watch
