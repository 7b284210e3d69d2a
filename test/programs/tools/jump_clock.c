// For a node's /etc/ld.so.preload: pmix-watch's wall clock is off by the seconds in /run/clock-offset.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long offset(void) {
    char text[32] = "";
    const int file = strstr(program_invocation_short_name, "pmix-watch-monitor")
                         ? open("/run/clock-offset", O_RDONLY)
                         : -1;
    const ssize_t size = file < 0 ? 0 : read(file, text, sizeof text - 1);
    if (file >= 0) {
        close(file);
    }
    return size > 0 ? strtol(text, NULL, 10) : 0;
}

int clock_gettime(clockid_t clock, struct timespec* time) {
    const int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) {
        time->tv_sec += offset();
    }
    return result;
}
