// Linked into the command and its probe in a sanitized build. libslurm and libpmix do not free all that they
// allocate, even when asked to.
const char* __lsan_default_suppressions(void) {
    return "leak:libslurm.so\nleak:libpmix.so\n";
}

const char* __lsan_default_options(void) {
    return "print_suppressions=0";
}
