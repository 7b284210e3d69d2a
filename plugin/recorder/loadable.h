// Whether a program can take the recorder as a preload, without a word from its loader. These use no heap and
// no lock, so they are safe between vfork and exec.
#pragma once

#include <sys/types.h>

#include <climits>

namespace pmix_watch::recorder {

struct FileId {
    dev_t device = 0;
    ino_t inode = 0;
    bool operator==(const FileId&) const = default;
};

// The dynamic loader of the system that this process sees now. The recorder was built for its C library.
FileId system_loader();

bool can_preload(const char* library, const char* program, const FileId& loader);

// Finds a command as execvp does. `search_path` may be null.
bool find_program(const char* command, const char* search_path, char (&found)[PATH_MAX]);

}  // namespace pmix_watch::recorder
