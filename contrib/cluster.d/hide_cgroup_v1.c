// Slurm's cgroup/v2 plugin gives up when /proc/PID/cgroup starts with a v1 hierarchy. The kernel
// lists the v2 one last, so this preload hands the file over with the earlier lines already read.
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool lists_cgroups(const char* path) {
    int length = 0;
    return sscanf(path, "/proc/%*[^/]/cgroup%n", &length) == 0 && length > 0 && !path[length];
}

static void seek_to_v2_line(int file) {
    char text[8192];
    const ssize_t length = pread(file, text, sizeof text, 0);
    const char* newline = length > 0 ? memmem(text, (size_t)length, "\n0::", 4) : NULL;
    if (newline) {
        lseek(file, newline + 1 - text, SEEK_SET);
    }
}

static int open_without_v1(const char* path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    const bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    const mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);

    const int file = openat(AT_FDCWD, path, flags, mode);
    if (file >= 0 && lists_cgroups(path)) {
        seek_to_v2_line(file);
    }
    return file;
}

extern __typeof__(open_without_v1) open __attribute__((alias("open_without_v1")));
extern __typeof__(open_without_v1) open64 __attribute__((alias("open_without_v1")));
