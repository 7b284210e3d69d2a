#include "linux/perf.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <bit>
#include <csignal>
#include <cstring>

namespace pmix_watch {
namespace {

constexpr uint32_t stack_copy_bytes = 4096;
// The kernel wants a power of two of pages, and they have up to 64 KiB. A page of its own comes before them.
constexpr size_t ring_bytes = 128 << 10;
constexpr size_t sample_bytes = stack_copy_bytes + 8 * (4 + std::size(arch::sampled_registers));
static_assert(Sampler::most_samples * sample_bytes < ring_bytes, "the ring must never wrap");

UniqueFd open_event(perf_event_attr& attributes, pid_t tid) {
    attributes.size = sizeof attributes;
    attributes.disabled = 1;
    return UniqueFd(syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

bool enable_for(const UniqueFd& event, int overflows) {
    return event && ioctl(event.get(), PERF_EVENT_IOC_REFRESH, overflows) == 0;
}

uint64_t take_word(std::string_view& bytes) {
    uint64_t word = 0;
    const size_t size = std::min(sizeof word, bytes.size());
    std::memcpy(&word, bytes.data(), size);
    bytes.remove_prefix(size);
    return word;
}

std::optional<Snapshot> parse_sample(std::string_view body) {
    if (take_word(body) != PERF_SAMPLE_REGS_ABI_64) return std::nullopt;
    Snapshot snapshot;
    for (const auto& [perf_number, number] : arch::sampled_registers) {
        const uint8_t key = number == arch::sp   ? stack_pointer
                            : number == arch::pc ? program_counter
                                                 : number;
        snapshot.registers[key] = take_word(body);
    }
    const uint64_t room = take_word(body);
    std::string_view after = body.substr(std::min<size_t>(room, body.size()));
    snapshot.stack = body.substr(0, take_word(after));  // the copy ends at the first untouched page
    return snapshot;
}

struct PerfTripwire final : Tripwire {
    bool fired() const override {
        uint64_t hits = 0;
        return read(event.get(), &hits, sizeof hits) == sizeof hits && hits > 0;
    }

    UniqueFd event;
};

struct PerfSampler final : Sampler {
    ~PerfSampler() override {
        if (ring != MAP_FAILED) munmap(ring, arch::page_size() + bytes);
    }

    std::vector<Snapshot> take() override {
        auto* control = static_cast<perf_event_mmap_page*>(ring);
        const uint64_t head = std::atomic_ref(control->data_head).load(std::memory_order_acquire);
        std::vector<Snapshot> snapshots;
        for (perf_event_header header{}; taken + sizeof header <= std::min<uint64_t>(head, bytes);
             taken += header.size) {
            const char* record = static_cast<const char*>(ring) + arch::page_size() + taken;
            std::memcpy(&header, record, sizeof header);
            if (header.size < sizeof header || taken + header.size > bytes) break;
            if (header.type != PERF_RECORD_SAMPLE) continue;
            if (auto snapshot = parse_sample({record + sizeof header, header.size - sizeof header}))
                snapshots.push_back(std::move(*snapshot));
        }
        return snapshots;
    }

    UniqueFd event;
    void* ring = MAP_FAILED;
    size_t bytes = 0;
    uint64_t taken = 0;
};

struct PerfTrap final : Trap {
    std::optional<uint64_t> first_argument() override {
        for (Snapshot& snapshot : sampler->take()) argument = snapshot.registers[arch::first_argument];
        return argument;
    }

    std::unique_ptr<PerfSampler> sampler;
    std::optional<uint64_t> argument;
};

perf_event_attr breakpoint_at(uint64_t address) {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_BREAKPOINT;
    attributes.bp_type = HW_BREAKPOINT_X;
    attributes.bp_addr = address;
    attributes.bp_len = arch::breakpoint_length;
    attributes.sample_period = 1;
    attributes.exclude_kernel = 1;
    attributes.exclude_hv = 1;
    return attributes;
}

// It is not enabled yet.
std::unique_ptr<PerfSampler> open_sampler(perf_event_attr attributes, pid_t tid, size_t bytes) {
    attributes.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    for (const auto& [perf_number, dwarf_number] : arch::sampled_registers)
        attributes.sample_regs_user |= 1ULL << perf_number;
    auto sampler = std::make_unique<PerfSampler>();
    sampler->event = open_event(attributes, tid);
    // Root of a user namespace may not sample the kernel's time, and then sees a thread between its system
    // calls.
    attributes.exclude_kernel = 1;
    if (!sampler->event && errno == EACCES) sampler->event = open_event(attributes, tid);
    if (!sampler->event) return nullptr;
    sampler->bytes = bytes;
    sampler->ring =
        mmap(nullptr, arch::page_size() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, sampler->event.get(), 0);
    return sampler->ring != MAP_FAILED ? std::move(sampler) : nullptr;
}

std::unique_ptr<Sampler> sample_on(perf_event_attr attributes, pid_t tid, int samples) {
    attributes.sample_stack_user = stack_copy_bytes;
    auto sampler = open_sampler(
        attributes, tid, samples > 1 ? ring_bytes : std::max(arch::page_size(), std::bit_ceil(sample_bytes)));
    return sampler && enable_for(sampler->event, std::min(samples, Sampler::most_samples))
               ? std::move(sampler)
               : nullptr;
}

}  // namespace

std::unique_ptr<Tripwire> Tripwire::arm(pid_t tid, uint64_t address) {
    perf_event_attr attributes = breakpoint_at(address);
    auto wire = std::make_unique<PerfTripwire>();
    wire->address = address;
    wire->event = open_event(attributes, tid);
    return enable_for(wire->event, 1) ? std::move(wire) : nullptr;
}

std::unique_ptr<Trap> Trap::set(pid_t tid, uint64_t address) {
    auto trap = std::make_unique<PerfTrap>();
    trap->sampler = open_sampler(breakpoint_at(address), tid, arch::page_size());
    if (!trap->sampler) return nullptr;
    const UniqueFd& event = trap->sampler->event;
    const f_owner_ex owner{F_OWNER_TID, tid};
    const bool is_set = fcntl(event.get(), F_SETOWN_EX, &owner) == 0 &&
                        fcntl(event.get(), F_SETSIG, SIGSTOP) == 0 &&
                        fcntl(event.get(), F_SETFL, O_ASYNC) == 0 && enable_for(event, 1);
    return is_set ? std::move(trap) : nullptr;
}

std::unique_ptr<Sampler> Sampler::start(pid_t tid, std::chrono::nanoseconds period, int samples) {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    attributes.sample_period = static_cast<uint64_t>(period.count());
    return sample_on(attributes, tid, samples);
}

std::unique_ptr<Sampler> Sampler::start_at(pid_t tid, uint64_t address, int samples) {
    return sample_on(breakpoint_at(address), tid, samples);
}

}  // namespace pmix_watch
