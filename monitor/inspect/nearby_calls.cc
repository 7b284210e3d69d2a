#include "inspect/nearby_calls.h"

#include <algorithm>

#include "runtime/mpi/calls.h"
#include "runtime/runtimes.h"

namespace pmix_watch::worker {
namespace {

constexpr uint64_t reach = 256;
constexpr size_t most_places = 3;

// In the order of their addresses.
std::vector<uint64_t> calls_around(const AddressSpace& space, const Module& module, uint64_t place) {
    uint64_t start = std::max(module.mapping.start, place - reach);
    uint64_t end = std::min(module.mapping.end, place + reach);
    if (const auto function = module.file->function_at(place - module.bias());
        function && function->size > 0) {
        start = std::max(start, module.bias() + function->address);
        end = std::min(end, module.bias() + function->address + function->size);
    }
    const std::string code = start < end ? space.read(start, end - start) : "";
    const auto is_code = [&](uint64_t target) { return module.mapping.holds(target); };
    std::vector<uint64_t> calls;
    for (size_t after = arch::longest_call; after <= code.size(); ++after) {
        const auto call =
            arch::call_ending(std::string_view(code).substr(after - arch::longest_call, arch::longest_call),
                              start + after, is_code);
        const auto site = call && call->address != 0 ? space.call_before(start + after) : std::nullopt;
        if (const auto name = site ? call_of_symbol(site->import) : std::nullopt;
            name && call_named(*name).is_progress())
            calls.push_back(site->address);
    }
    return calls;
}

}  // namespace

std::vector<uint64_t> calls_near(const AddressSpace& space, const std::vector<uint64_t>& trail) {
    for (size_t index = 0; index < std::min(trail.size(), most_places); ++index) {
        const Module* module = space.module_at(trail[index]);
        if (module == nullptr || !module->file->traits().imports_mpi) continue;
        const std::vector<uint64_t> calls = calls_around(space, *module, trail[index]);
        const auto next = std::upper_bound(calls.begin(), calls.end(), trail[index]);
        if (!calls.empty())
            return {next == calls.begin() ? next : std::prev(next),
                    next == calls.end() ? next : std::next(next)};
    }
    return {};
}

}  // namespace pmix_watch::worker
