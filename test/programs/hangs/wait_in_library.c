// A user's own compiled library, for a script to call.
#include <unistd.h>

void wait_in_library(void) {
    for (;;) pause();
}
