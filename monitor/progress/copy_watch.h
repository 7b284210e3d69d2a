// Tells a call that packs or copies from one that spins: its registers keep pointing into new parts of large
// buffers, where those of a waiting call return to the same few objects.
#pragma once

#include <set>

#include "linux/proc.h"

namespace pmix_watch {

// Lives for one call.
class CopyWatch {
public:
    // Returns whether data has moved.
    bool note(const std::vector<Snapshot>& samples, const proc::Maps& maps);
    // The latest sample pointed somewhere new, so more of them are worth taking.
    bool may_move() const { return may_move_; }

private:
    std::set<uint64_t> parts_;
    size_t samples_ = 0;
    size_t new_parts_ = 0;
    bool may_move_ = false;
};

}  // namespace pmix_watch
