#include "inspect/locate.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "base/text.h"
#include "inspect/demangle.h"
#include "inspect/groups.h"
#include "inspect/nearby_calls.h"
#include "inspect/transfers.h"
#include "inspect/unwind.h"
#include "runtime/mpi/calls.h"
#include "runtime/mpi/libraries.h"
#include "runtime/runtimes.h"

namespace pmix_watch::worker {
namespace {

using Frames = std::vector<RawFrame>;

bool is_mpi_own(const RawFrame& frame) {
    return frame.role == Role::mpi || frame.role == Role::transport;
}

uint64_t entry_point_of(const RawFrame& frame) {
    const uint64_t bias = frame.module->bias();
    const auto function = frame.module->file->function_at(frame.instruction - bias);
    return function && call_of_symbol(function->name) ? function->address + bias : 0;
}

// An MPI may stand in for the C library's allocator, and its function may jump on and leave no frame.
bool allocates(const AddressSpace& space, const RawFrame& frame, const RawFrame* caller) {
    constexpr std::string_view allocators =
        "malloc calloc realloc free cfree memalign valloc pvalloc posix_memalign aligned_alloc mmap mmap64 "
        "munmap mremap brk sbrk madvise _Znw* _Zna* _Zdl* _Zda*";
    if (has_word(allocators, symbol_of(frame))) return true;
    const auto site = caller != nullptr ? space.call_before(caller->pc, true) : std::nullopt;
    return site && site->target != 0 &&
           has_word(allocators,
                    symbol_of({.instruction = site->target, .module = space.module_at(site->target)}));
}

void assign_roles(const AddressSpace& space, Frames& frames) {
    const RawFrame* caller = nullptr;  // the nearest that is not the C library's
    bool in_allocator = false;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        frame->role = frame->module != nullptr ? frame->module->role : Role::application;
        in_allocator = in_allocator ||
                       (is_mpi_own(*frame) && frame->module->file->traits().interposes &&
                        (caller == nullptr || !is_mpi_own(*caller)) &&
                        allocates(space, *frame, frame != frames.rbegin() ? &*std::prev(frame) : nullptr));
        if (in_allocator) {
            frame->role = Role::system;
        } else if (frame->role == Role::shared) {
            // An entry point may jump on, and leave no frame.
            const auto site =
                caller != nullptr && !is_mpi_own(*caller) ? space.call_before(caller->pc) : std::nullopt;
            frame->role = (caller != nullptr && is_mpi_own(*caller)) || (site && !site->import.empty())
                              ? Role::transport
                              : Role::application;
        } else if (frame->role == Role::application && frame->module != nullptr &&
                   (frame->module->file->traits().is_program || frame->module->file->traits().has_openmp) &&
                   is_openmp_function(symbol_of(*frame))) {
            frame->role = Role::openmp;
        }
        if (frame->role != Role::system) caller = &*frame;
        // What follows an interrupted frame is a signal handler, which that frame did not call.
        if (frame->instruction == frame->pc) std::tie(caller, in_allocator) = std::pair(nullptr, false);
    }
}

bool could_call_mpi(const RawFrame& frame) {
    if (frame.module == nullptr) return true;
    const ModuleTraits& traits = frame.module->file->traits();
    return traits.is_program || traits.interprets || !traits.is_readable ||
           (frame.role == Role::application && traits.imports_mpi);
}

bool is_in_driver(const Frames& frames) {
    const auto inner =
        std::ranges::find_if(frames, [](const RawFrame& frame) { return frame.role != Role::system; });
    if (inner == frames.end() || inner->module == nullptr) return false;
    const ModuleTraits& traits = inner->module->file->traits();
    return traits.commands_devices && !traits.is_program && !traits.interprets;
}

// The first frame in [from, to) with the role, or `to`.
size_t find_role(const Frames& frames, Role wanted, size_t from, size_t to) {
    while (from < to && frames[from].role != wanted) ++from;
    return from;
}

// Whether a handler runs on top of the frames up to `caller`.
bool handles_signal(const Frames& frames, size_t caller) {
    for (size_t index = 1; index < caller; ++index)
        if (frames[index].instruction == frames[index].pc) return true;
    return false;
}

bool started_by_mpi(const Backtrace& trace) {
    const auto root = std::find_if(trace.frames.rbegin(), trace.frames.rend(),
                                   [](const RawFrame& frame) { return frame.role != Role::system; });
    return trace.complete && root != trace.frames.rend() && is_mpi_own(*root);
}

std::optional<std::string> name_from_symbols(const Frames& frames, size_t outermost) {
    for (size_t index = outermost + 1; index-- > 0 && is_mpi_own(frames[index]);) {
        auto call = frames[index].role == Role::mpi ? call_of_symbol(symbol_of(frames[index])) : std::nullopt;
        // MPI's own use of PMI says nothing about what the application called.
        if (call && (call->starts_with("MPI_") || index == outermost)) return call;
    }
    return std::nullopt;
}

// Finds the outermost step from the application into MPI and returns its caller's index. Libraries tell where
// that is; names cannot, since an entry point may jump on and leave no frame.
std::optional<size_t> find_call(const AddressSpace& space, const Backtrace& trace, Position& position) {
    const Frames& frames = trace.frames;
    for (size_t caller = frames.size(); caller-- > 1;) {
        if (!is_mpi_own(frames[caller - 1]) || is_mpi_own(frames[caller])) continue;
        if (find_role(frames, Role::application, caller, frames.size()) == frames.size()) continue;
        const auto site = space.call_before(frames[caller].pc, true);
        if (!site) continue;
        auto call = call_of_symbol(site->import);
        if (!call) call = name_from_symbols(frames, caller - 1);
        if (!call && (trace.complete || frames[caller].module == nullptr) &&
            frames[caller - 1].role == Role::mpi)
            call = unnamed_call;
        if (!call) continue;
        position.call = call_named(*call);
        position.return_address = frames[caller].pc;
        position.caller_stack = frames[caller].sp;
        position.reentry = site->import.empty() ? entry_point_of(frames[caller - 1]) : site->address;
        return caller;
    }
    return std::nullopt;
}

Place place_outside_mpi(const Backtrace& trace, size_t application) {
    const Frames& frames = trace.frames;
    if (find_role(frames, Role::mpi, 0, application) < application) return Place::unknown;
    if (find_role(frames, Role::openmp, 0, application) < application) return Place::openmp;
    if (application == frames.size() && !trace.complete) return Place::unknown;
    for (size_t index = 0; index < application; ++index)
        if (is_resting(symbol_of(frames[index]))) return Place::resting;
    return Place::application;
}

struct Import {
    std::string_view symbol;
    Call call;
    bool bound = false;
    bool was_called = false;  // it is bound, in a module that binds lazily
    std::pair<bool, size_t> unlikelihood;
};

std::vector<Import> imports_of(const AddressSpace& space) {
    std::vector<Import> imports;
    for (const Module& module : space.modules()) {
        if (module.role != Role::application || !module.file->traits().imports_mpi) continue;
        const size_t first = imports.size();
        for (const auto& [slot, import] : module.file->mpi_imports())
            imports.push_back({import.symbol, import.call, space.is_bound(module, slot)});
        // One module may be bound at once, as Python's are, beside another that is not.
        const std::span own = std::span(imports).subspan(first);
        if (!std::ranges::all_of(own, &Import::bound))
            for (Import& import : own) import.was_called = import.bound;
    }
    // A program that finds MPI with dlsym imports nothing, and an interpreter may do so beside a library that
    // imports it.
    if (imports.empty() ||
        std::ranges::any_of(space.modules(), [](const Module& one) { return one.file->traits().interprets; }))
        for (const std::string_view call : common_calls())
            if (std::ranges::count(imports, call, &Import::symbol) == 0)
                imports.push_back({call, call_named(call)});
    return imports;
}

}  // namespace

