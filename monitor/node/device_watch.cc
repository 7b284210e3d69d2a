#include "node/device_watch.h"

#include "base/text.h"

namespace pmix_watch {
namespace {

// Sequence numbers wrap, and a retry sets them back.
uint32_t packets_between(uint32_t before, uint32_t now) {
    constexpr uint32_t mask = 0xffffff;
    return std::min((now - before) & mask, (before - now) & mask);
}

bool is_verbs(std::string_view device) {
    return has_word("/dev/infiniband/uverbs* /dev/hfi1*", device);
}
bool is_slingshot(std::string_view device) {
    return device.starts_with("/dev/cxi");
}
bool is_rdma(std::string_view device) {
    return is_verbs(device) || is_slingshot(device);
}

bool is_gpu(std::string_view device) {
    return has_word("/dev/nvidia* /dev/kfd /dev/dri/* /dev/accel/*", device);
}

// Hardware that a process drives is mapped into it, whatever its name.
std::set<std::string> devices_of(const LocalRank& rank) {
    constexpr std::string_view mere_memory = "/dev/hugepages* /dev/xpmem /dev/knem /dev/dax* /dev/mqueue/*";
    std::set<std::string> devices;
    for (const Process& process : rank.tree.processes())
        for (const Mapping& mapping : process.maps.devices)
            if (mapping.path.starts_with("/dev/") && !has_word(mere_memory, mapping.path))
                devices.insert(mapping.path);
    for (const std::string& path : rank.open_devices)
        if (is_rdma(path) || is_gpu(path)) devices.insert(path);
    return devices;
}

bool uses(const LocalRank& rank, bool (*kind)(std::string_view)) {
    const auto devices = devices_of(rank);
    return rank.is_live() && std::ranges::any_of(devices, kind);
}

// A parallel file system moves its data through the kernel's own queue pairs.
bool may_use_ports(const LocalRank& rank) {
    return uses(rank, is_rdma) || (rank.seen && rank.seen->condition.call.is_on_file());
}

}  // namespace

bool drives_accelerator(const LocalRank& rank) {
    return uses(rank, [](std::string_view device) { return !is_rdma(device); });
}

bool has_gpu_open(const LocalRank& rank) {
    return uses(rank, is_gpu);
}

void DeviceWatch::look(const LocalRanks& ranks) {
    // Listing a queue pair takes a command to the card, so the quick looks go without.
    const Millis interval = elapsed(last_look_, context_.kernel.now());
    const auto any = [&](auto test) {
        return std::ranges::any_of(ranks, [&](const auto& rank) { return test(rank.second); });
    };
    if (interval < context_.pace.tick / 2 || !any(may_use_ports)) return;
    last_look_ = context_.kernel.now();
    const bool with_verbs = any([](const LocalRank& rank) { return uses(rank, is_verbs); });
    if (with_verbs) read_queue_pairs(ranks, interval);
    read_ports(with_verbs, interval);
}

void DeviceWatch::read_queue_pairs(const LocalRanks& ranks, Millis interval) {
    std::map<pid_t, pid_t> rank_of_thread;
    for (const auto& [pid, rank] : ranks)
        if (uses(rank, is_verbs))
            for (const Process& process : rank.tree.processes())
                for (const pid_t tid : context_.kernel.threads(process.pid)) rank_of_thread[tid] = pid;

    // The thread that made a pair may have ended. Then another pair of its domain tells whose it is.
    const std::vector<QueuePair> all = context_.kernel.queue_pairs();
    std::map<std::pair<uint32_t, uint32_t>, pid_t> rank_of_domain;
    for (const QueuePair& pair : all)
        if (pair.domain && rank_of_thread.contains(pair.thread))
            rank_of_domain[{pair.id.first, *pair.domain}] = rank_of_thread[pair.thread];

    std::map<pid_t, uint64_t> packets;
    const auto before = std::exchange(pairs_, {});
    for (auto& [pid, own] : own_) own.is_counted = false;
    for (const QueuePair& pair : all) {
        const pid_t owner =
            pair.domain ? rank_of_domain[{pair.id.first, *pair.domain}] : rank_of_thread[pair.thread];
        if (owner == 0) continue;
        pairs_[pair.id] = pair;
        own_[owner].is_counted |= pair.connected;
        if (const auto old = before.find(pair.id); old != before.end())
            packets[owner] += packets_between(old->second.sent, pair.sent) +
                              packets_between(old->second.received, pair.received);
    }
    for (auto& [pid, own] : own_)
        own.moves = own.gauge.exceeded(static_cast<double>(packets[pid]), interval, context_.pace.window);
}

void DeviceWatch::read_ports(bool with_verbs, Millis interval) {
    verbs_bytes_ = verbs_bytes_in_sysfs(context_.kernel);
    // Netlink would load the kernel's RDMA module where none is in use.
    if (!verbs_bytes_ && with_verbs) verbs_bytes_ = context_.kernel.verbs_bytes_by_netlink();
    slingshot_bytes_ = slingshot_bytes(context_.kernel);
    const uint64_t moved = port_bytes_.growth(verbs_bytes_.value_or(0) + slingshot_bytes_.value_or(0));
    // What moved while nobody looked may be from before the stall.
    if (interval <= context_.pace.window &&
        port_gauge_.exceeded(static_cast<double>(moved), interval, context_.pace.window))
        ports_moved_at_ = last_look_;
}

bool DeviceWatch::moves_data(const LocalRank& rank) const {
    const auto own = own_.find(rank.entry.pid);
    return own != own_.end() && own->second.moves && uses(rank, is_verbs);
}

bool DeviceWatch::is_counted(const LocalRank& rank, const std::string& device) const {
    if (is_slingshot(device)) return slingshot_bytes_.has_value();
    const auto own = own_.find(rank.entry.pid);
    return is_verbs(device) && (verbs_bytes_ || (own != own_.end() && own->second.is_counted));
}

void DeviceWatch::add_evidence(const LocalRank& rank, View& view) const {
    using enum fact::Restraint::Effect;
    const Members who = Members::of_rank(rank.entry.rank, context_.setup.node);
    if (ports_moved_at_ && context_.kernel.now() - *ports_moved_at_ < context_.pace.window &&
        may_use_ports(rank))
        view.add(
            fact::Restraint{six_timeouts, "the RDMA ports of {nodes} carry traffic, which may be the step's",
                            StallKind::idle},
            who);
    for (const std::string& device : devices_of(rank))
        if (!is_counted(rank, device))
            return view.add(
                fact::Restraint{six_timeouts,
                                printable(device, 64) + " is open on {nodes}, and its work cannot be seen"},
                who);
}

}  // namespace pmix_watch
