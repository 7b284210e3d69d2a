// Where blocking work runs. A thread that is stuck for good costs nothing more, since the monitor never joins
// one.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "linux/loop.h"
#include "transport/worker_process.h"

namespace pmix_watch {

// Runs `work` on a new thread, and then `done` with its result on the loop.
void start_thread(Callback work);
template <class Work, class Done>
void in_background(Work work, Done done) {
    start_thread([work = std::move(work), done = std::move(done)] {
        post([result = work(), done] { done(result); });
    });
}

// Runs jobs one after another. It must live as long as the process.
class SerialThread {
public:
    void run(Callback job);
    template <class Work, class Done>
    void run(Work work, Done done) {
        run([work = std::move(work), done = std::move(done)] {
            post([result = work(), done] { done(result); });
        });
    }
    size_t backlog();

private:
    void serve();

    std::mutex mutex_;
    std::condition_variable work_waits_;
    std::deque<Callback> jobs_;
    bool started_ = false;
};

// Has a worker of its own do one thing. `done` gets the error, or an empty text.
using ErrandDone = std::function<void(const std::string& error)>;
void start_errand(std::function<std::string()> errand, ErrandDone done);
size_t errands_under_way();

template <class Request>
void run_errand(const worker::Become& role, Request request, Millis patience, ErrandDone done,
                UniqueFd fd = {}) {
    start_errand(
        [role, request = std::move(request), patience, rider = std::make_shared<UniqueFd>(std::move(fd))] {
            const auto outcome = WorkerProcess(role).call(request, patience, rider->get());
            rider->reset();
            return outcome ? outcome->error : "the worker did not finish";
        },
        std::move(done));
}

}  // namespace pmix_watch
