#include "transport/worker_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "linux/proc.h"
#include "linux/threads.h"
#include "wire/framing.h"

namespace pmix_watch {
namespace {

constexpr Millis longest_starvation{10'000};
constexpr Millis patience_with_start{1000};
constexpr Millis time_for_a_turn{250};

size_t at_work = 0;

constexpr const char* worker_name = "pmix-watch-job-worker";

}  // namespace

int hold_worker_program() {
    static const int held = [] {
        const std::string monitor = proc::Reader().link(getpid(), "exe");
        const std::string path = monitor.substr(0, monitor.rfind('/') + 1) + worker_name;
        const UniqueFd program(open(path.c_str(), O_RDONLY | O_CLOEXEC));
        return fcntl(program.get(), F_DUPFD_CLOEXEC, worker::socket_fd + 1);
    }();
    return held;
}

bool WorkerProcess::start(Instant deadline) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return false;
    socket_ = UniqueFd(ends[0]);
    UniqueFd theirs(ends[1]);

    const std::string program = "/proc/self/fd/" + std::to_string(hold_worker_program());
    std::string name = worker_name;
    char* const argv[] = {name.data(), nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), worker::socket_fd);
    if (posix_spawn(&pid_, program.c_str(), &actions, nullptr, argv, environ) != 0) pid_ = 0;
    posix_spawn_file_actions_destroy(&actions);
    theirs.reset();
    if (pid_ == 0) return false;

    const auto reply = round_trip(encode(worker::Request(role_)), -1, elapsed(Clock::now(), deadline));
    const auto outcome = reply ? decode<worker::Outcome>(*reply) : std::nullopt;
    return outcome && outcome->error.empty();
}

std::optional<std::string> WorkerProcess::round_trip(const std::string& request, int fd, Millis patience) {
    if (pid_ == 0 && !start(Clock::now() + std::max(patience, patience_with_start))) return std::nullopt;
    const Instant deadline = Clock::now() + patience;
    if (!worker::send_message(socket_.get(), request, fd, deadline)) return std::nullopt;
    if (waiting_ == Waiting::patient) await_reply(deadline);
    return worker::receive_message(socket_.get(), nullptr, worker::largest_reply, deadline);
}

// The kernel adds a wait to its count only when that has ended, so a worker that is ready to run gets its
// turn.
void WorkerProcess::await_reply(Instant deadline) const {
    const proc::Reader proc;
    const proc::Nanos starved_before = proc.time_starved(pid_);
    const proc::Nanos most_cpu = proc.thread_cpu(pid_, pid_) + (deadline - Clock::now());
    for (Instant end = deadline; !worker::wait_until_ready(socket_.get(), POLLIN, end);) {
        end = deadline + std::chrono::ceil<Millis>(proc.time_starved(pid_) - starved_before);
        if (proc.stat(pid_).value_or(proc::Stat()).state == 'R' && proc.thread_cpu(pid_, pid_) < most_cpu)
            end = std::max(end, Clock::now() + time_for_a_turn);
        end = std::min(end, deadline + longest_starvation);
        if (elapsed(Clock::now(), end) <= Millis(0)) return;
    }
}

void WorkerProcess::stop() {
    socket_.reset();
    if (pid_ == 0) return;
    ++generation_;
    kill(pid_, SIGKILL);
    // One that is stuck in a dead file system dies only when that comes back.
    std::thread([pid = std::exchange(pid_, 0)] { waitpid(pid, nullptr, 0); }).detach();
}

void ask_new_worker(const worker::Become& role, worker::Request request, Millis patience,
                    std::function<void(const worker::Outcome&)> done, UniqueFd fd) {
    ++at_work;
    in_background(
        [role, request = std::move(request), patience, fd = std::make_shared<UniqueFd>(std::move(fd))] {
            const auto outcome = WorkerProcess(role, WorkerProcess::Waiting::patient)
                                     .exchange<worker::Outcome>(request, patience, fd->get());
            fd->reset();
            return outcome.value_or(worker::Outcome{"the worker did not finish"});
        },
        [done = std::move(done)](const worker::Outcome& outcome) {
            --at_work;
            done(outcome);
        });
}

size_t new_workers_at_work() {
    return at_work;
}

}  // namespace pmix_watch
