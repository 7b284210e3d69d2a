#include "linux/threads.h"

#include <thread>

#include "base/log.h"

namespace pmix_watch {

void start_thread(Callback work) {
    std::thread([work = std::move(work)] {
        try {
            work();
        } catch (const std::exception& error) {
            die(error.what());
        }
    }).detach();
}

void SerialThread::run(Callback job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    if (!std::exchange(started_, true)) start_thread([this] { serve(); });
    work_waits_.notify_one();
}

size_t SerialThread::backlog() {
    const std::lock_guard lock(mutex_);
    return jobs_.size();
}

void SerialThread::serve() {
    for (;;) {
        std::unique_lock lock(mutex_);
        work_waits_.wait(lock, [this] { return !jobs_.empty(); });
        const Callback job = std::move(jobs_.front());
        jobs_.pop_front();
        lock.unlock();
        job();
    }
}

}  // namespace pmix_watch
