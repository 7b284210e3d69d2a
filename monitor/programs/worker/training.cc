#include "programs/worker/training.h"

#include <algorithm>

#include "base/text.h"
#include "linux/arch/arch.h"
#include "runtime/torch/calls.h"
#include "runtime/torch/workers.h"

namespace pmix_watch::worker {
namespace {

using torch::Mark;

constexpr size_t most_variables = 4096;
constexpr size_t longest_variable = 256;

// Other libraries' symbols are never read for this.
std::string_view torch_symbol_of(const RawFrame& frame) {
    return frame.module != nullptr && frame.module->file->traits().has_c10d ? symbol_of(frame)
                                                                            : std::string_view();
}

uint64_t address_of(const AddressSpace& space, Mark mark) {
    for (const Module& module : space.modules())
        if (const auto address = module.file->address_of_mark(mark)) return module.bias() + *address;
    return 0;
}

// The layout of an operation changes between releases, and its getters show it.
std::optional<size_t> member_behind(const AddressSpace& space, Mark getter) {
    return arch::member_read_by(space.read(address_of(space, getter), arch::longest_getter));
}

// A program that refers to the variable has the copy that is in use.
uint64_t address_of_environment(const AddressSpace& space) {
    uint64_t address = 0;
    for (const Module& module : space.modules()) {
        const ModuleTraits& traits = module.file->traits();
        if (!traits.is_program && (address != 0 || !traits.soname.starts_with("libc.so"))) continue;
        for (const auto& [name, offset] : module.file->addresses_of({"__environ"}))
            address = module.bias() + offset;
    }
    return address;
}

}  // namespace

std::optional<size_t> find_torch_call(const AddressSpace& space, const Backtrace& trace, Position& position) {
    std::optional<size_t> caller;
    for (size_t index = 0; index < trace.frames.size(); ++index) {
        const RawFrame& frame = trace.frames[index];
        const std::string_view symbol = torch_symbol_of(frame);
        position.in_torch |= torch::is_distributed(symbol);
        position.in_rpc |= torch::is_rpc(symbol);
        position.is_watchdog |= torch::is_watchdog(symbol);
        position.in_gpu_library |=
            frame.module != nullptr && torch::is_gpu_library(frame.module->mapping.path);
        const auto call = torch::wait_in(symbol);
        if (!call || index + 1 == trace.frames.size()) continue;
        position.call = *call;
        caller = index + 1;
    }
    if (!caller) return std::nullopt;
    position.return_address = trace.frames[*caller].pc;
    position.caller_stack = trace.frames[*caller].sp;
    position.reentry = address_of(space, Mark::operation_starts);
    return caller;
}

bool started_by_torch(const Backtrace& trace) {
    for (auto frame = trace.frames.rbegin(); trace.complete && frame != trace.frames.rend(); ++frame) {
        if (frame->role == Role::system) continue;
        if (frame->module == nullptr || !frame->module->file->traits().has_c10d) return false;
        // A stripped library names only what it exports, and may have the C++ library's own start linked in.
        if (const std::string_view symbol = torch_symbol_of(*frame); symbol.starts_with("_Z"))
            return torch::starts_helper(symbol);
    }
    return false;
}

TorchProbes torch_probes(const AddressSpace& space) {
    TorchProbes probes{.operation_starts = address_of(space, Mark::operation_starts),
                       .timeout_is_checked = address_of(space, Mark::timeout_is_checked),
                       .operation_ends = address_of(space, Mark::operation_ends)};
    probes.is_known = probes.operation_starts != 0 && address_of(space, Mark::operation_is_awaited) != 0;
    for (const Mark mark : {Mark::graph_replays, Mark::gloo_enqueues, Mark::gloo_sends, Mark::gloo_receives})
        if (const uint64_t address = address_of(space, mark)) probes.other_starts.push_back(address);
    return probes;
}

std::optional<fact::Unfinished> oldest_operation(const AddressSpace& space,
                                                 const std::vector<uint64_t>& objects) {
    const auto type_at = member_behind(space, Mark::type_getter);
    const auto sequence_at = member_behind(space, Mark::sequence_getter);
    if (!type_at || !sequence_at) return std::nullopt;
    std::optional<fact::Unfinished> oldest;
    for (const uint64_t object : objects) {
        const std::string type = space.read(object + *type_at, 1);
        const auto sequence = space.read_word(object + *sequence_at);
        if (!type.empty() && sequence && (!oldest || *sequence < oldest->sequence))
            oldest = {std::string(torch::call_of_operation(type[0])), *sequence};
    }
    return oldest;
}

Membership membership_of(const AddressSpace& space) {
    std::map<std::string, std::string> variables;
    const uint64_t list = space.read_word(address_of_environment(space)).value_or(0);
    for (size_t index = 0; index < most_variables; ++index) {
        const uint64_t entry = space.read_word(list + index * sizeof(uint64_t)).value_or(0);
        if (entry == 0) break;
        const std::string bytes = space.read(entry, longest_variable);
        if (const auto parts = split(split(bytes, '\0').front(), '=');
            parts.size() == 2 && has_word(torch::rendezvous_variables, parts[0]))
            variables.emplace(parts[0], trimmed(parts[1]));
    }
    return {parse_number<uint32_t>(variables["RANK"]),
            {parse_number<uint32_t>(variables["WORLD_SIZE"]).value_or(0), variables["MASTER_ADDR"],
             parse_number<uint16_t>(variables["MASTER_PORT"]).value_or(0)}};
}

}  // namespace pmix_watch::worker
