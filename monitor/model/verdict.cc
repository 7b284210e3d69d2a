#include "model/verdict.h"

namespace pmix_watch {

Who Who::of(Members members, size_t most_ranges) {
    members.keep_first_ranges(most_ranges);
    return {members.ranks.text(), members.count, members.nodes.text(), members.truncated};
}

}  // namespace pmix_watch
