#include "sampling/rank_sampler.h"

#include <algorithm>

namespace pmix_watch {
namespace {

// A second.
constexpr double samples_all_along = 1;  // on the node
constexpr double most_rounds = 20, most_samples = 1280, most_scripts = 100;

constexpr Millis first_stock = 4s, rarest_stock = 10min;
constexpr size_t most_spots_of_a_rank = 1024;
constexpr size_t most_sites_of_a_unit = 6;

// Once the rank has begun to communicate.
const Process* sampled_in(const LocalRank& rank) {
    if (rank.runtime != nullptr && rank.tree.trainer() != nullptr) return rank.tree.trainer();
    return rank.tree.program();
}

uint64_t thousandths(proc::Nanos part, proc::Nanos whole) {
    return part > proc::Nanos() && whole >= 1ms ? part / (whole / 1000) : 0;
}

}  // namespace

std::vector<LocalRank*> RankSampler::targets() {
    std::vector<LocalRank*> found;
    for (auto& [pid, rank] : ranks_.all())
        if (rank.is_live() && rank.shown_stage() == Stage::connected) found.push_back(&rank);
    // The observer has forgotten the ranks' processes, or has yet to read them.
    const bool is_first = !std::exchange(has_targets_, !found.empty());
    if (has_targets_ && (is_first || context_.kernel.now() >= next_stock_)) take_stock();
    return found;
}

void RankSampler::take_stock() {
    ranks_.read(false);
    std::map<pid_t, pid_t> threads;
    for (const auto& [pid, rank] : ranks_.all())
        if (const Process* process = rank.is_live() ? sampled_in(rank) : nullptr) threads[pid] = process->pid;
    const CoreTimes times = meter_.read(context_.kernel, ranks_.all(), threads);
    all_.cores.add(times);
    if (is_in_window_) window_.cores.add(times);
    spots_.find_names(context_.commons.frames, ranks_.all());
    stock_pause_ = std::clamp(2 * stock_pause_, first_stock, rarest_stock);
    next_stock_ = context_.kernel.now() + stock_pause_;
}

void RankSampler::open_window(Millis duration) {
    is_in_window_ = has_targets_ = false;
    if (!context_.setup.settings.slow) meter_.forget();
    pending_.clear();
    stock_pause_ = {};
    targets();
    window_ = {};
    window_ends_ = context_.kernel.now() + std::min(duration, balance::longest_window);
    is_in_window_ = true;
}

Millis RankSampler::sample() {
    const Instant start = context_.kernel.now();
    collect();
    if (is_in_window_ && start >= window_ends_) {
        if (has_targets_) take_stock();
        pending_.clear();
        is_in_window_ = false;
    }
    if (!is_in_window_ && !context_.setup.settings.slow) return forever;

    std::vector<LocalRank*> ranks = targets();
    if (ranks.empty()) return is_in_window_ ? 1s : 10s;
    double rate = std::min(most_rounds, most_samples / static_cast<double>(ranks.size()));
    if (!is_in_window_) {
        ranks = {ranks[random_() % ranks.size()]};
        rate = samples_all_along;
    }
    script_stride_ = 1 + static_cast<uint64_t>(rate * static_cast<double>(ranks.size()) / most_scripts);
    const bool with_script = all_.rounds % script_stride_ == 0;
    for (LocalRank* rank : ranks) take_sample(*rank, with_script);
    ++all_.rounds;
    window_.rounds += is_in_window_ ? 1 : 0;

    // Random pauses cannot fall into step with the program. Sampling takes a third of this thread at most.
    const Millis spent = elapsed(start, context_.kernel.now());
    const Millis pause(std::lround(1000 * std::exponential_distribution<>(rate)(random_)));
    return std::max({pause - spent, 2 * spent, Millis(1)});
}

void RankSampler::take_sample(LocalRank& rank, bool with_script) {
    const Process* process = sampled_in(rank);
    if (process == nullptr || !process->debuggable) return;
    const pid_t pid = process->pid;
    Kernel& kernel = context_.kernel;
    const auto sleep = kernel.system_call(pid, pid);
    if (const auto queued = pending_.find(rank.entry.pid); queued != pending_.end()) {
        if (!sleep) return void(++queued->second.weight);
        pending_.erase(queued);
    }

    Pending sample{sleep ? nullptr : kernel.start_sampler(pid, 10us, 1)};
    Position position;
    if (sleep) {
        position = context_.commons.stacks
                       .locate(*process, {{{{stack_pointer, sleep->sp}, {program_counter, sleep->pc}}, ""}})
                       .front();
        // Its stack was read as it is now, and is good only if the thread lay still.
        const auto still = kernel.system_call(pid, pid);
        if (!still || still->sp != sleep->sp || still->pc != sleep->pc) return;
    }
    if (with_script && interpreted_.contains(rank.entry.pid))
        if (const auto frames = context_.commons.stacks.python_stack(*process, pid).frames; !frames.empty())
            sample.script = frames.front();
    if (sleep)
        count(rank, position, sample, true);
    else if (sample.sampler)
        pending_[rank.entry.pid] = std::move(sample);
}

void RankSampler::collect() {
    std::erase_if(pending_, [this](const auto& entry) {
        const auto rank = ranks_.all().find(entry.first);
        const Process* process =
            rank != ranks_.all().end() && rank->second.is_live() ? sampled_in(rank->second) : nullptr;
        std::vector<Snapshot> snapshots = entry.second.sampler->take();
        if (process == nullptr || snapshots.empty()) return process == nullptr || !is_in_window_;
        count(rank->second, context_.commons.stacks.locate(*process, std::move(snapshots)).front(),
              entry.second, false);
        return true;
    });
}

void RankSampler::count(const LocalRank& rank, const Position& position, const Pending& sample,
                        bool is_asleep) {
    // A stack that is too deep for the copy still shows whose code runs.
    const bool in_call = position.place == Place::in_call;
    const bool waits =
        in_call ? position.call.kind != Call::Kind::local : position.in_library || position.in_gpu_library;
    if ((position.place == Place::unknown && !waits) || position.call.initializes()) return;
    if (position.is_interpreted) interpreted_.insert(rank.entry.pid);

    const uint64_t one = sample.weight;
    const bool is_collective = position.call.is_collective() || position.call.finalizes() ||
                               position.call.is_of_group() || position.in_gpu_library;
    const balance::Counts counts{.samples = one,
                                 .rounds = one,
                                 .waiting = waits ? one : 0,
                                 .in_collectives = waits && is_collective ? one : 0,
                                 .on_gpu = position.in_gpu_library ? one : 0,
                                 .asleep = is_asleep && !waits ? one : 0};
    const std::string call = waits ? position.call.name : "";
    std::optional<Spots::Id> spot;
    if (sample.script && waits != call.empty())
        spot = spots_.id_of({call, *sample.script});
    else if (!interpreted_.contains(rank.entry.pid) && waits != call.empty())
        spot = spots_.id_of(*sampled_in(rank), call, position.trail);
    for (Tally* tally : {&all_, &window_}) {
        if (tally == &window_ && !is_in_window_) continue;
        OfRank& own = tally->ranks[rank.entry.rank];
        own.counts.add(counts);
        if (spot && (own.spots.size() < most_spots_of_a_rank || own.spots.contains(*spot)))
            own.spots[*spot] += sample.script ? one * script_stride_ : one;
    }
}

balance::Balance RankSampler::counts(balance::Span span, bool ranks_live) {
    if (span == balance::Span::none || all_.rounds == 0) return {};
    if (ranks_live && needs_details()) {
        const auto plan = std::pair(stock_pause_, next_stock_);
        take_stock();
        std::tie(stock_pause_, next_stock_) = plan;
    }
    Tally& tally = span == balance::Span::window ? window_ : all_;
    CoreTimes& cores = tally.cores;
    balance::Balance result;
    balance::Unit node{.foreign = thousandths(cores.busy - cores.own, cores.real)};
    Spots::Counts of_node;
    for (const auto& [rank, own] : tally.ranks) {
        balance::Unit unit{.counts = own.counts, .foreign = node.foreign};
        unit.who = Members::of_rank(rank, context_.setup.node);
        unit.who.eldest.reset();
        unit.work = spots_.sites_of(own.spots, false, most_sites_of_a_unit);
        unit.counts.ranks = 1;
        unit.counts.queued = thousandths(cores.ranks[rank].queued, cores.ranks[rank].real);
        unit.counts.stolen = thousandths(cores.stolen_of_each, cores.real);
        node.who.merge(unit.who);
        node.counts.add(unit.counts);
        for (const auto& [spot, count] : own.spots) of_node[spot] += count;
        result.ranks.add(std::move(unit));
    }
    result.ranks.keep(balance::Level::most_listed);
    node.counts.rounds = std::min(node.counts.samples, tally.rounds);
    node.work = spots_.sites_of(of_node, false, most_sites_of_a_unit);
    result.all = node.counts;
    result.nodes.add(std::move(node));
    result.work = spots_.sites_of(of_node, false, balance::Balance::most_sites);
    result.waits = spots_.sites_of(of_node, true, balance::Balance::most_sites);
    return result;
}

}  // namespace pmix_watch
