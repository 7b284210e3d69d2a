#include "inspect/groups.h"

#include <algorithm>

#include "base/text.h"
#include "linux/arch/arch.h"
#include "runtime/gpu/libraries.h"
#include "runtime/runtimes.h"

namespace pmix_watch::worker {
namespace {

using Probe = GroupRuntime::Role;

constexpr size_t most_variables = 4096;
constexpr size_t longest_variable = 256;

const GroupRuntime* runtime_of(const RawFrame& frame) {
    return frame.module != nullptr ? frame.module->file->group_runtime() : nullptr;
}

// A process without one has an empty table.
const GroupRuntime& runtime_in(const AddressSpace& space) {
    static const GroupRuntime none{};
    for (const Module& module : space.modules())
        if (const GroupRuntime* runtime = module.file->group_runtime()) return *runtime;
    return none;
}

std::vector<uint64_t> addresses_of(const AddressSpace& space, Probe role) {
    std::vector<uint64_t> addresses;
    for (const GroupRuntime::Mark& mark : runtime_in(space).marks)
        for (const Module& module : space.modules())
            if (const auto address = mark.role == role ? module.file->address_of_mark(mark) : std::nullopt) {
                addresses.push_back(module.bias() + *address);
                break;
            }
    return addresses;
}

uint64_t address_of(const AddressSpace& space, Probe role) {
    const std::vector<uint64_t> addresses = addresses_of(space, role);
    return addresses.empty() ? 0 : addresses.front();
}

// The layout of an operation changes between releases, and its getters show it.
std::optional<size_t> member_behind(const AddressSpace& space, Probe getter) {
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

std::optional<size_t> find_group_call(const AddressSpace& space, const Backtrace& trace, Position& position) {
    std::optional<size_t> caller;
    for (size_t index = 0; index < trace.frames.size(); ++index) {
        const RawFrame& frame = trace.frames[index];
        position.in_gpu_library |= frame.module != nullptr && is_gpu_library(frame.module->mapping.path);
        // Other libraries' symbols are never read for this.
        const GroupRuntime* runtime = runtime_of(frame);
        if (runtime == nullptr) continue;
        const std::string_view symbol = symbol_of(frame);
        position.in_group_code |= has_word(runtime->own_code, symbol);
        position.in_rpc |= has_word(runtime->remote_calls, symbol);
        position.follows_queue |= has_word(runtime->queue_threads, symbol);
        for (const auto& [function, call] : runtime->waits)
            if (symbol.starts_with(function) && index + 1 < trace.frames.size()) {
                position.call = call_named(call);
                caller = index + 1;
            }
    }
    if (!caller) return std::nullopt;
    position.return_address = trace.frames[*caller].pc;
    position.caller_stack = trace.frames[*caller].sp;
    position.reentry = address_of(space, Probe::operation_starts);
    return caller;
}

bool started_by_group(const Backtrace& trace) {
    for (auto frame = trace.frames.rbegin(); trace.complete && frame != trace.frames.rend(); ++frame) {
        if (frame->role == Role::system) continue;
        const GroupRuntime* runtime = runtime_of(*frame);
        if (runtime == nullptr) return false;
        // A stripped library names only what it exports, and may have the C++ library's own start linked in.
        if (const std::string_view symbol = symbol_of(*frame); symbol.starts_with("_Z"))
            return has_word(runtime->own_code, symbol) && !has_word(runtime->remote_calls, symbol) &&
                   !has_word(runtime->threads_of_program, symbol);
    }
    return false;
}

GroupProbes group_probes(const AddressSpace& space) {
    const uint64_t starts = address_of(space, Probe::operation_starts);
    return {starts != 0 && address_of(space, Probe::operation_is_awaited) != 0, starts,
            addresses_of(space, Probe::starts_beside_queue), address_of(space, Probe::operation_is_checked),
            address_of(space, Probe::operation_ends)};
}

std::optional<fact::Unfinished> oldest_operation(const AddressSpace& space,
                                                 const std::vector<uint64_t>& objects) {
    const auto type_at = member_behind(space, Probe::type_getter);
    const auto sequence_at = member_behind(space, Probe::sequence_getter);
    if (!type_at || !sequence_at) return std::nullopt;
    const GroupRuntime& runtime = runtime_in(space);
    std::optional<fact::Unfinished> oldest;
    for (const uint64_t object : objects) {
        const std::string type = space.read(object + *type_at, 1);
        const auto sequence = space.read_word(object + *sequence_at);
        if (type.empty() || !sequence || (oldest && *sequence >= oldest->sequence)) continue;
        const auto number = static_cast<uint8_t>(type[0]);
        const bool is_known = number < runtime.operations.size();
        oldest = {call_named(is_known ? runtime.operations[number] : runtime.any_operation), *sequence};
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
        if (const auto parts = split(split(bytes, '\0').front(), '='); parts.size() == 2)
            variables.emplace(parts[0], trimmed(parts[1]));
    }
    const GroupRuntime& runtime = runtime_in(space);
    const fact::Trains& names = runtime.words;
    return {parse_number<uint32_t>(variables[std::string(runtime.rank_variable)]),
            {parse_number<uint32_t>(variables[names.size_variable]).value_or(0),
             variables[names.address_variable],
             parse_number<uint16_t>(variables[names.port_variable]).value_or(0)}};
}

}  // namespace pmix_watch::worker
