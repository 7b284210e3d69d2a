#pragma once

#include <set>

#include "exchange/host.h"
#include "exchange/last_views.h"

namespace pmix_watch {

// Passes a question down the tree and merges the answers. A member that failed to answer is bypassed from
// then on, until it answers again: its children are asked directly, so that it costs the view only its own
// node.
class Surveyor {
public:
    Surveyor(Host& host, const Tree& tree, const LastViews& last_views)
        : host_(host), tree_(tree), last_views_(last_views) {}

    // The view of `top` and, unless the question is for it alone, of all below it.
    void gather(const Address& top, Ask ask, std::function<void(View)> done);

    void answer(const Address& asker, const Ask& ask);
    void take(const Address& from, Answer answer);
    void note_final();
    void bypass(const Address& member) { silent_.insert(member); }

private:
    struct Branch {
        bool bypassed = false;
        bool failed = false;
        std::optional<View> view;
    };
    struct Survey {
        Address top;
        Ask ask;
        Instant deadline;
        std::map<Address, Branch> branches;
        std::function<void(View)> done;
    };

    void ask_branch(Survey& survey, const Address& member);
    void ask_children(Survey& survey, const Address& member);
    void give_up_on(uint64_t id, const Address& member);
    void end_if_complete(uint64_t id);
    void end(uint64_t id);
    void collect(const Survey& survey, const Address& member, View& view);

    Host& host_;
    const Tree& tree_;
    const LastViews& last_views_;
    uint64_t last_id_ = 0;
    std::map<uint64_t, Survey> surveys_;
    std::map<Address, uint64_t> last_asked_;
    std::set<Address> silent_;
};

}  // namespace pmix_watch
