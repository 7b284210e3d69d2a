#include "judge/slowness.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

namespace pmix_watch {
namespace {

using balance::Counts, balance::Level, balance::Unit;

constexpr double tolerated = 1.05;                      // a unit that takes this much longer is not slow
constexpr double false_alarms = 0.001 / 10;             // for each job, which may be asked about ten times
constexpr double is_enough = 0.8, is_negligible = 0.2;  // of the extra time
constexpr double overloaded = 0.1;                      // of the time, queued for a core
constexpr double worth_telling = 0.1;                   // of the step's time
constexpr uint64_t enough_rounds = 100;                 // of each unit, to say that none is slow
constexpr uint8_t masters_percent = 90;

double real(uint64_t count) {
    return static_cast<double>(count);
}

// The units that are suspected, and all the others.
struct Split {
    std::span<const Unit> slow;
    Counts of_slow, of_peers;
    double median = 0;  // the peers' lower one, since a few may wait for reasons of their own

    double peers_waiting() const {
        constexpr double by_chance = 0.04;
        return std::abs(of_peers.waiting_share() - median) < by_chance ? of_peers.waiting_share() : median;
    }
};

Split split_off(const Level& level, size_t count, const Counts& all) {
    Split split{std::span(level.least).first(count)};
    auto by_percent = level.by_percent;
    for (const Unit& unit : split.slow) {
        split.of_slow.add(unit.counts);
        uint64_t& alike = by_percent[unit.counts.waiting_percent()];
        alike -= std::min<uint64_t>(alike, 1);
    }
    split.of_peers = all.without(split.of_slow);
    split.of_peers.rounds = std::min(split.of_peers.samples, all.rounds);
    uint64_t below = 0;
    for (const auto& [percent, alike] : by_percent) {
        split.median = percent / 100.0;
        if (2 * (below += alike) >= level.count() - count && below > 0) break;
    }
    return split;
}

// A one-sided test of two shares, against "it takes no more than what is tolerated".
bool is_slow(const Counts& unit, const Split& split, uint64_t units) {
    constexpr double median_variance = std::numbers::pi / 2, least_variance = 0.01;
    const double peers = 1 - std::min(split.median, split.of_peers.waiting_share()),
                 limit = tolerated * peers;
    const auto variance = [&](double share) { return std::max(share * (1 - share), least_variance); };
    // A share near 0 spreads further upwards than its own variance says.
    const double own = std::max(variance(limit), variance((limit + 1 - unit.waiting_share()) / 2));
    const double spread =
        std::sqrt(own / real(unit.rounds) + median_variance * variance(peers) / real(split.of_peers.rounds));
    const double deviations = (1 - unit.waiting_share() - limit) / spread;
    return std::erfc(deviations / std::numbers::sqrt2) / 2 < false_alarms / real(units);
}

// The most units, up to half of all, of which every one is slow beside the rest.
std::optional<Split> slow_among(const Level& level, const Counts& all) {
    for (size_t count = std::min<uint64_t>(level.least.size(), level.count() / 2); count > 0; --count) {
        const Split split = split_off(level, count, all);
        if (std::ranges::all_of(split.slow,
                                [&](const Unit& unit) { return is_slow(unit.counts, split, level.count()); }))
            return split;
    }
    return std::nullopt;
}

// One minus the mean over the most, where the most is lowered by what chance adds to it.
double lost_in(const Level& level, const Counts& all) {
    const double mean = 1 - all.waiting_share(),
                 reach = std::sqrt(2 * std::log(real(std::max<uint64_t>(level.count(), 1))));
    double most = mean;
    for (const Unit& unit : level.least)
        most = std::max(most, 1 - unit.counts.waiting_share() -
                                  reach * std::sqrt(mean * (1 - mean) / real(unit.counts.rounds)));
    return most > 0 ? 1 - mean / most : 0;
}

std::optional<Frame> place_of_extra_time(const Split& split, const balance::Sites& of_all, double extra) {
    balance::Sites of_slow;
    Counts listed;
    for (const Unit& unit : split.slow) {
        balance::add_sites(of_slow, unit.work, balance::Balance::most_sites);
        if (!unit.work.empty()) listed.add(unit.counts);
    }
    std::optional<Frame> place;
    double best = 0;
    for (const auto& [site, count] : of_slow) {
        const double own = listed.share_of(count);
        double of_peers = 0;
        for (const auto& [other, all] : of_all)
            if (other.frame.function == site.frame.function && other.frame.module == site.frame.module)
                of_peers = std::max(real(all) - own * real(split.of_slow.samples), 0.0) /
                           real(split.of_peers.samples);
        // Of the functions that hold most of it, the one that the others have least of.
        if (const double apart = (own - of_peers) * (own - of_peers) / own;
            own - of_peers > extra / 2 && apart > best)
            std::tie(best, place) = std::pair(apart, site.frame);
    }
    return place;
}

// Only a thread that is ready to run is queued, and only outside communication does that make it slow.
double queued_share(const Counts& counts) {
    return std::min(real(counts.queued) / 1000 / real(counts.ranks),
                    1 - counts.share_of(counts.waiting + counts.asleep));
}

double stolen_share(const Counts& counts) {
    return real(counts.stolen) / 1000 / real(counts.ranks);
}

Slowness::Cause cause_in(const Split& split, double extra) {
    const Counts &slow = split.of_slow, &peers = split.of_peers;
    if (queued_share(slow) - queued_share(peers) >= is_enough * extra) {
        std::map<std::string, double> unexplained;  // by node
        for (const Unit& unit : split.slow)
            unexplained.try_emplace(unit.who.nodes.text(), -real(unit.foreign)).first->second +=
                real(unit.counts.queued) / 2;
        return std::ranges::all_of(unexplained, [](const auto& node) { return node.second <= 0; })
                   ? Slowness::Cause::competitor
                   : Slowness::Cause::own_ranks;
    }
    const double stolen = stolen_share(slow) - stolen_share(peers);
    if (stolen >= is_enough * extra) return Slowness::Cause::steal;
    if (queued_share(slow) + std::max(stolen, 0.0) > is_negligible * extra) return Slowness::Cause::unknown;
    return slow.share_of(slow.asleep) - peers.share_of(peers.asleep) > extra / 2 ? Slowness::Cause::sleep
                                                                                 : Slowness::Cause::more_work;
}

Slowness slowness_of(const Split& split, const balance::Sites& work) {
    Slowness slow{.waiting = split.of_slow.waiting_share(),
                  .others_waiting = split.peers_waiting(),
                  .queued = queued_share(split.of_slow),
                  .stolen = stolen_share(split.of_slow)};
    for (const Unit& unit : split.slow) slow.who.merge(unit.who);
    const double extra = slow.others_waiting - slow.waiting;
    slow.longer = extra / std::max(1 - slow.others_waiting, 0.01);
    slow.place = place_of_extra_time(split, work, extra);
    slow.cause = cause_in(split, extra);
    return slow;
}

bool has_master(const Level& ranks) {
    uint64_t masters = 0;
    for (auto alike = ranks.by_percent.lower_bound(masters_percent); alike != ranks.by_percent.end(); ++alike)
        masters += alike->second;
    return masters > 0 && 2 * masters <= ranks.count();
}

// A node stands for its ranks, unless a few of them explain it.
std::optional<Split> slowest_of(const balance::Balance& samples) {
    const auto ranks = slow_among(samples.ranks, samples.all), nodes = slow_among(samples.nodes, samples.all);
    if (!ranks || !nodes) return ranks ? ranks : nodes;
    const bool is_cut = ranks->slow.size() == samples.ranks.least.size();
    return is_cut || (ranks->of_slow.ranks <= nodes->of_slow.ranks &&
                      2 * ranks->of_slow.ranks > nodes->of_slow.ranks)
               ? nodes
               : ranks;
}

}  // namespace

Assessment assess(const balance::Balance& samples) {
    const Counts& all = samples.all;
    Assessment result{std::max(lost_in(samples.ranks, all), lost_in(samples.nodes, all))};
    const auto cannot_tell = [&](const char* why) { return Assessment{result.lost, std::nullopt, why}; };
    // In a collective, all wait for the last. Messages can leave a rank without waits for other reasons.
    const bool is_synchronous = 2 * all.in_collectives >= all.waiting;
    if (all.ranks < 2) return cannot_tell("there are no two ranks to compare");
    if (!is_synchronous && has_master(samples.ranks))
        return cannot_tell(
            "a few ranks do nothing but wait, as a task farm's master does, and a slow worker just takes "
            "fewer tasks");

    if (const auto split = slowest_of(samples)) {
        const Slowness slow = slowness_of(*split, samples.work);
        if (slow.cause == Slowness::Cause::unknown && queued_share(split->of_peers) > overloaded)
            return cannot_tell(
                "the ranks have too few cores, so one that waits least may only have been queued longest");
        if (!is_synchronous && slow.who.count > 1 && !slow.is_the_nodes())
            return cannot_tell(
                "several ranks wait little, as all stages of a pipeline do up to the slow one");
        const double most = 1 - slow.waiting;
        return {std::max(1 - (1 - all.waiting_share()) / most, 0.0), slow};
    }
    const uint64_t rounds =
        samples.nodes.count() > 1 ? all.rounds / samples.nodes.count() : all.samples / all.ranks;
    if (rounds < enough_rounds) return cannot_tell("there are too few samples");
    if (all.share_of(all.on_gpu) > worth_telling)
        return cannot_tell("the ranks wait for their GPUs, and only delays on the host show");
    if (all.waiting_percent() == 0) return cannot_tell("no rank's main thread was seen to wait for another");
    if (result.lost > worth_telling)
        return cannot_tell("the ranks differ, but no few of them stand out from the rest");
    return result;
}

}  // namespace pmix_watch
