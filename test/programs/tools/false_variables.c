// For srun's LD_PRELOAD: each FALSE_NAME=VALUE replaces the NAME that srun would give its step.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void Describe(char*** variables, void* step, void* launch, unsigned short port, _Bool preserve);
typedef int Overwrite(char*** variables, const char* name, const char* value);

void env_array_for_step(char*** variables, void* step, void* launch, unsigned short port, _Bool preserve) {
    ((Describe*)dlsym(RTLD_NEXT, "env_array_for_step"))(variables, step, launch, port, preserve);
    static const char prefix[] = "FALSE_";
    for (char** entry = environ; *entry; ++entry) {
        if (strncmp(*entry, prefix, sizeof prefix - 1) == 0) {
            const char* value = strchr(*entry, '=') + 1;
            char* name = strndup(*entry + sizeof prefix - 1, value - *entry - sizeof prefix);
            ((Overwrite*)dlsym(RTLD_NEXT, "env_array_overwrite"))(variables, name, value);
            free(name);
        }
    }
}
