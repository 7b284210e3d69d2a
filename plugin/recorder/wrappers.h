#pragma once

namespace pmix_watch::recorder {

struct Hook {
    void* wrapper = nullptr;
    void** real = nullptr;  // where the wrapper expects the MPI library's function

    bool is_ready() const { return real != nullptr && *real != nullptr; }
};

// By the call's name without MPI_. Empty for a call that is not wrapped.
Hook hook_named(const char* name);

}  // namespace pmix_watch::recorder
