// What the kernel counts of a node's RDMA traffic.
#pragma once

#include <optional>
#include <vector>

#include "linux/proc.h"

namespace pmix_watch {

struct QueuePair {
    std::pair<uint32_t, uint32_t> id;  // its device, and its number there
    pid_t thread = 0;                  // that made it; 0 if that has ended or is out of sight
    std::optional<uint32_t> domain;    // all in one protection domain of a device are one process's
    bool connected = false;            // only then do its sequence numbers count both directions
    uint32_t sent = 0;                 // packet sequence numbers, of 24 bits
    uint32_t received = 0;
};

// Not all are listed: UCX makes its own on Mellanox cards through DEVX.
std::vector<QueuePair> queue_pairs();

// Bytes through all of the node's ports, whoever sent them. Nothing where no counter shows.
std::optional<uint64_t> verbs_bytes_in_sysfs(const proc::Reader& node);
std::optional<uint64_t> verbs_bytes_by_netlink();  // sysfs hides hw_counters from other network namespaces
std::optional<uint64_t> slingshot_bytes(const proc::Reader& node);

}  // namespace pmix_watch
