// The monitor's one libuv loop, and owners for what waits on it.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "base/duration.h"

struct uv_timer_s;
struct uv_poll_s;

namespace pmix_watch {

using Callback = std::function<void()>;

// Runs until the process exits. `first` runs on it once it stands.
void run_loop(const Callback& first);

// The only call here that another thread may make.
void post(Callback action);

void run_after(Millis delay, Callback action);

class Timer {
public:
    explicit Timer(Callback action);
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer();

    void start(Millis delay);  // anew, if it runs
    void stop();

private:
    uv_timer_s* handle_;
};

// The descriptor must outlive the watch.
class ReadWatch {
public:
    ReadWatch(int fd, Callback on_readable);
    ReadWatch(const ReadWatch&) = delete;
    ReadWatch& operator=(const ReadWatch&) = delete;
    ~ReadWatch();

private:
    uv_poll_s* handle_;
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

// Calls `done` once: with the result, or with the fallback's if the result takes longer than `patience`.
template <class Result>
std::function<void(Result)> with_deadline(Millis patience, std::function<Result()> fallback,
                                          std::function<void(Result)> done) {
    auto waiting = std::make_shared<std::function<void(Result)>>(std::move(done));
    run_after(patience, [waiting, fallback = std::move(fallback)] {
        if (const auto call = std::exchange(*waiting, nullptr)) call(fallback());
    });
    return [waiting](Result result) {
        if (const auto call = std::exchange(*waiting, nullptr)) call(std::move(result));
    };
}

}  // namespace pmix_watch
