#include "runtime/torch/table.h"

namespace pmix_watch {

GroupRuntime torch_runtime() {
    using Kind = Call::Kind;
    using enum GroupRuntime::Role;
    using enum GroupRuntime::Means;
    constexpr const char *join = "init_process_group", *leave = "destroy_process_group", *wait = "Work.wait",
                         *store_wait = "Store.wait";
    return {
        .words = {"torch", "PyTorch", "torch.distributed", join, leave, "WORLD_SIZE", "MASTER_ADDR",
                  "MASTER_PORT", "--nnodes"},
        .rank_variable = "RANK",
        .calls = {{Kind::collective,
                   "all_reduce* all_gather* all_to_all* barrier monitored_barrier broadcast "
                   "broadcast_object_list gather gather_object reduce reduce_scatter* scatter "
                   "scatter_object_list new_group backward forward DistributedDataParallel"},
                  {Kind::individual,
                   "send recv send_object_list recv_object_list batch_isend_irecv Work.wait"},
                  {Kind::dynamic, store_wait},
                  {Kind::initializing, "init_process_group rendezvous"},
                  {Kind::finalizing, leave}},
        .any_operation = wait,

        .own_symbols = {"_ZN4c10d", "_ZNK4c10d"},
        // C and D begin the names of constructors and destructors.
        .marks = {{operation_starts, "_ZN4c10d4WorkC2E"},
                  {operation_is_awaited, "_ZN4c10d4Work4waitE"},
                  {starts_beside_queue, "_ZN2at4cuda9CUDAGraph6replayE"},
                  {starts_beside_queue, "_ZN4c10d16ProcessGroupGloo7enqueueE"},
                  {starts_beside_queue, "_ZN4c10d16ProcessGroupGloo8SendWorkC2E"},
                  {starts_beside_queue, "_ZN4c10d16ProcessGroupGloo8RecvWorkC2E"},
                  {operation_is_checked, "_ZN4c10d16ProcessGroupNCCL8WorkNCCL12checkTimeoutE"},
                  {operation_ends, "_ZN4c10d4WorkD2E"},
                  {operation_fails, "_ZN4c10d16ProcessGroupGloo9AsyncWork19finishWorkGlooErrorE"},
                  {type_getter, "_ZNK4c10d4Work14retrieveOpTypeE"},
                  {sequence_getter, "_ZNK4c10d16ProcessGroupNCCL8WorkNCCL17getSequencenumberE"}},
        .waits = {{"_ZN4c10d4Work4waitE", wait},
                  {"_ZN4c10d7Reducer17finalize_backwardE", "backward"},
                  {"_ZN4c10d16ProcessGroupGloo8SendWork4waitE", "send"},
                  {"_ZN4c10d16ProcessGroupGloo8RecvWork4waitE", "recv"},
                  {"_ZN4c10d16ProcessGroupGloo16monitoredBarrierE", "monitored_barrier"},
                  {"_ZN4c10d8TCPStoreC", join},
                  {"_ZN4c10d16ProcessGroupGlooC", join},
                  {"_ZN4c10d16ProcessGroupNCCL12initNCCLCommE", join},
                  {"_ZN4c10d16ProcessGroupNCCL11getNCCLCommE", join},
                  {"_ZN4c10d8TCPStore6doWaitE", store_wait},
                  {"_ZN4c10d8TCPStore7barrierE", store_wait},
                  {"_ZN4c10d9FileStore3getE", store_wait},
                  {"_ZN4c10d9FileStore4waitE", store_wait},
                  {"_ZN4c10d16ProcessGroupGlooD", leave},
                  {"_ZN4c10d16ProcessGroupNCCLD", leave},
                  {"_ZN4c10d16ProcessGroupNCCL8shutdownE", leave}},
        // These also fit templates that are made for such code.
        .own_code = "*4c10d* *4gloo* *ncclProxy*",
        .remote_calls = "*11distributed3rpc* *10tensorpipe*",
        .threads_of_program = "*ProcessGroupMPI*",
        .member_code = "*16ProcessGroupGloo* *16ProcessGroupNCCL*",

        // Ten times a second, the watchdog checks each unfinished operation and destroys the others.
        .queue_name = "NCCL",
        .queue_threads =
            "_ZN4c10d16ProcessGroupNCCL8Watchdog3run* _ZN4c10d16ProcessGroupNCCL8Watchdog7runLoop* "
            "_ZN4c10d16ProcessGroupNCCL16ncclCommWatchdog* _ZN4c10d16ProcessGroupNCCL15watchdogHandler*",
        .operations = {"broadcast",  "all_reduce",     "all_reduce", "reduce",     "all_gather",
                       "all_gather", "all_gather",     "gather",     "scatter",    "reduce_scatter",
                       "all_to_all", "all_to_all",     "send",       "recv",       "recv",
                       "barrier",    "reduce_scatter", wait,         "all_reduce", "reduce_scatter",
                       "all_gather"},
        .queued_as = {"barrier", "all_reduce"},

        .frames = {{call, "/torch/distributed/distributed_c10d.py", "*"},
                   {call, "/torch/nn/parallel/distributed.py", "__init__", "DistributedDataParallel"},
                   {call, "/torch/nn/parallel/distributed.py", "forward"},
                   {polls_in_call, "/torch/distributed/elastic/agent/server/api.py", "_rendezvous",
                    "rendezvous"},
                   {awaits_batch, "/torch/utils/data/dataloader.py", "_get_data"},
                   {fetches_batch, "/torch/utils/data/_utils/fetch.py", "*"},
                   {is_loader, "/torch/utils/data/_utils/worker.py", "_worker_loop"}},
        .packages = "torch",

        .run_variable = "TORCHELASTIC_RUN_ID",
        .local_rank_variable = "LOCAL_RANK",
        .local_size_variable = "LOCAL_WORLD_SIZE",
        .launchers_variable = "GROUP_WORLD_SIZE",
        .store_threads = "pt_tcpstore*",
        .member_threads = "pt_gloo* gloo_tcp_loop pt_nccl*",
        .formed_threads = "pt_gloo*",
    };
}

}  // namespace pmix_watch
