#pragma once

#include "process/local_rank.h"

namespace pmix_watch {

// Whether it has a device that is no network card.
bool drives_accelerator(const LocalRank& rank);
bool has_gpu_open(const LocalRank& rank);

// Tells whether a rank's data moves by RDMA, and where a device could be at work unseen.
class DeviceWatch {
public:
    explicit DeviceWatch(WatchContext& context) : context_(context) {}

    // Touches no device unless a rank could be using it.
    void look(const LocalRanks& ranks);
    // Whether the rank's own queue pairs were moving at the last look.
    bool moves_data(const LocalRank& rank) const;
    void add_evidence(const LocalRank& rank, View& view) const;

private:
    struct OwnTraffic {
        Gauge gauge{64};  // packets a second: above keep-alives, below any real transfer
        bool moves = false;
        bool is_counted = false;
    };

    void read_queue_pairs(const LocalRanks& ranks, Millis interval);
    void read_ports(bool with_verbs, Millis interval);
    bool is_counted(const LocalRank& rank, const std::string& device) const;

    WatchContext& context_;
    Instant last_look_;
    std::map<std::pair<uint32_t, uint32_t>, QueuePair> pairs_;  // the ranks' own
    std::map<pid_t, OwnTraffic> own_;
    std::optional<uint64_t> verbs_bytes_, slingshot_bytes_;
    Counter port_bytes_;
    Gauge port_gauge_{1 << 20};
    std::optional<Instant> ports_moved_at_;
};

}  // namespace pmix_watch
