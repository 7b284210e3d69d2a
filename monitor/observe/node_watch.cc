#include "observe/node_watch.h"

#include <malloc.h>

#include "observe/trainers.h"
#include "observe/tripwire_source.h"
#include "progress/recorder_source.h"

namespace pmix_watch {

namespace {

constexpr Millis patience_with_lines_in_a_survey{600};
constexpr Millis patience_with_lines_beforehand{10'000};
constexpr Millis time_for_a_rescue{1000};

}  // namespace

NodeWatch::NodeWatch(Commons& commons, LaunchSetup setup) : context_{commons, std::move(setup)} {
    ++commons.launches;
    sources_.push_back(std::make_unique<TripwireSource>(context_, ranks_, reader_));
    if (context_.setup.settings.trace)
        sources_.push_back(std::make_unique<RecorderSource>(context_, ranks_.all(),
                                                            commons.make_worker(worker::Job::errand)));
}

NodeWatch::~NodeWatch() {
    if (--context_.commons.launches > 0) return;
    context_.commons.worker->stop();
    reader_.forget_worker();
}

Millis NodeWatch::still_for() const {
    Millis shortest = forever;
    for (const auto& source : sources_) shortest = std::min(shortest, source->still_for());
    return shortest;
}

NodeWatch::Seen NodeWatch::look(const Roster& roster, bool hurried) {
    ranks_.adopt(roster);
    Instant next = ranks_.look_at_wireup(hurried);
    for (const auto& source : sources_) next = std::min(next, source->look());

    // Lines are slow to look up, so that is done well before they are needed.
    const bool is_still = still_for() > context_.pace.window;
    if (is_still && !trouble_inspected_ && ranks_.inspector().saw_mpi())
        view(true, std::clamp(context_.pace.window / 2, patience_with_lines_in_a_survey,
                              patience_with_lines_beforehand));
    trouble_inspected_ &= is_still;
    if (sampler_.needs_details()) context_.commons.worker_needed_at = context_.kernel.now();
    // A worker is worth keeping for a program whose calls come every few ticks.
    const Instant needed_at = context_.commons.worker_needed_at;
    if (context_.kernel.now() - needed_at > 2 * context_.pace.tick &&
        (context_.commons.worker->is_running() || rested_at_ < needed_at))
        rest();
    Millis quiet_for = still_for();
    for (const auto& source : sources_) quiet_for = std::max(quiet_for, source->paused_for());
    std::vector<pid_t> members;
    for (const auto& [pid, rank] : ranks_.all())
        if (rank.seen) std::ranges::copy(rank.seen->members, std::back_inserter(members));
    return {quiet_for, elapsed(context_.kernel.now(), next) + Millis(1), ranks_.is_wired_up(), members};
}

// What is known of each rank's processes can be read again, so a healthy node costs the same with any number.
void NodeWatch::rest() {
    rested_at_ = context_.kernel.now();
    context_.commons.worker->stop();
    context_.commons.frames.forget();
    if (std::ranges::any_of(sources_, std::mem_fn(&ProgressSource::needs_details))) return;
    ranks_.forget_details();
    reader_.forget_worker();
    malloc_trim(0);
}

View NodeWatch::survey(const Roster& roster, bool every_stack) {
    ranks_.adopt(roster);
    ranks_.network().read_all_next();
    for (const auto& source : sources_) source->look_afresh(every_stack);
    return view(still_for() > context_.pace.window, patience_with_lines_in_a_survey);
}

RankSampler& NodeWatch::sampler(const Roster& roster) {
    ranks_.adopt(roster);
    return sampler_;
}

View NodeWatch::last_view(const Roster& roster) {
    ranks_.adopt(roster);
    if (roster.has_failed()) aborts_.note_failure_of_ranks();
    if (roster.has_failed() || !ranks_.is_wired_up()) ranks_.network().read_all_next();
    ranks_.read(true);
    ranks_.inspector().inspect_at_end(roster);
    trouble_inspected_ = false;
    for (const auto& source : sources_) source->look_afresh(false);
    View last = view(roster.has_failed(), patience_with_lines_in_a_survey);
    last.balance = sampler_.counts(balance::Span::all, false);
    if (context_.commons.launches == 1) context_.commons.worker->stop();
    ranks_.network().wireup_is_over();
    return last;
}

View NodeWatch::view(bool after_trouble, Millis patience_with_lines) {
    const Roster& roster = ranks_.roster();
    if (after_trouble && !std::exchange(trouble_inspected_, true))
        ranks_.inspector().inspect_after_trouble(roster, ranks_.progressed_after_wireup());

    const std::string& node = context_.setup.node;
    View view = view_of_roster(roster, node, context_.kernel.now());
    view.groups.clear();
    view.clocks = {};
    context_.commons.frames.begin(patience_with_lines);
    const bool any_live = !roster.with_live_ranks().empty();
    for (const auto& [pid, rank] : ranks_.all()) {
        for (const auto& source : sources_) source->add_evidence(rank, view);
        if (const auto& ending = rank.entry.ending) {
            const Millis age = elapsed(ending->at, context_.kernel.now());
            // The return of a last MPI_Finalize leaves no other trace.
            view.merge({.clocks = {any_live && ending->exit.failed() ? forever : age, forever, age}});
            // Whether a dead rank had finalized is not always seen, and would only split equal groups.
            Condition gone = rank.last_seen && ending->exit.failed() ? *rank.last_seen : Condition();
            gone.state = RankState::gone;
            gone.stage = std::min(rank.shown_stage(), Stage::connected);
            gone.exit = ending->exit;
            view.add(gone, Members::of_rank(rank.entry.rank, node, age));
        }
        add_training_facts(rank, node, view);
        traps_.add_evidence(rank, view);
        ranks_.report_lateness(rank, view);
        if (!rank.connected_at) continue;
        const Millis after = elapsed(context_.setup.started, *rank.connected_at);
        view.merge({.wireup = {1, std::nullopt, after, std::pair(after, node)}});
    }
    context_.commons.frames.end();
    for (const auto& source : sources_) source->add_evidence_of_node(view);
    ranks_.inspector().report(view);
    ranks_.network().report(ranks_.all(), after_trouble, view);
    if (after_trouble) aborts_.report(view);
    return view;
}

const Process* NodeWatch::program_of(LocalRank& rank) const {
    if (!rank.is_live()) return nullptr;
    rank.tree.refresh(context_.kernel, context_.setup.user, {}, ranks_.roster().with_live_ranks());
    if (rank.tree.program() != nullptr) return rank.tree.program();
    if (rank.tree.trainer() != nullptr) return rank.tree.trainer();
    return rank.tree.processes().empty() ? nullptr : &rank.tree.processes().front();
}

std::vector<pid_t> NodeWatch::programs(const Roster& roster) {
    ranks_.adopt(roster);
    std::vector<pid_t> pids;
    for (auto& [pid, rank] : ranks_.all())
        if (const Process* program = program_of(rank)) pids.push_back(program->pid);
    return pids;
}

std::vector<pid_t> NodeWatch::prepare_for_signal(const Roster& roster, int signal) {
    ranks_.adopt(roster);
    std::vector<pid_t> pids;
    for (auto& [pid, rank] : ranks_.all())
        if (const Process* program = program_of(rank))
            traps_.set(rank, pids.emplace_back(program->pid), signal, [this, &of = rank] {
                for (const auto& source : sources_) source->drop_probes(of);
            });
    return pids;
}

bool NodeWatch::rescue_output(const Roster& roster) {
    const Instant deadline = context_.kernel.now() + time_for_a_rescue;
    ranks_.adopt(roster);
    bool wrote = false;
    for (auto& [pid, rank] : ranks_.all()) {
        const Process* program = context_.kernel.now() < deadline ? program_of(rank) : nullptr;
        if (program == nullptr) continue;
        // It stops only when it next has a processor.
        const auto is_ready = [&] {
            return context_.kernel.stat(program->pid).value_or(proc::Stat()).state == 'R';
        };
        while (is_ready() && context_.kernel.now() < deadline) context_.kernel.sleep(2ms);
        if (context_.kernel.stat(program->pid).value_or(proc::Stat()).state == 'T')
            wrote |= reader_.rescue_output(*program);
    }
    return wrote;
}

}  // namespace pmix_watch