Position locate(const AddressSpace& space, const Snapshot& snapshot) {
    Backtrace trace = unwind(space, snapshot);
    assign_roles(space, trace.frames);
    const Frames& frames = trace.frames;
    Position position;
    if (frames.empty()) return position;

    const size_t application = find_role(frames, Role::application, 0, frames.size());
    const auto mpi_caller = find_call(space, trace, position);
    const auto caller = mpi_caller ? mpi_caller : find_group_call(space, trace, position);
    if (started_by_mpi(trace) || (!mpi_caller && started_by_group(trace)))
        position.place = Place::helper;
    else if (caller)
        position.place = (mpi_caller ? application < *caller : handles_signal(frames, *caller))
                             ? Place::callback
                             : Place::in_call;
    else
        position.place = place_outside_mpi(trace, application);

    position.could_call_mpi = !trace.complete || std::ranges::any_of(frames, could_call_mpi);
    position.is_interpreted = std::ranges::any_of(frames, [](const RawFrame& frame) {
        return frame.module != nullptr && frame.module->file->traits().interprets;
    });
    const auto inner =
        std::ranges::find_if(frames, [](const RawFrame& frame) { return frame.role != Role::system; });
    position.in_library = inner != frames.end() && is_mpi_own(*inner);
    position.in_driver = is_in_driver(frames);
    position.transfer = transfer_in(space, snapshot, trace);
    position.has_mpi_alone =
        caller && position.call.family == Call::Family::mpi && space.allows_one_thread_in_mpi();

    // Only a whole stack shows that there is no MPI call further out.
    const RawFrame& decisive = caller ? frames[*caller] : frames.back();
    position.guessed = decisive.guessed;
    position.exact = decisive.from_copy && !decisive.guessed && (caller || trace.complete);
    if (position.place != Place::in_call && application > 0)
        position.inside = source_name(symbol_of(frames[application - 1]));
    for (size_t index = caller && !mpi_caller ? *caller : application;
         index < frames.size() && position.trail.size() < most_frames; ++index)
        if (frames[index].role == Role::application) position.trail.push_back(frames[index].instruction);
    if (!caller && snapshot.stack.empty()) position.calls_nearby = calls_near(space, position.trail);
    return position;
}

