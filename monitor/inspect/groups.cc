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

// The foremost. A process without one has an empty table.
const GroupRuntime& runtime_in(const AddressSpace& space) {
    static const GroupRuntime none{};
    const GroupRuntime* runtime = nullptr;
    for (const Module& module : space.modules()) runtime = foremost_of(runtime, module.file->group_runtime());
    return runtime != nullptr ? *runtime : none;
}

std::vector<uint64_t> addresses_of(const AddressSpace& space, Probe role, const GroupRuntime& runtime) {
    std::vector<uint64_t> addresses;
    for (const GroupRuntime::Mark& mark : runtime.marks)
        for (const Module& module : space.modules())
            if (const auto address = mark.role == role ? module.file->address_of_mark(mark) : std::nullopt) {
                addresses.push_back(module.bias() + *address);
                break;
            }
    return addresses;
}

// Of all runtimes that the process has.
std::vector<uint64_t> addresses_of(const AddressSpace& space, Probe role) {
    std::vector<uint64_t> addresses;
    for (const GroupRuntime& runtime : group_runtimes())
        if (std::ranges::any_of(space.modules(),
                                [&](const Module& one) { return one.file->group_runtime() == &runtime; }))
            std::ranges::copy(addresses_of(space, role, runtime), std::back_inserter(addresses));
    return addresses;
}

bool is_helper_library(const RawFrame& frame) {
    const GroupRuntime* runtime = runtime_of(frame);
    return runtime != nullptr && has_word(runtime->helper_libraries, base_name(frame.module->mapping.path));
}

// One library may have another's code linked in, so every table is asked.
Call wait_shown_by(std::string_view symbol) {
    for (const GroupRuntime& runtime : group_runtimes())
        for (const auto& [function, call] : runtime.waits)
            if (symbol.starts_with(function)) return call_named(call.empty() ? symbol : call);
    return {};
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
    const GroupRuntime* seen = nullptr;
    for (size_t index = 0; index < trace.frames.size(); ++index) {
        const RawFrame& frame = trace.frames[index];
        const bool has_caller = index + 1 < trace.frames.size();
        if (frame.module != nullptr && is_gpu_library(frame.module->mapping.path)) {
            position.in_gpu_library = true;
            position.gpu_return = has_caller ? trace.frames[index + 1].pc : 0;
        }
        // Other libraries' symbols are never read for this.
        const GroupRuntime* runtime = runtime_of(frame);
        if (runtime == nullptr) continue;
        const std::string_view symbol = symbol_of(frame);
        const Call call = wait_shown_by(symbol);
        if (has_word(runtime->own_code, symbol) || is_helper_library(frame) || !call.empty())
            seen = foremost_of(seen, runtime);
        position.serves_group |= has_word(runtime->member_code, symbol);
        position.in_rpc |= has_word(runtime->remote_calls, symbol);
        position.follows_queue |= has_word(runtime->queue_threads, symbol);
        if (call.empty() || !has_caller) continue;
        position.call = call;
        caller = index + 1;
    }
    if (seen != nullptr) position.runtime = seen->words.name;
    if (!caller) return std::nullopt;
    position.return_address = trace.frames[*caller].pc;
    position.caller_stack = trace.frames[*caller].sp;
    const std::vector<uint64_t> starts = addresses_of(space, Probe::operation_starts);
    const RawFrame& callee = trace.frames[*caller - 1];
    const auto function = callee.module->file->function_at(callee.instruction - callee.module->bias());
    const auto own = std::ranges::find(starts, function ? function->address + callee.module->bias() : 0);
    position.reentry = own != starts.end() ? *own : starts.empty() ? 0 : starts.front();
    return caller;
}

bool started_by_group(const Backtrace& trace) {
    bool is_outermost = true;
    for (auto frame = trace.frames.rbegin(); trace.complete && frame != trace.frames.rend(); ++frame) {
        if (frame->role == Role::system) continue;
        if (frame->module == nullptr) return false;
        const bool starts_here = std::exchange(is_outermost, false);
        if (starts_here && (is_helper_library(*frame) || is_gpu_service(frame->module->mapping.path)))
            return true;
        // A stripped library names only what it exports. It may have the C++ library's own start linked in,
        // which other libraries then use too.
        const GroupRuntime* runtime = runtime_of(*frame);
        if (runtime == nullptr && (!starts_here || frame->module->file->traits().is_program)) return false;
        const std::string_view symbol = symbol_of(*frame);
        if (runtime == nullptr && !symbol.empty()) return false;
        if (runtime != nullptr && symbol.starts_with("_Z"))
            return has_word(runtime->own_code, symbol) && !has_word(runtime->remote_calls, symbol) &&
                   !has_word(runtime->threads_of_program, symbol);
    }
    return false;
}

GroupProbes group_probes(const AddressSpace& space) {
    const GroupRuntime& runtime = runtime_in(space);
    const bool is_known = std::ranges::all_of(runtime.marks, [&](const GroupRuntime::Mark& mark) {
        return mark.role > Probe::operation_is_awaited || !addresses_of(space, mark.role, runtime).empty();
    });
    return {is_known,
            addresses_of(space, Probe::operation_starts),
            addresses_of(space, Probe::starts_beside_queue),
            address_of(space, Probe::operation_is_checked),
            address_of(space, Probe::operation_ends),
            address_of(space, Probe::operation_fails)};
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
        const std::string_view call = is_known ? runtime.operations[number] : runtime.any_operation;
        oldest = {call_named(call), *sequence, call != runtime.any_operation};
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
        if (const auto parts = split(split(bytes, '\0').front(), '='); parts.size() == 2 && !parts[0].empty())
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
