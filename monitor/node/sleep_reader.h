#pragma once

#include "node/network_watch.h"

namespace pmix_watch {

// Tells what a sleeping thread waits for, from its system call. That needs no symbols.
class SleepReader {
public:
    SleepReader(WatchContext& context, StackReader& reader, const NetworkWatch& network)
        : context_(context), reader_(reader), network_(network) {}

    // Such as "reading standard input". Empty if the thread runs or may not be read.
    std::pair<std::string, Obstacle> blocked_on(const Process& process, pid_t tid);
    Awaited awaited(const Process& process, const proc::SystemCall& call, const LocalRank* rank = nullptr);
    static bool has_one_object(const proc::SystemCall& call);
    // Whether a process of the rank cannot write, since nobody takes the step's output.
    bool output_is_blocked(const LocalRank& rank) const;

private:
    std::string object(const Process& process, uint64_t descriptor) const;
    std::string describe(const Process& process, const proc::SystemCall& call);
    std::vector<uint64_t> descriptors_of(const Process& process, const proc::SystemCall& call);
    std::optional<uint64_t> only_descriptor(const Process& process, const proc::SystemCall& call);
    std::string describe_poll(const Process& process, const proc::SystemCall& call);

    WatchContext& context_;
    StackReader& reader_;
    const NetworkWatch& network_;
};

}  // namespace pmix_watch
