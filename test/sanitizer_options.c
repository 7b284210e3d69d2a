// Linked into the monitor and the worker of a sanitized build. They have neither a standard error nor an
// environment, so their reports go to files, which the scenarios look for. A worker cannot be traced for
// leaks.
#define OPTIONS \
    "log_path=/tmp/pmix-watch-sanitizer:detect_leaks=0:print_stacktrace=1:verify_asan_link_order=0"

const char* __asan_default_options(void) {
    return OPTIONS;
}

const char* __ubsan_default_options(void) {
    return OPTIONS;
}
