// JAX on CPUs. Its library exports next to nothing, so these names come from its full symbol table.
#include "runtime/jax/table.h"

namespace pmix_watch {

GroupRuntime jax_runtime() {
    using Kind = Call::Kind;
    using enum GroupRuntime::Role;
    constexpr const char *join = "jax.distributed.initialize", *leave = "jax.distributed.shutdown",
                         *store_wait = "key_value_get";
    constexpr const char *all_reduce = "_ZN3xla3cpu16GlooCommunicator9AllReduceE",
                         *all_gather = "_ZN3xla3cpu16GlooCommunicator9AllGatherE",
                         *reduce_scatter = "_ZN3xla3cpu16GlooCommunicator13ReduceScatterE",
                         *all_to_all = "_ZN3xla3cpu16GlooCommunicator8AllToAllE",
                         *permute = "_ZN3xla3cpu16GlooCommunicator17CollectivePermuteE";
    return {
        .words = {"jax", "JAX", "jax.distributed", join, leave},
        .calls = {{Kind::collective,
                   "all_reduce all_gather reduce_scatter all_to_all barrier first_collective"},
                  {Kind::individual, "ppermute"},
                  {Kind::dynamic, store_wait},
                  {Kind::initializing, join},
                  {Kind::finalizing, leave}},

        .own_symbols = {"Wrapped_PyInit__jax", "PyInit__jax", "PyInit_xla_extension"},
        .marks = {{operation_starts, all_reduce},
                  {operation_starts, all_gather},
                  {operation_starts, reduce_scatter},
                  {operation_starts, permute},
                  {operation_starts, all_to_all}},
        .waits = {{all_reduce, "all_reduce"},
                  {all_gather, "all_gather"},
                  {reduce_scatter, "reduce_scatter"},
                  {all_to_all, "all_to_all"},
                  {permute, "ppermute"},
                  {"_ZN3xla3cpu15GlooCollectives19CreateCommunicatorsE", "first_collective"},
                  {"_ZN3xla43DistributedRuntimeCoordinationServiceClient13WaitAtBarrierE", "barrier"},
                  {"_ZN3xla43DistributedRuntimeCoordinationServiceClient19BlockingKeyValueGet", store_wait},
                  {"_ZN3xla43DistributedRuntimeCoordinationServiceClient7ConnectE", join},
                  {"_ZN3xla43DistributedRuntimeCoordinationServiceClient8ShutdownE", leave}},
        .own_code =
            "*4gloo* *16GlooCommunicator* *15GlooCollectives* "
            "*43DistributedRuntimeCoordinationServiceClient* *ncclProxy*",
        .packages = "jax jaxlib",
    };
}

}  // namespace pmix_watch
