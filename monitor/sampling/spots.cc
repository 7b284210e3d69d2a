#include "sampling/spots.h"

#include <algorithm>

namespace pmix_watch {
namespace {

constexpr size_t most_spots = 4096;
constexpr size_t most_named_at_once = 256;
constexpr size_t deepest_trail = 8;
constexpr uint64_t bytes_of_a_spot = 32;
constexpr Millis patience_with_lines{600};

}  // namespace

std::optional<Spots::Id> Spots::id_of(const balance::Site& key, Spot first) {
    if (!ids_.contains(key)) {
        if (spots_.size() >= most_spots) return std::nullopt;
        ids_[key] = static_cast<Id>(spots_.size());
        spots_.push_back(std::move(first));
    }
    ++spots_[ids_[key]].samples;
    return ids_[key];
}

std::optional<Spots::Id> Spots::id_of(const balance::Site& site) {
    return id_of(site, {site});
}

std::optional<Spots::Id> Spots::id_of(const Process& process, const std::string& call,
                                      const std::vector<uint64_t>& trail) {
    const Mapping* code = trail.empty() ? nullptr : process.code_at(trail.front());
    if (code == nullptr) return std::nullopt;
    const Frame in_file{.module = code->file,
                        .offset = (trail.front() - code->start + code->offset) / bytes_of_a_spot};
    return id_of({call, in_file},
                 {{call},
                  0,
                  process.pid,
                  {trail.begin(), trail.begin() + static_cast<long>(std::min(trail.size(), deepest_trail))}});
}

void Spots::find_names(FrameReader& frames, const LocalRanks& ranks) {
    std::vector<Spot*> unnamed;
    for (Spot& spot : spots_)
        if (!spot.trail.empty()) unnamed.push_back(&spot);
    if (unnamed.empty()) return;
    std::ranges::sort(unnamed, std::greater<>(), &Spot::samples);
    unnamed.resize(std::min(unnamed.size(), most_named_at_once));

    std::map<pid_t, const Process*> processes;
    for (const auto& [pid, rank] : ranks)
        for (const Process& process : rank.tree.processes())
            if (rank.is_live()) processes[process.pid] = &process;
    frames.begin(patience_with_lines);
    for (Spot* spot : unnamed) {
        const std::vector<uint64_t> trail = std::exchange(spot->trail, {});
        if (!processes.contains(spot->pid)) continue;
        // Time in a library without lines belongs to the line that called it.
        const std::vector<Frame> stack = frames.describe(*processes[spot->pid], trail);
        const auto own = std::ranges::find_if(stack, [](const Frame& frame) { return !frame.file.empty(); });
        if (stack.empty()) continue;
        const Frame& frame = spot->site.frame = own != stack.end() ? *own : stack.front();
        for (const Frame& outer : stack)
            if (spot->site.call.empty() && outer.offset == frame.offset && outer.module == frame.module &&
                outer.function != frame.function)
                spot->inlined_in.push_back(outer);
    }
    frames.end();
}

balance::Sites Spots::sites_of(const Counts& counts, bool in_calls, size_t most) const {
    balance::Sites by_line, by_function;
    for (const auto& [id, count] : counts) {
        const auto& [call, innermost] = spots_[id].site;
        if (call.empty() == in_calls || (!in_calls && innermost.module.empty())) continue;
        std::vector<Frame> frames = spots_[id].inlined_in;
        frames.push_back(innermost);
        for (Frame& frame : frames) {
            frame.build_id.clear();
            if (!frame.function.empty()) frame.offset = 0;
            by_line[{call, frame}] += count;
        }
    }
    balance::add_sites(by_function, by_line, most);
    return by_function;
}

}  // namespace pmix_watch
