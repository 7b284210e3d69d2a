#include "progress/copy_watch.h"

#include <algorithm>

namespace pmix_watch {
namespace {

constexpr uint64_t part_bytes = 256 << 10;
constexpr size_t samples_to_learn_from = 8;
constexpr size_t parts_of_a_move = 8;
constexpr size_t most_parts = 1024;
// A spinning loop's counter can pass for any lower address, but a copy moves two pointers at once.
constexpr uint64_t lowest_address = 1ULL << 32;

}  // namespace

bool CopyWatch::note(const std::vector<Snapshot>& samples, const proc::Maps& maps) {
    for (const Snapshot& sample : samples) {
        ++samples_;
        if (parts_.size() > most_parts) parts_.clear();
        size_t high = 0, low = 0;
        for (const auto& [number, value] : sample.registers) {
            const auto holds = [address = value](const Mapping& buffer) { return buffer.holds(address); };
            if (std::ranges::any_of(maps.buffers, holds) && parts_.insert(value / part_bytes).second)
                ++(value >= lowest_address ? high : low);
        }
        may_move_ = samples_ > 1 && high + low > 0;
        if (samples_ > samples_to_learn_from) new_parts_ += high + (high + low > 1 ? low : 0);
    }
    return new_parts_ >= parts_of_a_move && std::exchange(new_parts_, 0) > 0;
}

}  // namespace pmix_watch
