// pmix-watch-monitor: watches one step on one node. The plugin starts it as root, with its events on
// descriptor 3.
#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>

#include "base/fd_passing.h"
#include "base/files.h"
#include "base/log.h"
#include "programs/monitor/crash.h"
#include "programs/monitor/step.h"
#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

// slurmstepd hands down its signal masks, the job's limits and its own shield against the OOM killer.
void shed_inheritance() {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, signal == SIGPIPE ? SIG_IGN : SIG_DFL);
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
    write_all(UniqueFd(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), "0");
    umask(077);
    if (chdir("/") != 0) die("cannot leave the job's directory");
}

// Each event, and the end of slurmstepd, continues a monitor that somebody stopped. So none is left behind.
void wake_at_each_event() {
    fcntl(events_fd, F_SETFD, FD_CLOEXEC);
    fcntl(events_fd, F_SETOWN, getpid());
    fcntl(events_fd, F_SETSIG, SIGCONT);
    fcntl(events_fd, F_SETFL, O_ASYNC | O_NONBLOCK);
}

class Monitor {
public:
    void start() {
        events_.emplace(events_fd, [this] { read_events(); });
    }

private:
    void read_events() {
        static char packet[largest_event];
        for (;;) {
            UniqueFd descriptor;
            const ssize_t size = receive_with_fd(events_fd, packet, sizeof packet, &descriptor);
            // A plugin that leaves a cue unread shows as a reset first, and its last events follow.
            if (size < 0 && errno == ECONNRESET) continue;
            if (size < 0 && errno == EAGAIN) return;
            if (size <= 0) break;
            auto event = decode<Event>({packet, static_cast<size_t>(size)});
            if (!event) die("the plugin is of another version");
            take(std::move(*event), std::move(descriptor));
        }
        if (!step_) {
            sweep_dead_inboxes();
            std::_Exit(EXIT_SUCCESS);
        }
        events_.reset();
        step_->plugin_left();
    }

    void take(Event event, UniqueFd descriptor) {
        if (auto* started = std::get_if<StepStarted>(&event); started != nullptr && !step_) {
            name_core_folder(started->settings.core_dir);
            SiteSettings site(*started);
            if (const auto resolved = site.below(started->user_texts)) {
                started->settings = resolved->settings;
                started->site_errors = resolved->site_errors;
                return void(step_.emplace(std::move(*started), std::move(site), std::move(descriptor)));
            }
            unpark(descriptor);
            std::_Exit(EXIT_SUCCESS);
        }
        if (!step_) return;
        if (const auto* forked = std::get_if<TaskForked>(&event)) step_->take(*forked);
        if (const auto* started = std::get_if<TaskStarted>(&event))
            step_->take(*started, std::move(descriptor));
        if (const auto* exited = std::get_if<TaskExited>(&event)) step_->take(*exited);
    }

    std::optional<ReadWatch> events_;
    std::optional<Step> step_;
};

}  // namespace
}  // namespace pmix_watch

// libslurm calls this on any thread when it cannot go on, as for an unreadable slurm.conf. The C library's
// would destroy the static objects that the other threads still use.
extern "C" void exit(int /*status*/) noexcept {
    pmix_watch::die("a library has given up; libslurm does that if it cannot read slurm.conf");
}

int main() {
    using namespace pmix_watch;
    if (struct stat events{}; fstat(events_fd, &events) != 0 || !S_ISSOCK(events.st_mode)) {
        std::fputs("pmix-watch-monitor is started by the plugin. The command for people is pmix-watch.\n",
                   stderr);
        return 2;
    }
    openlog("pmix-watch", LOG_PID, LOG_DAEMON);
    mallopt(M_ARENA_MAX, 1);
    shed_inheritance();
    hold_worker_program();
    log_crashes();
    wake_at_each_event();
    Monitor monitor;
    run_loop([&] { monitor.start(); });
}
