// Each rank makes NUMBER things of each kind that TEXT names. All then work until the file "stop" appears, or
// "hang", at which one rank falls asleep.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support.h"

static void* sleep_on(void* ticks) {
    for (;;) {
        sleep(ticks != NULL ? 1 : 3600);
    }
    return NULL;
}

static void start_thread(bool ticks) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    pthread_t thread;
    require(pthread_create(&thread, &small, sleep_on, ticks ? "" : NULL) == 0, "pthread_create");
}

static void start_child(void) {
    const pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sleep_on(NULL);
    }
}

static void load_library(int number) {
    char path[64];
    snprintf(path, sizeof path, "./libraries/%d.so", number);
    require(dlopen(path, RTLD_NOW) != NULL, "dlopen");
}

static void open_socket(int number) {
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_addr = {htonl(INADDR_LOOPBACK + 1 + number)}};
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(bind(listener, (const struct sockaddr*)&address, sizeof address) == 0 && listen(listener, 1) == 0,
            "listen");
}

static void make_crowd(const char* kinds, int count) {
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
    for (int made = 0; made < count && strstr(kinds, "libraries"); ++made) load_library(made);
    for (int made = 0; made < count && strstr(kinds, "children"); ++made) start_child();
    for (int made = 0; made < count && strstr(kinds, "sockets"); ++made) open_socket(made);
    for (int made = 0; made < count && strstr(kinds, "threads"); ++made) start_thread(false);
    for (int made = 0; made < count && strstr(kinds, "tickers"); ++made) start_thread(true);
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    make_crowd(arguments.text, (int)arguments.number);
    start();
    for (int go_on = 1; go_on;) {
        if (arguments.is_chosen && access("hang", F_OK) == 0) {
            wait_for_licence();
        }
        sleep_for(0.05);
        go_on = access("stop", F_OK) != 0;
        MPI_Allreduce(MPI_IN_PLACE, &go_on, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    return finish();
}
