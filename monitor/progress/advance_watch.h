// Tells whether a rank reads or writes new data, as for a checkpoint or a download.
//
// Every byte that it moves counts as new, unless it is seen to be the step's own output or to go to a place
// that the rank has been at before. Places show in the positions of open files, in mappings, and in the
// arguments of the system calls that samples catch.
#pragma once

#include <deque>

#include "model/facts.h"
#include "model/range_set.h"
#include "progress/thread_watch.h"

namespace pmix_watch {

// The ranks' output goes into pipes, so it shows only in what slurmstepd or their launcher reads.
class OwnOutput {
public:
    void look(const Look& look, const std::set<pid_t>& readers);
    // Takes it out of what a rank has written, and returns the rest.
    uint64_t deduct_from(uint64_t written);

private:
    Counter read_;
    double unclaimed_ = 0;
};

class AdvanceWatch {
public:
    // Which of a rank's bytes can be new data. Those of one that polls include MPI's own.
    enum class Counts : uint8_t { nothing, files, all };
    using Transfers = std::map<pid_t, std::vector<Transfer>>;  // by process

    // Returns the sum of its counters.
    proc::Io look(const Look& look, const ProcessTree& tree, const Transfers& sampled, uint64_t tcp_bytes,
                  OwnOutput& output, Counts counts);

    bool advanced() const { return advanced_; }  // at the last look
    std::optional<fact::Advances> advance() const;

private:
    struct Bytes {
        uint64_t in_files = 0;  // at places that are new
        uint64_t read = 0, written = 0, paged = 0;
        uint64_t most_in_a_file = 0;
    };
    struct Mover {
        Counter read, written, paged, faults, reaped_faults;
        uint64_t mapped = 0;                          // the most so far
        std::map<uint64_t, uint64_t> positions;       // by descriptor
        double at_old_places = 0, at_new_places = 0;  // fading counts of sightings
    };

    void follow(const Look& look, const Process& process, const proc::Io& io,
                const std::vector<Transfer>& sampled, Bytes& fresh, Bytes& repeated);
    void follow_files(const Look& look, const Process& process, const std::vector<Transfer>& sampled,
                      uint64_t moved, Bytes& fresh, Bytes& repeated);
    void follow_mappings(const Look& look, const Process& process, uint64_t faults, Bytes& fresh);
    uint64_t visit(uint64_t file, uint64_t from, uint64_t to);
    void credit(uint64_t bytes, std::string_view verb, const std::string& path, Bytes& fresh);

    std::map<pid_t, Mover> movers_;
    std::map<uint64_t, RangeSet> visited_;  // the blocks of each file
    std::array<std::string, 2> own_output_;
    uint64_t first_start_ = 0;    // of the program that it had when it stalled
    uint64_t to_start_with_ = 0;  // bytes that its children may yet read as they start
    Counter read_, written_, starting_faults_;
    std::deque<std::pair<Millis, uint64_t>> recent_;  // when, and how many new bytes
    std::string deed_;
    uint64_t bytes_per_second_ = 0;
    bool advanced_ = false;
};

}  // namespace pmix_watch
