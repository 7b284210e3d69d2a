#include "spawn.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <mntent.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>

#include "base/text.h"
#include "spank.h"
#include "wire/events.h"

namespace pmix_watch {
namespace {

UniqueFd give_up(const std::string& what) {
    slurm_error("pmix-watch: this step is not watched: %s: %s", what.c_str(), std::strerror(errno));
    return {};
}

// A site can mount a hierarchy anywhere, and tell Slurm with CgroupMountpoint. Empty if none has the cgroup.
std::string mounted_cgroup(std::string_view type, const char* option, const std::string& cgroup) {
    const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "re"), endmntent);
    mntent mount{};
    char line[2 * PATH_MAX];
    while (mounts && getmntent_r(mounts.get(), &mount, line, sizeof line) != nullptr)
        if (mount.mnt_type == type && hasmntopt(&mount, option) != nullptr &&
            access((mount.mnt_dir + cgroup).c_str(), W_OK) == 0)
            return mount.mnt_dir + cgroup;
    return {};
}

// Under cgroup v2, slurmstepd sits in SCOPE/JOB/step_N/slurm, where Slurm would kill the monitor and then
// wait for it. SCOPE/system is where it keeps what belongs to no job. Empty if there is no need to leave.
std::string system_cgroup() {
    char text[8192];
    const UniqueFd file(open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC));
    const ssize_t size = read(file.get(), text, sizeof text);
    for (const std::string_view line : split({text, size > 0 ? static_cast<size_t>(size) : 0}, '\n')) {
        // Under v1 it sits in the job's freezer, which Slurm could not remove with the monitor in it.
        if (contains(line, ":freezer:") && contains(line, "/job_"))
            return mounted_cgroup("cgroup", "freezer", "");
        const size_t step = line.rfind("/step_");
        if (!line.starts_with("0::/") || step == std::string_view::npos) continue;
        const std::string_view job = line.substr(3, step - 3);
        const std::string system = std::string(job.substr(0, job.rfind('/'))) + "/system";
        const std::string mounted = mounted_cgroup("cgroup2", "rw", system);
        return mounted.empty() ? "/sys/fs/cgroup" + system : mounted;
    }
    return {};
}

// Unlike fork(), this runs none of the handlers that slurmstepd's libraries registered.
long bare_fork() {
    return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

// Being born in a cgroup is free, from Linux 5.7. Moving into one takes milliseconds and a node-wide lock.
long fork_into(const UniqueFd& cgroup) {
    if (!cgroup) return bare_fork();
    // A build on an older kernel's headers has no names for these, which are the same on every processor.
    constexpr long clone3 = 435;
    constexpr uint64_t into_cgroup = uint64_t{1} << 33;
    struct {
        uint64_t flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls, set_tid,
            set_tid_size, cgroup;
    } arguments{.flags = into_cgroup, .exit_signal = SIGCHLD, .cgroup = static_cast<uint64_t>(cgroup.get())};
    long child = syscall(clone3, &arguments, sizeof arguments);
    if (child >= 0) return child;
    child = bare_fork();
    if (child == 0 && write(openat(cgroup.get(), "cgroup.procs", O_WRONLY), "0", 1) != 1) _exit(errno);
    return child;
}

// Not by opendir, which allocates, nor by close_range, which came with Linux 5.9.
void close_all_above(int last_kept) {
    const int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    alignas(dirent64) char block[4096];
    for (long size = 0; (size = syscall(SYS_getdents64, folder, block, sizeof block)) > 0;)
        for (long at = 0; at < size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(block + at);
            const int fd = parse_number<int>(entry->d_name).value_or(0);
            if (fd > last_kept && fd != folder) close(fd);
            at += entry->d_reclen;
        }
}

// slurmstepd has threads, so only system calls are safe here.
[[noreturn]] void become_monitor(int socket, char* const* argv, char* const* environment) {
    // A grandchild is out of reach of proctrack/linuxproc.
    if (const long grandchild = bare_fork(); grandchild != 0) _exit(grandchild < 0 ? errno : 0);
    setsid();
    const int kept = fcntl(socket, F_DUPFD, events_fd + 1);
    const int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < events_fd; ++fd) dup2(null, fd);
    dup2(kept, events_fd);
    close_all_above(events_fd);
    execve(argv[0], argv, environment);
    _exit(EXIT_FAILURE);
}

}  // namespace

std::string beside_plugin(const char* relative_path) {
    Dl_info self{};
    char real[PATH_MAX];
    if (dladdr(reinterpret_cast<void*>(&give_up), &self) == 0 || realpath(self.dli_fname, real) == nullptr)
        return {};
    const std::string plugin = real;
    return plugin.substr(0, plugin.rfind('/') + 1) + relative_path;
}

UniqueFd spawn_monitor() {
    std::string program = beside_plugin(MONITOR_FROM_PLUGIN);
    if (access(program.c_str(), X_OK) != 0) return give_up(program);

    const std::string outside = system_cgroup();
    const UniqueFd cgroup(outside.empty() ? -1 : open(outside.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!outside.empty() && !cgroup) return give_up(outside);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return give_up("socketpair");
    UniqueFd ours(ends[0]);
    const UniqueFd theirs(ends[1]);
    // Events are sent without waiting, so those of every task must fit while the monitor starts.
    const int room = 8 << 20;
    setsockopt(ours.get(), SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof room);

    const char* configuration = std::getenv("SLURM_CONF");
    std::string variable = configuration != nullptr ? std::string("SLURM_CONF=") + configuration : "";
    char* const argv[] = {program.data(), nullptr};
    char* const environment[] = {variable.empty() ? nullptr : variable.data(), nullptr};

    const long child = fork_into(cgroup);
    if (child < 0) return give_up("fork");
    if (child == 0) become_monitor(theirs.get(), argv, environment);
    int status = 0;
    while (waitpid(static_cast<pid_t>(child), &status, 0) < 0 && errno == EINTR) {
    }
    errno = WEXITSTATUS(status);
    return status == 0 ? std::move(ours) : give_up("starting the monitor");
}

}  // namespace pmix_watch
