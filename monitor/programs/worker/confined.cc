#include "programs/worker/confined.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "wire/framing.h"

namespace pmix_watch::worker {
namespace {

// The last three could clear the signal that ends it with the worker.
constexpr uint32_t forbidden_calls[] = {SYS_ptrace, SYS_fork,  SYS_vfork,   SYS_clone,
                                        SYS_clone3, SYS_prctl, SYS_unshare, SYS_setns};

std::vector<sock_filter> make_filter() {
    constexpr sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
    std::vector<sock_filter> filter = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
        refuse,
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, __X32_SYSCALL_BIT, 0, 1),
        refuse,
    };
    for (const uint32_t call : forbidden_calls)
        filter.insert(filter.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), refuse});
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    return filter;
}

[[noreturn]] void become_confined(std::vector<std::string>& command, pid_t worker, int output) {
    std::vector<char*> argv;
    argv.reserve(command.size() + 1);
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);
    char* const no_variables[] = {nullptr};
    std::vector<sock_filter> filter = make_filter();
    const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
    // The worker's other descriptors, which lead into the ranks' memory, all close at exec.
    if (dup2(output, STDOUT_FILENO) >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == worker &&
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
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
