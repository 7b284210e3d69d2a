// Stands in for a PyTorch whose functions have other names: it starts a thread of its own in c10d.
#include <pthread.h>
#include <unistd.h>

namespace c10d {

void* serve_group(void* /*nothing*/) {
    for (;;) pause();
}

[[gnu::constructor]] void join_group() {
    pthread_t thread{};
    pthread_create(&thread, nullptr, serve_group, nullptr);
}

}  // namespace c10d
