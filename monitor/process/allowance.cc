#include "process/allowance.h"

#include <algorithm>
#include <utility>

namespace pmix_watch {

size_t Lease::most() const {
    return std::max(brought_, limit_ - std::min(limit_, total_ - held_));
}

void Lease::hold(size_t bytes) {
    total_ = total_ - std::exchange(held_, bytes) + bytes;
}

void Turns::serve() {
    for (; taken_ < capacity_ && !queue_.empty(); ++taken_) {
        queue_.front()->place_.reset();
        queue_.front()->has_turn_ = true;
        queue_.pop_front();
    }
}

void Turns::Ticket::keep(bool keeps) {
    turns_.kept_ = turns_.kept_ - (std::exchange(keeps_, keeps) ? 1 : 0) + (keeps ? 1 : 0);
}

bool Turns::Ticket::ask(bool to_keep) {
    std::list<Ticket*>& queue = turns_.queue_;
    if (!has_turn_ && !place_) place_ = queue.insert(queue.end(), this);
    if (place_ && to_keep) queue.splice(queue.begin(), queue, *place_);
    turns_.serve();
    keep(has_turn_ && to_keep);
    return has_turn_;
}

void Turns::Ticket::give_up() {
    keep(false);
    if (place_) turns_.queue_.erase(*place_);
    place_.reset();
    if (std::exchange(has_turn_, false)) --turns_.taken_;
    turns_.serve();
}

bool Turns::Ticket::is_due_back() const {
    return has_turn_ && !keeps_ && (!turns_.queue_.empty() || turns_.taken_ > turns_.capacity_);
}

}  // namespace pmix_watch
