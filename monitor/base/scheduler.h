// Time and callbacks, as the monitor's loop provides them, or a simulation.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "base/duration.h"

namespace pmix_watch {

using Callback = std::function<void()>;

class Scheduler {
public:
    virtual ~Scheduler() = default;

    virtual Instant now() const = 0;
    virtual void after(Millis delay, Callback action) = 0;

    // Calls `done` once: with the result, or with `fallback` if the result takes longer than `patience`.
    template <class Result>
    std::function<void(Result)> with_deadline(Millis patience, std::function<Result()> fallback,
                                              std::function<void(Result)> done) {
        auto waiting = std::make_shared<std::function<void(Result)>>(std::move(done));
        after(patience, [waiting, fallback = std::move(fallback)] {
            if (const auto call = std::exchange(*waiting, nullptr)) call(fallback());
        });
        return [waiting](Result result) {
            if (const auto call = std::exchange(*waiting, nullptr)) call(std::move(result));
        };
    }
};

// A member that lets callbacks outlive their object: those that it guards do nothing once it is gone.
class Lifeline {
public:
    template <class Function>
    auto guard(Function callback) const {
        return [alive = std::weak_ptr(token_), callback = std::move(callback)](auto&&... arguments) {
            if (!alive.expired()) callback(std::forward<decltype(arguments)>(arguments)...);
        };
    }

private:
    std::shared_ptr<char> token_ = std::make_shared<char>();
};

class Timer {
public:
    Timer(Scheduler& scheduler, Callback action) : scheduler_(scheduler), action_(std::move(action)) {}

    void stop() { due_ = Instant::max(); }
    // Anew, if it runs. Putting it off schedules nothing, since the call that is under way passes it on.
    void start(Millis delay) {
        due_ = scheduler_.now() + delay;
        if (due_ >= next_call_) return;
        next_call_ = due_;
        scheduler_.after(delay, lifeline_.guard([this, call = due_] {
            if (call != next_call_) return;
            next_call_ = Instant::max();
            if (due_ == call) return action_();
            if (due_ != Instant::max()) start(elapsed(scheduler_.now(), due_) + Millis(1));
        }));
    }

private:
    Scheduler& scheduler_;
    Callback action_;
    Instant due_ = Instant::max();
    Instant next_call_ = Instant::max();
    Lifeline lifeline_;
};

}  // namespace pmix_watch