EntryPoints entry_points(const AddressSpace& space) {
    std::vector<Import> imports = imports_of(space);
    const bool binds_lazily = std::ranges::any_of(imports, [](const Import& one) { return !one.bound; });
    std::erase_if(imports, [](const Import& import) { return !import.call.is_progress(); });
    for (Import& import : imports)
        import.unlikelihood = {!import.bound || import.call.initializes(), rarity(import.call)};
    std::ranges::stable_sort(imports, {}, &Import::unlikelihood);

    EntryPoints points{.binds_lazily = binds_lazily, .group = group_probes(space)};
    points.sends_nothing = std::ranges::none_of(imports, [](const Import& one) {
        return has_word("*send* *recv* *probe*", lower_case(one.call.name));
    });
    for (const Module& module : space.modules())
        if (module.file->open_error() != 0 && points.unreadable.empty())
            points.unreadable =
                module.mapping.path + " cannot be opened: " + std::strerror(module.file->open_error());
    for (const Import& import : imports) {
        points.can_connect_out |= import.call.reaches_other_launches();
        points.has_connected_out |= import.was_called && import.call.reaches_other_launches();
        for (const Module& module : space.modules()) {
            const auto address =
                module.role == Role::mpi ? module.file->address_of_function(import.symbol) : std::nullopt;
            if (!address || std::ranges::count(points.addresses, module.bias() + *address) > 0) continue;
            points.addresses.push_back(module.bias() + *address);
            if (import.call.initializes()) points.inits.push_back(points.addresses.back());
        }
    }
    return points;
}

}  // namespace pmix_watch::worker
