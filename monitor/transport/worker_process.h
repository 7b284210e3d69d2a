#pragma once

#include "base/unique_fd.h"
#include "wire/requests.h"

namespace pmix_watch {

// The root side of a worker. It starts with the first request and is killed when it misses a deadline or
// sends nonsense; the next request starts another. Calls block, so never make one on the loop.
class WorkerProcess {
public:
    explicit WorkerProcess(worker::Become role) : role_(std::move(role)) {}
    WorkerProcess(const WorkerProcess&) = delete;
    WorkerProcess& operator=(const WorkerProcess&) = delete;
    ~WorkerProcess() { stop(); }

    template <class Request>
    std::optional<typename Request::Reply> call(const Request& request, Millis patience, int fd = -1) {
        const auto bytes = round_trip(encode(worker::Request(request)), fd, Clock::now() + patience);
        auto reply = bytes ? decode<typename Request::Reply>(*bytes) : std::nullopt;
        if (!reply) stop();
        return reply;
    }

    bool is_running() const { return pid_ != 0; }
    void stop();

    // Changes whenever the worker, and so all that it was told, is lost.
    unsigned generation() const { return generation_; }

private:
    bool start(Instant deadline);
    std::optional<std::string> round_trip(const std::string& request, int fd, Instant deadline);

    worker::Become role_;
    UniqueFd socket_;
    pid_t pid_ = 0;
    unsigned generation_ = 0;
};

}  // namespace pmix_watch
