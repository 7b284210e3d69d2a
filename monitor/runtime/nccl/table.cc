// NCCL, and RCCL, which has the same names. A call mostly queues its operation and returns. The queue is
// bounded, so calls stop soon after a hang. One that must first connect to a peer waits for it.
#include "runtime/nccl/table.h"

namespace pmix_watch {

GroupRuntime nccl_runtime() {
    using Kind = Call::Kind;
    using enum GroupRuntime::Role;
    return {
        .words = {"nccl", "NCCL", "NCCL", "ncclCommInitRank", "ncclCommDestroy"},
        .calls =
            {{Kind::polling, "ncclCommGetAsyncError"},
             {Kind::local,
              "ncclGet* ncclGroupStart ncclCommCount ncclCommUserRank ncclCommCuDevice ncclMem* ncclRedOp*"},
             {Kind::initializing, "ncclCommInit*"},
             {Kind::finalizing, "ncclCommDestroy ncclCommFinalize ncclCommAbort"},
             {Kind::collective,
              "ncclAll* ncclReduce* ncclBroadcast ncclBcast ncclGather ncclScatter ncclCommSplit "
              "ncclCommShrink"},
             {Kind::individual, "nccl*"}},

        .own_symbols = {"ncclAllReduce"},
        // A graph's collectives are not called again when it is replayed.
        .marks = {{operation_starts, "ncclGroupEnd"},
                  {operation_starts, "ncclAllReduce"},
                  {operation_starts, "ncclAllGather"},
                  {operation_starts, "ncclReduceScatter"},
                  {operation_starts, "ncclBroadcast"},
                  {operation_starts, "ncclReduce"},
                  {operation_starts, "ncclSend"},
                  {operation_starts, "ncclRecv"},
                  {operation_starts, "cudaGraphLaunch"},
                  {operation_starts, "cuGraphLaunch"},
                  {operation_starts, "hipGraphLaunch"}},
        .waits = {{"nccl", ""}},
        .own_code = "*ncclProxy*",
        .helper_libraries = "libnccl* librccl*",
    };
}

}  // namespace pmix_watch
