// Stands in for CUDA's driver and runtime and for NCCL, so that PyTorch's CUDA build runs without a GPU.
// It computes nothing. All streams are one queue, in which a collective ends once every rank has issued it.
// Ranks count what they have issued in the file $ISSUED, or "issued". Whoever waits spins, as in the real
// driver.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): the names are NVIDIA's
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { most_ranks = 64, queue_depth = 1024, not_ready = 600, device_to_host = 2 };

struct Point {  // in the queue
    long collectives;
    double time;
};

struct Shape {
    unsigned x, y, z;
};

static atomic_long* issued;
static int own_rank, rank_count;
static struct Point queue_end;
static const void* spin_kernel;
static bool is_capturing;
static long captured;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool has_passed(struct Point point) {
    for (int rank = 0; rank < rank_count; ++rank) {
        if (issued[rank] < point.collectives) return false;
    }
    return now() >= point.time;
}

static int spin_until(struct Point point) {
    while (!has_passed(point)) sched_yield();
    return 0;
}

static int issue(long count) {
    if (is_capturing) {
        captured += count;
        return 0;
    }
    spin_until((struct Point){queue_end.collectives - queue_depth, 0});
    issued[own_rank] = queue_end.collectives += count;
    return 0;
}

static int give(int* place, int value) {
    *place = value;
    return 0;
}

static int allocate(void** place, size_t size) {
    *place = memset(aligned_alloc(512, (size + 512) / 512 * 512), 0, size);
    return 0;
}

#define SUCCEEDS(name) \
    int name(void) {   \
        return 0;      \
    }
#define GIVES(name, value)         \
    int name(int* place) {         \
        return give(place, value); \
    }
#define MAKES(name)                                    \
    int name(void** handle) {                          \
        return allocate(handle, sizeof(struct Point)); \
    }
#define COMMUNICATES(name) \
    int name(void) {       \
        return issue(1);   \
    }

// clang-format off
SUCCEEDS(__cudaRegisterFatBinary) SUCCEEDS(__cudaRegisterFatBinaryEnd) SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary) SUCCEEDS(__cudaPushCallConfiguration) SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(cudaSetDevice) SUCCEEDS(cudaGetLastError) SUCCEEDS(cudaPeekAtLastError) SUCCEEDS(cudaFree)
SUCCEEDS(cudaFreeHost) SUCCEEDS(cudaMemsetAsync) SUCCEEDS(cudaStreamWaitEvent) SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaEventElapsedTime) SUCCEEDS(cudaThreadExchangeStreamCaptureMode) SUCCEEDS(cudaGraphDestroy)
SUCCEEDS(cudaGraphExecDestroy) SUCCEEDS(cudaDeviceGetStreamPriorityRange) SUCCEEDS(cuInit)
SUCCEEDS(ncclGetUniqueId) SUCCEEDS(ncclGroupStart) SUCCEEDS(ncclGroupEnd) SUCCEEDS(ncclCommFinalize)
SUCCEEDS(ncclCommDestroy) SUCCEEDS(ncclCommAbort)
GIVES(cudaGetDeviceCount, 1) GIVES(cudaGetDevice, 0) GIVES(cudaDriverGetVersion, 12090)
GIVES(cudaRuntimeGetVersion, 12090) GIVES(cudaDeviceGetAttribute, 1)
MAKES(cudaStreamCreateWithPriority) MAKES(cudaEventCreateWithFlags) MAKES(cudaEventCreate)
MAKES(cudaGraphInstantiateWithFlags) MAKES(cuCtxGetCurrent)
COMMUNICATES(ncclAllReduce) COMMUNICATES(ncclBcast) COMMUNICATES(ncclBroadcast)

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) { return give(active, 1); }
int cudaMalloc(void** place, size_t size) { return allocate(place, size); }
int cudaHostAlloc(void** place, size_t size) { return allocate(place, size); }
int cudaEventRecord(struct Point* event) { *event = queue_end; return 0; }
int cudaEventRecordWithFlags(struct Point* event) { return cudaEventRecord(event); }
int cudaEventQuery(const struct Point* event) { return has_passed(*event) ? 0 : not_ready; }
int cudaEventSynchronize(const struct Point* event) { return spin_until(*event); }
int cudaStreamSynchronize(void) { return spin_until(queue_end); }
int cudaDeviceSynchronize(void) { return spin_until(queue_end); }
int cudaStreamIsCapturing(void* stream, int* status) { return give(status, is_capturing); }
int cudaStreamBeginCapture(void) { is_capturing = true; return 0; }
int cudaStreamEndCapture(void* stream, void** graph) { is_capturing = false; return allocate(graph, 1); }
int cudaGraphGetNodes(void* graph, void* nodes, size_t* count) { *count = 1; return 0; }
int cudaGraphLaunch(void) { return issue(captured); }
int ncclCommGetAsyncError(void* communicator, int* error) { return give(error, 0); }
// clang-format on

