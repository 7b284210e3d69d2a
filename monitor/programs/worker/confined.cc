#include "programs/worker/confined.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "wire/framing.h"

namespace pmix_watch::worker {
namespace {

// The last three could clear the signal that ends it with the worker.
constexpr const char* forbidden_calls[] = {"ptrace", "fork",  "vfork",   "clone",
                                           "clone3", "prctl", "unshare", "setns"};

// Also refuses the calls of the processor's other modes, and new privileges. The exec frees the filter.
bool forbid_calls() {
    constexpr uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    for (const char* call : forbidden_calls)
        if (seccomp_rule_add(filter, refuse, seccomp_syscall_resolve_name(call), 0) != 0) return false;
    return seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, refuse) == 0 && seccomp_load(filter) == 0;
}

[[noreturn]] void become_confined(std::vector<std::string>& command, pid_t worker, int output) {
    std::vector<char*> argv;
    argv.reserve(command.size() + 1);
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);
    char* const no_variables[] = {nullptr};
    // The worker's other descriptors, which lead into the ranks' memory, all close at exec.
    if (dup2(output, STDOUT_FILENO) >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == worker &&
        forbid_calls())
        execve(argv[0], argv.data(), no_variables);
    _exit(EXIT_FAILURE);
}

}  // namespace

std::string output_of_confined(std::vector<std::string> command, Millis time, size_t most_bytes) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return {};
    const UniqueFd input(ends[0]);
    UniqueFd output(ends[1]);
    const pid_t worker = getpid(), child = fork();
    if (child == 0) become_confined(command, worker, output.get());
    output.reset();
    if (child < 0) return {};

    const Instant deadline = Clock::now() + time;
    std::string text;
    char block[16384];
    while (text.size() < most_bytes && Clock::now() < deadline &&
           wait_until_ready(input.get(), POLLIN, deadline)) {
        const ssize_t size = read(input.get(), block, sizeof block);
        if (size <= 0) break;
        text.append(block, size);
    }
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    return text;
}

}  // namespace pmix_watch::worker
