// The monitor's one libuv loop, and owners for what waits on it.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "base/scheduler.h"

struct uv_poll_s;

namespace pmix_watch {

// Runs until the process exits. `first` runs on it once it stands.
void run_loop(const Callback& first);

// The only call here that another thread may make.
void post(Callback action);

Scheduler& loop();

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

}  // namespace pmix_watch
