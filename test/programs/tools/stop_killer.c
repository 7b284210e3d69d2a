// For a node's /etc/ld.so.preload: while /run/stop-killer exists, a worker that is about to kill stops
// instead.
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int kill(pid_t pid, int sig) {
    if (sig == SIGKILL && strstr(program_invocation_short_name, "pmix-watch-job-worker") &&
        access("/run/stop-killer", F_OK) == 0) {
        raise(SIGSTOP);
    }
    return (int)syscall(SYS_kill, pid, sig);
}
