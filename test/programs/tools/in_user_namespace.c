// Stands in for slurmstepd, and runs the real one as namespace/linux does with CLONE_NEWUSER: in a user
// namespace that maps every id to itself.
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

static int map_all_ids(int process, const char* file) {
    static const char everybody[] = "0 0 4294967295";
    return write(openat(process, file, O_WRONLY), everybody, sizeof everybody - 1) > 0;
}

int main(int argc, char** argv) {
    (void)argc;
    int ready[2];
    const int self = open("/proc/self", O_PATH | O_CLOEXEC);
    if (pipe2(ready, O_CLOEXEC) != 0) {
        return 1;
    }
    // Only a process outside the namespace may write such maps.
    const pid_t mapper = fork();
    char byte = 0;
    if (mapper == 0) {
        _exit(read(ready[0], &byte, 1) == 1 && map_all_ids(self, "uid_map") && map_all_ids(self, "gid_map")
                  ? 0
                  : 1);
    }
    int status = 1;
    if (unshare(CLONE_NEWUSER) == 0 && write(ready[1], &byte, 1) == 1 &&
        waitpid(mapper, &status, 0) == mapper && status == 0) {
        execv("/run/slurmstepd", argv);
    }
    return 1;
}
