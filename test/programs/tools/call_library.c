// call_library LIBRARY ARGUMENTS: runs the main() of a program that was built as a library.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
    void* library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    int (*run)(int, char**) = library != NULL ? (int (*)(int, char**))dlsym(library, "run") : NULL;
    if (run == NULL) {
        (void)fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    return run(argc - 1, argv + 1);
}