int cudaStreamGetCaptureInfo_v2(void* stream, int* status, unsigned long long* id) {
    if (id != NULL) *id = 1;
    return give(status, is_capturing);
}

int cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                     unsigned long long flags, int* status) {
    *function = dlsym(RTLD_DEFAULT, name);
    if (*function == NULL) *function = cuInit;
    return status != NULL ? give(status, 0) : 0;
}

// By the offsets of CUDA 12's cudaDeviceProp.
int cudaGetDeviceProperties_v2(int* properties) {
    enum { size = 1032, warp = 308, major = 360, minor = 364 };
    for (size_t index = 0; index < size / sizeof(int); ++index) properties[index] = 1024;
    properties[warp / sizeof(int)] = 32;
    properties[major / sizeof(int)] = 8;
    properties[minor / sizeof(int)] = 0;
    return 0;
}

int cudaMemcpyAsync(void* to, const void* from, size_t size, int kind) {
    memmove(to, from, size);
    return kind == device_to_host ? spin_until(queue_end) : 0;
}

void __cudaRegisterFunction(void* binary, const void* function, const char* name) {
    if (strstr(name, "11spin_kernelE") != NULL) spin_kernel = function;
}

// Only torch.cuda._sleep takes time: a nanosecond for each cycle.
int cudaLaunchKernel(const void* function, struct Shape grid, struct Shape block, void** arguments) {
    if (function == spin_kernel) queue_end.time = now() + (double)*(int64_t*)arguments[0] / 1e9;
    return 0;
}

// DDP checks that all ranks have the same model, so each is taken to send what this one does.
int ncclAllGather(const void* from, char* to, size_t count, int type) {
    static const size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
    for (int rank = 0; rank < rank_count; ++rank)
        memmove(to + rank * count * sizes[type], from, count * sizes[type]);
    return issue(1);
}

int run_kernel(double seconds) {
    queue_end.time = now() + seconds;
    return 0;
}

// As a collective that must first connect to its peers.
int ncclAllToAll(void) {
    issue(1);
    volatile int result = spin_until(queue_end);
    return result;
}

// NCCL's proxy takes more than 1% of a core whatever the program does.
void* run_proxy(void* unused) __asm__("_Z17ncclProxyProgressPv");
void* run_proxy(void* unused) {
    for (;; usleep(2000))
        for (const double until = now() + 1e-4; now() < until;) {
        }
}

struct UniqueId {
    char bytes[128];
};

int ncclCommInitRankConfig(void** communicator, int count, struct UniqueId id, int rank) {
    const size_t size = most_ranks * sizeof *issued;
    const char* name = getenv("ISSUED");
    const int file = open(name != NULL ? name : "issued", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (ftruncate(file, (off_t)size) != 0) return 1;
    issued = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    pthread_t proxy = 0;
    if (rank_count == 0 && pthread_create(&proxy, NULL, run_proxy, NULL) != 0) return 1;
    own_rank = rank;
    rank_count = count;
    return allocate(communicator, 1);
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
