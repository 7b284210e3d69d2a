// Where blocking work runs. A thread that is stuck for good costs nothing more, since the monitor never joins
// one.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "linux/loop.h"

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

}  // namespace pmix_watch
