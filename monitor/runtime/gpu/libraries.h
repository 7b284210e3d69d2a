// The libraries through which a process uses a GPU.
#pragma once

#include "base/text.h"

namespace pmix_watch {

inline bool is_gpu_driver(std::string_view path) {
    return has_word("libcuda.so* libamdhip64.so* libze_intel_gpu.so*", base_name(path));
}

// A thread that starts there may spin for ever, whatever the program does.
inline bool is_gpu_service(std::string_view path) {
    return has_word("libhsa-runtime64*", base_name(path));
}

// A thread there may spin until the GPU is done.
inline bool is_gpu_library(std::string_view path) {
    return is_gpu_driver(path) || has_word("libcudart* libnccl* librccl*", base_name(path));
}

}  // namespace pmix_watch
