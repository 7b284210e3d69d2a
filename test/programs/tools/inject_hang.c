// For LD_PRELOAD. With INJECT="RANK FAULT SECONDS", that long after MPI_Init, or after Gloo has started, a
// signal makes that rank's main thread sleep, spin, stop or leave, wherever it is. It prints "injected"
// first.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char fault[8];
static volatile sig_atomic_t is_armed;

static void strike(int signal) {
    (void)signal;
    static const char news[] = "injected\n";
    if (!is_armed || write(STDERR_FILENO, news, sizeof news - 1) < 0) {
        return;
    }
    if (strcmp(fault, "leave") == 0) {
        _exit(EXIT_SUCCESS);
    }
    for (;;) {
        if (strcmp(fault, "sleep") == 0) {
            pause();
        } else if (strcmp(fault, "stop") == 0) {
            kill(getpid(), SIGSTOP);
        }
    }
}

static int arm_after(int result) {
    const char *plan = getenv("INJECT"), *own_rank = getenv("SLURM_PROCID");
    int rank = 0;
    double seconds = 0;
    if (!plan || !own_rank || sscanf(plan, "%d %7s %lf", &rank, fault, &seconds) != 3 ||
        rank != strtol(own_rank, NULL, 10)) {
        return result;
    }
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN + 5, ._sigev_un._tid = getpid()};
    const struct itimerspec when = {.it_value = {(time_t)seconds, (long)(seconds * 1e9) % 1000000000}};
    timer_t timer = NULL;
    is_armed = signal(event.sigev_signo, strike) != SIG_ERR &&
               timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
               timer_settime(timer, 0, &when, NULL) == 0;
    return result;
}

// Python opens MPI privately, so RTLD_NEXT would not find it.
static void* in_mpi(const char* name) {
    void* mpi = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD);
    return dlsym(mpi ? mpi : RTLD_NEXT, name);
}

int MPI_Init(int* argc, char*** argv) {
    return arm_after(((__typeof__(MPI_Init)*)in_mpi("PMPI_Init"))(argc, argv));
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
    return arm_after(
        ((__typeof__(MPI_Init_thread)*)in_mpi("PMPI_Init_thread"))(argc, argv, required, provided));
}

int pthread_setname_np(pthread_t thread, const char* name) {
    const int result =
        ((__typeof__(pthread_setname_np)*)dlsym(RTLD_NEXT, "pthread_setname_np"))(thread, name);
    return strcmp(name, "gloo_tcp_loop") == 0 ? arm_after(result) : result;
}

// JAX's threads have no such name. Its job first sleeps in its first step.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_nanosleep(clockid_t clock, int flags, const struct timespec* time, struct timespec* left) {
    if (!is_armed && flags == TIMER_ABSTIME && gettid() == getpid() && getenv("JAX_PLATFORMS") != NULL)
        arm_after(0);
    return ((__typeof__(clock_nanosleep)*)dlsym(RTLD_NEXT, "clock_nanosleep"))(clock, flags, time, left);
}

int MPI_Finalize(void) {
    is_armed = 0;
    return ((__typeof__(MPI_Finalize)*)in_mpi("PMPI_Finalize"))();
}

// Open MPI's Fortran binding goes straight to the PMPI calls.
void mpi_init_(int* error) {
    *error = MPI_Init(NULL, NULL);
}

void mpi_init_thread_(const int* required, int* provided, int* error) {
    *error = MPI_Init_thread(NULL, NULL, *required, provided);
}

void mpi_finalize_(int* error) {
    *error = MPI_Finalize();
}
