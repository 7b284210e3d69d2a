#pragma once

#include "exchange/tree.h"
#include "model/view.h"

namespace pmix_watch {

// The last views of the parts of a launch that have ended.
class LastViews {
public:
    void keep_own(View view, Instant now) { own_ = {std::move(view), now}; }
    void keep(const Address& top, View view, Instant now) {
        subtrees_.try_emplace(top, Kept{std::move(view), now});
    }
    void forget(const Address& top) { subtrees_.erase(top); }

    bool has_own() const { return own_.has_value(); }
    bool has(const Address& top) const { return subtrees_.contains(top); }
    std::vector<Address> tops() const;

    // As of now.
    View own(Instant now) const;
    View of(const Address& top, Instant now) const;

private:
    struct Kept {
        View view;
        Instant at;
        View as_of(Instant now) const;
    };

    std::optional<Kept> own_;
    std::map<Address, Kept> subtrees_;
};

}  // namespace pmix_watch
