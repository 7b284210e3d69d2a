// Attaches to the newest thread of the process PID, as `strace -p` would, and stays.
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

int main(int argc, char** argv) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%s/task", argc > 1 ? argv[1] : "");
    DIR* threads = opendir(path);
    long newest = 0;
    for (const struct dirent* entry = NULL; threads != NULL && (entry = readdir(threads)) != NULL;)
        newest = strtol(entry->d_name, NULL, 10);
    return ptrace(PTRACE_SEIZE, newest, NULL, NULL) != 0 || pause();
}
