#include "exchange/closing.h"

#include <algorithm>

namespace pmix_watch {
namespace {

// In a short step, the parent's monitor may not have started yet.
constexpr Millis first_retry = 20ms;
constexpr Millis last_retry = 640ms;

constexpr Millis first_patrol = 1s;
constexpr Millis slowest_patrol = 3s;
constexpr Millis time_to_pong = 500ms;
// Others learn that the step is over at about the same time, and then send what they have.
constexpr Millis time_for_stragglers = 700ms;

}  // namespace

std::optional<Address> Closing::first_outstanding(const Address& member) const {
    if (member != tree_.self()) return last_views_.has(member) ? std::nullopt : std::optional(member);
    for (const Address& child : tree_.children(member))
        if (!last_views_.has(child)) return child;
    return std::nullopt;
}

void Closing::collect(const Address& member, View& view) const {
    if (last_views_.has(member)) return view.merge(last_views_.of(member, host_.now()));
    if (member == tree_.self())
        view.merge(last_views_.own(host_.now()));
    else
        view.missing.insert(tree_.daemon_steps().contains(member) ? tree_.nodes_from(member)
                                                                  : NodeSet(member.node));
    for (const Address& child : tree_.children(member)) collect(child, view);
}

View Closing::merged() const {
    View view;
    collect(scope(), view);
    return view;
}

// Last views that were left here because their senders reached nobody better.
Final Closing::strays() const {
    Final strays;
    for (const Address& top : last_views_.tops())
        if (!tree_.is_below_self(top)) strays.views[top] = last_views_.of(top, host_.now());
    return strays;
}

void Closing::advance() {
    if (!last_views_.has_own() || state_ == State::handing_over || state_ == State::over) return;
    if (!step_is_over_ && first_outstanding(scope())) {
        if (!std::exchange(patrolling_, true)) patrol(first_patrol);
    } else if (state_ == State::orphaned || tree_.superiors().empty()) {
        View whole = merged();
        state_ = State::over;
        host_.conclude(std::move(whole));
    } else {
        state_ = State::handing_over;
        hand_over(0, first_retry);
    }
}

void Closing::hand_over(size_t superior, Millis pause) {
    const std::vector<Address> superiors = tree_.superiors();
    if (superior == superiors.size()) {
        state_ = State::orphaned;
        return advance();
    }
    Final final = strays();
    final.views[tree_.self()] = merged();
    for (auto& [top, view] : final.views) view.cut_to(largest_view / final.views.size());
    host_.send(superiors[superior], final, [=, this](bool delivered) {
        if (delivered) {
            state_ = State::over;
            host_.leave();
        } else if (pause <= last_retry && !heard_last_call_) {
            host_.after(pause, [=, this] { hand_over(superior, 2 * pause); });
        } else {
            hand_over(superior + 1, pause);
        }
    });
}

void Closing::heard_from(const Address& member) {
    if (member == pinged_) pinged_.reset();
    if (!tree_.is_superior(member)) return;
    if (state_ == State::orphaned) {
        state_ = State::collecting;
        return advance();
    }
    Final final = member == tree_.top() && state_ == State::collecting ? strays() : Final();
    for (auto& [top, view] : final.views) view.cut_to(largest_view / final.views.size());
    if (final.views.empty()) return;
    host_.send(member, final, [this, final](bool delivered) {
        for (const auto& [top, view] : final.views)
            if (delivered) last_views_.forget(top);
    });
}

// A monitor that died sends no last view. As long as one that is awaited still answers, the step is not over.
void Closing::patrol(Millis interval) {
    host_.after(interval - time_to_pong, [=, this] {
        const auto awaited = state_ == State::over ? std::nullopt : first_outstanding(scope());
        patrolling_ = awaited.has_value();
        if (!awaited) return;
        pinged_ = awaited;
        host_.send(*awaited, Ping{}, [](bool) {});
        host_.after(time_to_pong, [=, this] { check_on(*awaited, std::min(2 * interval, slowest_patrol)); });
    });
}

void Closing::check_on(const Address& member, Millis interval) {
    if (!pinged_ || state_ == State::over) return patrol(interval);
    host_.check_step(member, [=, this](bool over) {
        if (!over) return patrol(interval);
        close_within(time_for_stragglers);
    });
}

void Closing::call_children_of(const Address& member, const LastCall& call) {
    for (const Address& child : tree_.children(member))
        if (child != tree_.self() && !last_views_.has(child))
            host_.send(child, call, [=, this](bool delivered) {
                if (!delivered) call_children_of(child, call);
            });
}

// A child may be waiting for a dead monitor too, and must give up first.
void Closing::close_within(Millis time) {
    heard_last_call_ = true;
    time = std::min(time, time_for_stragglers);
    call_children_of(scope(), LastCall{time * 2 / 3});
    host_.after(time, [this] {
        step_is_over_ = true;
        advance();
    });
}

}  // namespace pmix_watch
