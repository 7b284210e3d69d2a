#include "linux/loop.h"

#include <uv.h>

#include <mutex>
#include <vector>

#include "base/log.h"

namespace pmix_watch {
namespace {

uv_async_t doorbell;
std::mutex posted_mutex;
std::vector<Callback> posted;

// No exception may cross libuv. The job goes on unwatched.
void run_or_die(const Callback& action) noexcept {
    try {
        action();
    } catch (const std::exception& error) {
        die(error.what());
    }
}

template <class Handle>
Handle* new_handle(Callback action) {
    auto* handle = new Handle{};
    handle->data = new Callback(std::move(action));
    return handle;
}

template <class Handle>
void run_action_of(Handle* handle) {
    run_or_die(*static_cast<Callback*>(handle->data));
}

// libuv finishes with a handle later, so its action may be the one that closes it.
template <class Handle>
void close_handle(Handle* handle) {
    uv_close(reinterpret_cast<uv_handle_t*>(handle), [](uv_handle_t* closed) {
        delete static_cast<Callback*>(closed->data);
        delete reinterpret_cast<Handle*>(closed);
    });
}

void run_posted(uv_async_t* /*doorbell*/) {
    std::unique_lock lock(posted_mutex);
    const std::vector<Callback> actions = std::exchange(posted, {});
    lock.unlock();
    for (const Callback& action : actions) run_or_die(action);
}

class Loop final : public Scheduler {
    Instant now() const override { return Clock::now(); }

    void after(Millis delay, Callback action) override {
        auto* timer = new_handle<uv_timer_t>(std::move(action));
        uv_timer_init(uv_default_loop(), timer);
        uv_update_time(uv_default_loop());
        const auto expire = [](uv_timer_t* expired) {
            run_action_of(expired);
            close_handle(expired);
        };
        uv_timer_start(timer, expire, static_cast<uint64_t>(std::max(delay, Millis(0)).count()), 0);
    }
};

}  // namespace

Scheduler& loop() {
    static Loop only;
    return only;
}

void run_loop(const Callback& first) {
    uv_async_init(uv_default_loop(), &doorbell, run_posted);
    run_or_die(first);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

void post(Callback action) {
    const std::lock_guard lock(posted_mutex);
    posted.push_back(std::move(action));
    uv_async_send(&doorbell);
}

ReadWatch::ReadWatch(int fd, Callback on_readable) : handle_(new_handle<uv_poll_t>(std::move(on_readable))) {
    if (uv_poll_init(uv_default_loop(), handle_, fd) != 0) die("a descriptor cannot be watched");
    uv_poll_start(handle_, UV_READABLE, [](uv_poll_t* ready, int, int) { run_action_of(ready); });
}

ReadWatch::~ReadWatch() {
    close_handle(handle_);
}

}  // namespace pmix_watch
