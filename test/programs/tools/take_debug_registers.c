// take_debug_registers PID: takes all four of that process, and keeps them in the background.
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char** argv) {
    const struct perf_event_attr never_hit = {.type = PERF_TYPE_BREAKPOINT,
                                              .size = sizeof never_hit,
                                              .bp_type = HW_BREAKPOINT_X,
                                              .bp_addr = 4096,
                                              .bp_len = sizeof(long)};
    for (int taken = 0; taken < 4; ++taken) {
        if (argc != 2 || syscall(SYS_perf_event_open, &never_hit, strtol(argv[1], NULL, 10), -1, -1, 0) < 0) {
            perror("perf_event_open");
            return EXIT_FAILURE;
        }
    }
    return daemon(0, 0) == 0 ? pause() : EXIT_FAILURE;
}
