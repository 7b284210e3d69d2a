#include "runtime/runtimes.h"

#include "base/text.h"
#include "runtime/jax/table.h"
#include "runtime/mpi/calls.h"
#include "runtime/nccl/table.h"
#include "runtime/torch/table.h"

namespace pmix_watch {

const std::vector<GroupRuntime>& group_runtimes() {
    static const std::vector all{torch_runtime(), jax_runtime(), nccl_runtime()};
    return all;
}

const GroupRuntime* runtime_named(std::string_view name) {
    for (const GroupRuntime& runtime : group_runtimes())
        if (runtime.words.name == name) return &runtime;
    return nullptr;
}

const GroupRuntime* foremost_of(const GroupRuntime* one, const GroupRuntime* other) {
    return one == nullptr || (other != nullptr && other < one) ? other : one;
}

Call call_named(std::string_view name) {
    if (auto call = mpi_call_named(name)) return *call;
    for (const GroupRuntime& runtime : group_runtimes())
        for (const CallRow& row : runtime.calls)
            if (has_word(row.names, name)) return {std::string(name), row.kind, Call::Family::group};
    return {std::string(name)};
}

}  // namespace pmix_watch
