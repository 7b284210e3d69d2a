#pragma once

#include <set>

#include "exchange/host.h"
#include "exchange/last_views.h"

namespace pmix_watch {

// Passes an Ask or a Command down the tree and merges the replies. A member that failed to reply is bypassed
// from then on, until it replies again: its children are turned to directly, so that only its own node is
// missing.
template <class Request>
class Relay {
public:
    using Result = typename Request::Result;

    Relay(Host& host, const Tree& tree, const LastViews& last_views, std::set<Address>& silent)
        : host_(host), tree_(tree), last_views_(last_views), silent_(silent) {}

    // The result of `top` and, unless the request is for it alone, of all below it.
    void gather(const Address& top, Request request, std::function<void(Result)> done);
    void reply_to(const Address& sender, const Request& request);
    void take(const Address& from, uint64_t id, Result result);
    void note_final();

private:
    struct Branch {
        bool bypassed = false;
        bool failed = false;
        std::optional<Result> result;
    };
    struct Round {
        Address top;
        Request request;
        Instant deadline;
        std::map<Address, Branch> branches;
        std::function<void(Result)> done;
    };

    void serve_here(const Request& request, std::function<void(Result)> done);
    void ask_branch(Round& round, const Address& member);
    void ask_children(Round& round, const Address& member);
    void give_up_on(uint64_t id, const Address& member);
    void end_if_complete(uint64_t id);
    void end(uint64_t id);
    void collect(const Round& round, const Address& member, Result& result);

    Host& host_;
    const Tree& tree_;
    const LastViews& last_views_;
    std::set<Address>& silent_;
    uint64_t last_id_ = 0;
    std::map<uint64_t, Round> rounds_;
    std::map<Address, uint64_t> last_serials_;
};

}  // namespace pmix_watch
