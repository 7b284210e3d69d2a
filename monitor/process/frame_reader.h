#pragma once

#include <map>
#include <memory>
#include <set>

#include "process/stack_reader.h"

namespace pmix_watch {

// Turns the addresses of a stack into functions and lines. Lines can take any amount of time and memory, so
// they have a worker of their own, and a file that is too much for it gets names alone.
class FrameReader {
public:
    FrameReader(StackReader& stacks, std::unique_ptr<Worker> worker)
        : stacks_(stacks), worker_(std::move(worker)) {}

    // Around the stacks of one view. `patience` is for one address, and all get a few times that.
    void begin(Millis patience);
    void end();
    // Starts at the user's own code, past whatever system headers were inlined or instantiated there.
    std::vector<Frame> describe(const Process& process, const std::vector<uint64_t>& trail);
    void forget() { known_.clear(); }

private:
    using Sources = worker::Describe::Reply;
    struct Known {
        Sources sources;
        bool has_had_lines = false;  // they were looked up, if there are any
    };

    const Sources& sources_at(const Process& process, const worker::Describe& where);
    std::optional<Sources> look_up_lines(const Process& process, const worker::Describe& where);

    StackReader& stacks_;
    std::unique_ptr<Worker> worker_;
    Millis patience_{};
    Instant deadline_;
    std::set<std::string> lent_files_;
    std::map<std::string, Millis> too_slow_for_;               // by file
    std::map<std::pair<std::string, uint64_t>, Known> known_;  // by file and offset
};

}  // namespace pmix_watch
