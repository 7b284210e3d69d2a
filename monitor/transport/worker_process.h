#pragma once

#include "base/unique_fd.h"
#include "linux/threads.h"
#include "wire/worker.h"

namespace pmix_watch {

class WorkerProcess final : public Worker {
public:
    // A patient caller does not count the time that the worker waits for a processor.
    enum class Waiting : uint8_t { strict, patient };

    explicit WorkerProcess(worker::Become role, Waiting waiting = Waiting::strict)
        : role_(std::move(role)), waiting_(waiting) {}
    ~WorkerProcess() override { stop(); }

    bool is_running() const override { return pid_ != 0; }
    void stop() override;
    unsigned generation() const override { return generation_; }

private:
    bool start(Instant deadline);
    void await_reply(Instant deadline) const;
    std::optional<std::string> round_trip(const std::string& request, int fd, Millis patience) override;

    worker::Become role_;
    Waiting waiting_;
    UniqueFd socket_;
    pid_t pid_ = 0;
    unsigned generation_ = 0;
};

// Opens the worker's program at the first call, and returns its descriptor. Every worker is started from
// that, so an upgrade can replace or remove the file under a running step.
int hold_worker_program();

// From the loop: has a worker of its own serve one request whose reply is an Outcome.
void ask_new_worker(const worker::Become& role, worker::Request request, Millis patience,
                    std::function<void(const worker::Outcome&)> done, UniqueFd fd = {});
size_t new_workers_at_work();

// The same for any request. `done` gets an optional reply.
template <class Request, class Done>
void call_new_worker(const worker::Become& role, Request request, Millis patience, Done done) {
    in_background(
        [role, request = std::move(request), patience] {
            return WorkerProcess(role, WorkerProcess::Waiting::patient).call(request, patience);
        },
        std::move(done));
}

}  // namespace pmix_watch
