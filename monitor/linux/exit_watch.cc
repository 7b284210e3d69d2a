#include "linux/exit_watch.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <atomic>
#include <mutex>

#include "linux/epoll_entry.h"
#include "linux/exit_events.h"
#include "linux/proc.h"
#include "linux/threads.h"

namespace pmix_watch {

struct ExitWatch::Watched {
    pid_t pid = 0;
    UniqueFd stat;  // bound to this process, whoever gets its pid later
    UniqueFd ended{eventfd(0, EFD_CLOEXEC)};
    std::atomic<int> wait_status = -1;
    std::atomic<Instant> ended_at{Instant::max()};
    std::atomic<bool> is_dropped = false;
};

namespace {

using Watched = ExitWatch::Watched;

constexpr unsigned most_hops = 64;
constexpr Millis time_to_exit = 1s;

UniqueFd open_stat(const std::string& folder) {
    return UniqueFd(open((folder + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<proc::Stat> read_stat(const UniqueFd& file) {
    char text[2048];
    const ssize_t size = pread(file.get(), text, sizeof text, 0);
    return proc::parse_stat({text, static_cast<size_t>(std::max<ssize_t>(size, 0))});
}

// One thread follows all processes. It does next to nothing but wait, so its priority takes no time from the
// job.
class ExitThread {
public:
    static ExitThread& only() {
        static auto* thread = new ExitThread;
        return *thread;
    }

    void add(std::shared_ptr<Watched> watched) {
        const std::lock_guard lock(mutex_);
        added_.push_back(std::move(watched));
        wake();
    }
    void wake() const { eventfd_write(changed_.get(), 1); }

private:
    struct HangUp {
        explicit HangUp(pid_t tid) : event(tid) {}
        ThreadHangUp event;
        std::optional<EpollEntry> entry;
    };

    // A process ends with its last thread, so one of those is followed at a time.
    struct Process {
        std::shared_ptr<Watched> watched;
        std::optional<HangUp> hang_up;
        UniqueFd thread_stat;
        KeptStatus kept;
        unsigned hops = 0;
        std::optional<int> status;
        Instant status_at;
    };

    ExitThread() {
        start_thread([this] { run(); });
    }

    void run() {
        connector_.emplace();
        const EpollEntry changes(epoll_.get(), changed_.get(), {EPOLLIN, {nullptr}});
        const EpollEntry exits(epoll_.get(), connector_->fd(), {EPOLLIN, {nullptr}});
        if (const sched_param lowest{1};
            connector_->fd() < 0 && sched_setscheduler(0, SCHED_FIFO, &lowest) != 0)
            setpriority(PRIO_PROCESS, 0, -20);
        for (;;) {
            epoll_event events[64];
            const int count = epoll_wait(epoll_.get(), events, std::size(events), patience());
            // The statuses come first, since nothing else is a race.
            for (int index = 0; index < count; ++index)
                if (auto* process = static_cast<Process*>(events[index].data.ptr))
                    read_status(*process, true);
            for (int index = 0; index < count; ++index)
                if (auto* process = static_cast<Process*>(events[index].data.ptr)) process->hang_up.reset();
            look_at_all(*connector_);
        }
    }

    // Without a signal to wait for, a process is polled.
    int patience() const {
        int shortest = -1;
        for (const auto& [key, process] : processes_)
            if (connector_ && connector_->fd() < 0 && !process.hang_up) {
                if (Clock::now() - process.status_at < time_to_exit) return 1;
                shortest = 50;
            }
        return shortest;
    }

    // Threads that end before their process do so with 0.
    static void note_status(Process& process, int status) {
        if (process.status.value_or(0) != 0) return;
        process.status = status;
        process.status_at = Clock::now();
    }

    static void read_status(Process& process, bool hung_up) {
        const auto stat = read_stat(process.thread_stat ? process.thread_stat : process.watched->stat);
        if (stat && stat->is_exiting && (hung_up || stat->wait_status != 0 || stat->is_dead()))
            note_status(process, stat->wait_status);
    }

    void follow_a_thread(Process& process) const {
        const pid_t pid = process.watched->pid;
        if (++process.hops > most_hops) return;
        for (const pid_t tid : proc::Reader().threads(pid)) {
            UniqueFd stat = open_stat(proc::Reader().path(pid, "task/" + std::to_string(tid)));
            HangUp& hang_up = process.hang_up.emplace(tid);
            if (hang_up.event.fd() < 0) continue;
            process.thread_stat = std::move(stat);
            hang_up.entry.emplace(epoll_.get(), hang_up.event.fd(), epoll_event{0, {&process}});
            return;
        }
        process.hang_up.reset();
    }

    static bool ends(Process& process, Instant now) {
        const auto stat = read_stat(process.watched->stat);
        if (stat && !stat->is_dead()) return false;
        if (const auto last = stat ? stat->wait_status : process.kept.wait_status())
            note_status(process, *last);
        if (process.status && (*process.status != 0 || now - process.status_at < time_to_exit))
            process.watched->wait_status = *process.status;
        process.watched->ended_at = now;
        return eventfd_write(process.watched->ended.get(), 1) == 0;
    }

    void look_at_all(const ConnectorExits& connector) {
        std::set<pid_t> changed = take_changes(connector);
        const bool complete = connector.take([&](pid_t pid, int status) {
            for (auto [one, end] = processes_.equal_range(pid); one != end; ++one)
                note_status(one->second, status);
            changed.insert(pid);
        });
        // One time for all, since the order of this list says nothing about which ended first.
        const Instant now = Clock::now();
        for (auto entry = processes_.begin(); entry != processes_.end();) {
            auto& [pid, process] = *entry;
            const bool is_due = connector.fd() < 0 ? !process.hang_up : changed.contains(pid) || !complete;
            if (is_due) read_status(process, false);
            const bool is_over = process.watched->is_dropped || (is_due && ends(process, now));
            if (!is_over && is_due && connector.fd() < 0) follow_a_thread(process);
            entry = is_over ? processes_.erase(entry) : std::next(entry);
        }
    }

    // Returns the processes that are new.
    std::set<pid_t> take_changes(const ConnectorExits& connector) {
        std::set<pid_t> fresh, all;
        if (eventfd_t count = 0; eventfd_read(changed_.get(), &count) != 0) return fresh;
        const std::lock_guard lock(mutex_);
        for (auto& watched : std::exchange(added_, {})) {
            fresh.insert(watched->pid);
            Process& process =
                processes_.emplace(std::piecewise_construct, std::tuple(watched->pid), std::tuple())->second;
            process.watched = watched;
            if (connector.fd() < 0) process.kept = KeptStatus(watched->pid);
        }
        for (const auto& [pid, process] : processes_) all.insert(pid);
        if (connector.fd() >= 0) connector.listen_for(all);
        return fresh;
    }

    UniqueFd changed_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    UniqueFd epoll_{epoll_create1(EPOLL_CLOEXEC)};
    std::mutex mutex_;
    std::vector<std::shared_ptr<Watched>> added_;
    std::optional<ConnectorExits> connector_;
    std::multimap<pid_t, Process> processes_;
};

}  // namespace

bool ExitWatch::is_supported() {
    return ThreadHangUp(0).fd() >= 0 || ConnectorExits().fd() >= 0;
}

ExitWatch::ExitWatch(pid_t pid) : watched_(std::make_shared<Watched>()) {
    watched_->pid = pid;
    watched_->stat = open_stat("/proc/" + std::to_string(pid));
    if (watched_->stat) ExitThread::only().add(watched_);
}

ExitWatch::~ExitWatch() {
    watched_->is_dropped = true;
    if (watched_->stat) ExitThread::only().wake();
}

int ExitWatch::fd() const {
    return watched_->stat ? watched_->ended.get() : -1;
}

bool ExitWatch::has_ended() const {
    pollfd ended{fd(), POLLIN, 0};
    if (fd() < 0 || poll(&ended, 1, 0) > 0) return true;
    if (const auto stat = read_stat(watched_->stat); stat && !stat->is_dead()) return false;
    constexpr int moment_for_the_thread = 200;
    poll(&ended, 1, moment_for_the_thread);
    return true;
}

Exit ExitWatch::exit() const {
    if (const auto stat = read_stat(watched_->stat); stat && stat->is_doomed())
        return Exit::from_wait_status(stat->wait_status);
    return has_ended() && watched_->wait_status >= 0 ? Exit::from_wait_status(watched_->wait_status) : Exit();
}

Instant ExitWatch::ended_at() const {
    return std::min(watched_->ended_at.load(), Clock::now());
}

}  // namespace pmix_watch
