#pragma once

#include "base/duration.h"
#include "linux/perf.h"
#include "linux/proc.h"
#include "linux/rdma.h"
#include "linux/sockets.h"
#include "model/facts.h"

namespace pmix_watch {

// All that the observer asks of the node. A test overrides what is not a file.
class Kernel : public proc::Reader {
public:
    using Reader::Reader;
    virtual ~Kernel() = default;

    virtual Instant now() const { return Clock::now(); }
    virtual void sleep(Millis time);
    virtual proc::Nanos process_cpu(pid_t pid) const;

    virtual std::unique_ptr<Tripwire> arm_tripwire(pid_t tid, uint64_t address) {
        return Tripwire::arm(tid, address);
    }
    virtual std::unique_ptr<Sampler> start_sampler(pid_t tid, proc::Nanos period, int samples) {
        return Sampler::start(tid, period, samples);
    }

    virtual std::unique_ptr<Sampler> start_sampler_at(pid_t tid, uint64_t address) {
        return Sampler::start_at(tid, address, Sampler::most_samples);
    }
    virtual std::unique_ptr<Trap> set_trap(pid_t tid, uint64_t address) { return Trap::set(tid, address); }
    virtual std::optional<std::vector<TcpSocket>> tcp_sockets(const SocketChoice& choice) const {
        return pmix_watch::tcp_sockets(choice);
    }
    virtual bool read_again(const std::vector<TcpSocket*>& sockets) const {
        return pmix_watch::read_again(sockets);
    }
    virtual ClosedSockets closed_sockets() const { return ClosedSockets::subscribe(); }
    virtual uint64_t unreachable_notices() const { return pmix_watch::unreachable_notices(); }

    virtual std::vector<QueuePair> queue_pairs() const { return pmix_watch::queue_pairs(); }
    virtual std::optional<uint64_t> verbs_bytes_by_netlink() const {
        return pmix_watch::verbs_bytes_by_netlink();
    }

    // Tries each facility that the monitor uses, on itself or on that other process. Returns those that fail.
    virtual std::vector<fact::Blind> missing_facilities(pid_t other);
};

}  // namespace pmix_watch
