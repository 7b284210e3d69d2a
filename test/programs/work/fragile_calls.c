// Ranks 1 to 3 each block for NUMBER seconds in a call that a ptrace stop would cut short.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "support.h"

static void write_to_late_reader(int seconds) {
    static char block[1U << 20U];
    int ends[2];
    require(pipe2(ends, O_CLOEXEC) == 0, "pipe2");
    if (fork() == 0) {
        close(ends[1]);
        sleep_for(seconds);
        while (read(ends[0], block, sizeof block) > 0) {
        }
        _exit(0);
    }
    require(write(ends[1], block, sizeof block) == sizeof block, "write");
    close(ends[1]);
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    const int seconds = (int)arguments.number;
    // Blocked before MPI starts its threads, so that none of them takes the alarm.
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, NULL);

    start();
    if (world_rank() == 1) {
        struct epoll_event event;
        const int nothing = epoll_create1(EPOLL_CLOEXEC);
        require(epoll_wait(nothing, &event, 1, seconds * 1000) == 0, "epoll_wait");
    } else if (world_rank() == 2) {
        alarm((unsigned)seconds);
        require(sigwaitinfo(&alarms, NULL) == SIGALRM, "sigwaitinfo");
    } else if (world_rank() == 3) {
        write_to_late_reader(seconds);
    }
    return finish();
}
