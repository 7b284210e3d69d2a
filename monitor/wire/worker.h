#pragma once

#include <functional>
#include <memory>

#include "wire/requests.h"

namespace pmix_watch {

// The root side of a worker. It starts with the first request and is stopped when it misses a deadline or
// sends nonsense; the next request starts another. Calls block, so never make one on the loop.
class Worker {
public:
    virtual ~Worker() = default;

    template <class Request>
    std::optional<typename Request::Reply> call(const Request& request, Millis patience, int fd = -1) {
        return exchange<typename Request::Reply>(request, patience, fd);
    }

    template <class Reply>
    std::optional<Reply> exchange(const worker::Request& request, Millis patience, int fd) {
        const auto bytes = round_trip(encode(request), fd, patience);
        auto reply = bytes ? decode<Reply>(*bytes) : std::nullopt;
        if (!reply) stop();
        return reply;
    }

    virtual bool is_running() const = 0;
    virtual void stop() = 0;
    // Changes whenever the worker, and so all that it was told, is lost.
    virtual unsigned generation() const = 0;

private:
    virtual std::optional<std::string> round_trip(const std::string& request, int fd, Millis patience) = 0;
};

using MakeWorker = std::function<std::unique_ptr<Worker>(worker::Job)>;

}  // namespace pmix_watch
