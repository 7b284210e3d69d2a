// Where samples have found the ranks: waiting for each other, or at work. It is bounded at any scale.
#pragma once

#include <map>

#include "model/members.h"

namespace pmix_watch::balance {

inline constexpr Millis longest_window = std::chrono::minutes(10);
inline constexpr uint64_t fewest_samples = 20;  // of a unit that is compared with others

// Which samples a view is to have.
enum class Span : uint8_t { none, all, window };

struct Site {
    std::string call;  // empty at work
    Frame frame;
    auto operator<=>(const Site&) const = default;
    PW_FIELDS(call, frame)
};
// Samples by call and function. Each key has that function's most frequent line.
using Sites = std::map<Site, uint64_t>;
void add_sites(Sites& sites, const Sites& more, size_t most);

struct Counts {
    uint64_t ranks = 0;
    uint64_t samples = 0;
    uint64_t rounds = 0;  // moments; samples of one moment are not independent
    uint64_t waiting = 0, in_collectives = 0, on_gpu = 0;
    uint64_t asleep = 0;  // and not waiting
    // In thousandths of a core, summed over the ranks.
    uint64_t queued = 0;
    uint64_t stolen = 0;  // by a hypervisor

    void add(const Counts& other);
    Counts without(const Counts& part) const;
    double waiting_share() const { return share_of(waiting); }
    double share_of(uint64_t some) const {
        return samples == 0 ? 0 : static_cast<double>(some) / static_cast<double>(samples);
    }
    uint8_t waiting_percent() const;

    bool operator==(const Counts&) const = default;
    PW_FIELDS(ranks, samples, rounds, waiting, in_collectives, on_gpu, asleep, queued, stolen)
};

// A rank, or a node.
struct Unit {
    Members who;
    Counts counts;
    uint64_t foreign = 0;  // thousandths of a core that other programs take on its node's cores
    Sites work;            // only of those that wait least
    bool operator==(const Unit&) const = default;
    PW_FIELDS(who, counts, foreign, work)
};

struct Level {
    static constexpr size_t most_listed = 256;

    std::vector<Unit> least;                 // those that surely wait least come first
    std::map<uint8_t, uint64_t> by_percent;  // how many of all wait that much

    void add(Unit unit);
    void merge(const Level& other);
    void keep(size_t count);
    uint64_t count() const;

    bool operator==(const Level&) const = default;
    PW_FIELDS(least, by_percent)
};

struct Balance {
    static constexpr size_t most_sites = 24;

    Counts all;
    Level ranks, nodes;
    Sites work, waits;

    void merge(const Balance& other);
    void cut_to(size_t bytes);

    bool operator==(const Balance&) const = default;
    PW_FIELDS(all, ranks, nodes, work, waits)
};

}  // namespace pmix_watch::balance
