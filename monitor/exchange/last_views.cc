#include "exchange/last_views.h"

namespace pmix_watch {

View LastViews::Kept::as_of(Instant now) const {
    View aged = view;
    aged.age_by(elapsed(at, now));
    return aged;
}

std::vector<Address> LastViews::tops() const {
    std::vector<Address> tops;
    tops.reserve(subtrees_.size());
    for (const auto& [top, kept] : subtrees_) tops.push_back(top);
    return tops;
}

View LastViews::own(Instant now) const {
    return own_ ? own_->as_of(now) : View();
}

View LastViews::of(const Address& top, Instant now) const {
    return subtrees_.at(top).as_of(now);
}

}  // namespace pmix_watch
