#include "progress/advance_watch.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr uint64_t least_bytes_per_second = 4 << 10;
constexpr uint64_t block_bytes = 4096;
// What is forgotten counts as new again.
constexpr size_t most_visited_files = 256, most_visited_ranges = 64;
// A program that starts reads its libraries' headers or its modules, as in each turn of a retry loop. Data
// that it loads takes a page for each fault.
constexpr uint64_t bytes_read_for_a_starting_fault = 2048, most_read_to_start = 4 << 20;
constexpr uint64_t most_bytes_of_a_fault = 2 << 20;
constexpr double old_places_for_each_new = 4;

uint64_t beyond(uint64_t amount, uint64_t part) {
    return amount - std::min(amount, part);
}

double fading_over(const Look& look) {
    return std::exp(-2.0 * static_cast<double>(look.interval.count()) /
                    static_cast<double>(look.pace.window.count()));
}

uint64_t hash_of(const std::string& text) {
    return std::hash<std::string>()(text);
}

}  // namespace

// A pipe is read a moment after it is written, so a little more is allowed for than was read.
void OwnOutput::look(const Look& look, const std::set<pid_t>& readers) {
    uint64_t total = 0;
    for (const pid_t reader : readers) total += look.kernel.io(reader).read;
    unclaimed_ = unclaimed_ * fading_over(look) + 1.25 * static_cast<double>(read_.growth(total));
}

uint64_t OwnOutput::deduct_from(uint64_t written) {
    const uint64_t own = std::min(written, static_cast<uint64_t>(unclaimed_));
    unclaimed_ -= static_cast<double>(own);
    return written - own;
}

// Returns how many of these bytes are in blocks that the rank has not been at.
uint64_t AdvanceWatch::visit(uint64_t file, uint64_t from, uint64_t to) {
    if (visited_.size() >= most_visited_files && !visited_.contains(file)) visited_.clear();
    RangeSet& blocks = visited_[file];
    if (blocks.ranges().size() >= most_visited_ranges) blocks = {};
    const auto first = static_cast<uint32_t>(from / block_bytes);
    const auto last = std::max(first, static_cast<uint32_t>(beyond(to, 1) / block_bytes));
    const uint64_t known = blocks.size();
    blocks.insert(RangeSet::Range{first, last});
    return (blocks.size() - known) * block_bytes;
}

void AdvanceWatch::credit(uint64_t bytes, std::string_view verb, const std::string& path, Bytes& fresh) {
    fresh.in_files += bytes;
    if (bytes <= fresh.most_in_a_file) return;
    fresh.most_in_a_file = bytes;
    deed_ = std::string(verb) + ' ' + printable(path);
}

void AdvanceWatch::follow_files(const Look& look, const Process& process,
                                const std::vector<Transfer>& sampled, uint64_t moved, Bytes& fresh,
                                Bytes& repeated) {
    Mover& mover = movers_[process.pid];
    const auto sight = [&](bool is_new) { ++(is_new ? mover.at_new_places : mover.at_old_places); };
    const auto file_at = [&](uint64_t descriptor, const proc::OpenFile& file) {
        return hash_of(file.path) ^ look.kernel.inode_at(process.pid, descriptor);
    };
    std::set<uint64_t> in_use;
    std::set<std::array<uint64_t, 3>> places;
    for (const Transfer& call : sampled) {
        using At = Transfer::At;
        // Many samples can fall into one slow call.
        if ((call.at == At::whole_file || call.at == At::offset) &&
            !places.insert({call.descriptor, call.offset, call.file}).second)
            continue;
        const bool is_file = std::ranges::count(process.open_files, call.descriptor) > 0;
        const auto file = call.at == At::position || call.at == At::offset
                              ? look.kernel.open_file(process.pid, call.descriptor)
                              : std::nullopt;
        if (call.at == At::whole_file)
            sight(visit(call.file, 0, 1) > 0);
        else if (call.at == At::offset)
            sight(visit(file && is_file ? file_at(call.descriptor, *file) : 0, call.offset, call.offset + 1) >
                  0);
        else if (call.at == At::position && is_file)
            in_use.insert(call.descriptor);
        else if (call.at == At::unknown || file)
            sight(!file || (file->path != "/dev/null" && std::ranges::count(own_output_, file->path) == 0));
    }

    const auto before = std::exchange(mover.positions, {});
    for (const uint64_t descriptor : process.open_files) {
        const auto file = look.kernel.open_file(process.pid, descriptor);
        if (!file) continue;
        const uint64_t to = mover.positions[descriptor] = file->position;
        const auto last = before.find(descriptor);
        const bool has_moved = last != before.end() ? last->second != to : to > 0;
        if (!has_moved && !in_use.contains(descriptor)) continue;
        const uint64_t span =
            std::min(last != before.end() && last->second < to ? to - last->second : to, moved);
        if (std::ranges::count(own_output_, file->path) > 0) {
            repeated.written += span;
            continue;
        }
        // Reading a file back is new work.
        const uint64_t bytes = visit(file_at(descriptor, *file) + (file->is_written ? 1 : 0), to - span, to);
        credit(std::min(bytes, span), file->is_written ? "writes" : "reads", file->path, fresh);
        // A log that grows by a line stays within its block.
        if (bytes == 0 && (!has_moved || span >= block_bytes)) sight(false);
    }
}

void AdvanceWatch::follow_mappings(const Look& look, const Process& process, uint64_t faults, Bytes& fresh) {
    Mover& mover = movers_[process.pid];
    const uint64_t touched = look.kernel.mapped_file_bytes(process.pid);
    // Before its first fault is counted, all that it has is from before the stall.
    const uint64_t most = faults * most_bytes_of_a_fault;
    // A child that starts works through its own code, and about as much of constants.
    uint64_t own = 0;
    for (const Mapping& code : process.maps.code) own += 2 * (code.end - code.start);
    const bool is_starting = process.stat.start_time > first_start_ && touched <= own;
    if (mover.mapped > 0 && !is_starting)
        credit(std::min(beyond(touched, mover.mapped), most), "works through", "a mapped file", fresh);
    for (const Mapping& data : process.maps.data) {
        const uint64_t bytes = visit(hash_of(data.file), data.offset, data.offset + data.end - data.start);
        if (mover.mapped > 0)
            credit(std::min(bytes, faults * block_bytes), "works through", data.path, fresh);
    }
    mover.mapped = std::max(mover.mapped, touched);
}

void AdvanceWatch::follow(const Look& look, const Process& process, const proc::Io& io,
                          const std::vector<Transfer>& sampled, Bytes& fresh, Bytes& repeated) {
    Mover& mover = movers_[process.pid];
    const uint64_t read = mover.read.growth(io.read), written = mover.written.growth(io.written);
    const uint64_t faults = mover.faults.growth(process.stat.page_faults);
    const bool has_reaped = mover.reaped_faults.growth(process.stat.reaped_faults) > 0;
    mover.at_old_places *= fading_over(look);
    mover.at_new_places *= fading_over(look);
    if (read + written > 0 && process.debuggable)
        follow_files(look, process, sampled, read + written, fresh, repeated);
    if ((faults > 0 || mover.mapped == 0) && process.debuggable)
        follow_mappings(look, process, faults, fresh);

    const uint64_t paged = mover.paged.growth(io.fetched + io.dirtied);
    if (!process.maps.data.empty())
        fresh.paged += std::min(beyond(paged, read + written), faults * block_bytes);
    // A child's bytes become its parent's when it ends, and their places are not known.
    if (!has_reaped && mover.at_old_places > std::max(old_places_for_each_new * mover.at_new_places, 0.25)) {
        repeated.read += read;
        repeated.written += written;
    }
}

proc::Io AdvanceWatch::look(const Look& look, const ProcessTree& tree, const Transfers& sampled,
                            uint64_t tcp_bytes, OwnOutput& output, Counts counts) {
    const auto& processes = tree.processes();
    std::erase_if(movers_, [&](const auto& one) {
        return std::ranges::count(processes, one.first, &Process::pid) == 0;
    });
    if (!processes.empty() && own_output_[0].empty())
        own_output_ = {look.kernel.link(processes.front().pid, "fd/1"),
                       look.kernel.link(processes.front().pid, "fd/2")};

    if (first_start_ == 0)
        for (const Process& process : processes)
            if (process.is_examined() || &process == processes.data()) first_start_ = process.stat.start_time;
    proc::Io total;
    Bytes fresh, repeated;
    uint64_t starting_faults = 0;
    for (const Process& process : processes) {
        const proc::Io io = look.kernel.io(process.pid);
        total = {total.read + io.read, total.written + io.written, total.fetched + io.fetched};
        starting_faults +=
            process.stat.reaped_faults + (process.is_examined() ? 0 : process.stat.page_faults);
        const auto calls = sampled.find(process.pid);
        if (counts != Counts::nothing)
            follow(look, process, io, calls != sampled.end() ? calls->second : std::vector<Transfer>(), fresh,
                   repeated);
    }
    if (counts == Counts::nothing) movers_.clear();
    to_start_with_ = std::min(most_read_to_start, to_start_with_ + starting_faults_.growth(starting_faults) *
                                                                       bytes_read_for_a_starting_fault);
    const uint64_t read = beyond(read_.growth(total.read), repeated.read);
    fresh.read = beyond(read, std::exchange(to_start_with_, beyond(to_start_with_, read)));
    fresh.written = beyond(output.deduct_from(written_.growth(total.written)), repeated.written);

    const uint64_t anywhere = std::max({fresh.read + fresh.written, tcp_bytes, fresh.paged});
    const uint64_t bytes =
        counts == Counts::nothing ? 0 : std::max(fresh.in_files, counts == Counts::all ? anywhere : 0);
    if (bytes > 4 * fresh.in_files)
        deed_ = tcp_bytes > bytes / 2        ? "moves data over the network"
                : fresh.written > fresh.read ? "writes"
                                             : "reads";

    if (bytes > 0) recent_.emplace_back(look.now, bytes);
    while (!recent_.empty() && recent_.front().first <= look.now - look.pace.window) recent_.pop_front();
    const uint64_t sum =
        std::accumulate(recent_.begin(), recent_.end(), uint64_t{0},
                        [](uint64_t so_far, const auto& one) { return so_far + one.second; });
    bytes_per_second_ = sum * 1000 / look.pace.window.count();
    // A line in a log does not keep an earlier burst alive.
    advanced_ = bytes_per_second_ > least_bytes_per_second &&
                bytes * 1000 > least_bytes_per_second * look.interval.count() / 2;
    return total;
}

std::optional<fact::Advances> AdvanceWatch::advance() const {
    if (bytes_per_second_ <= least_bytes_per_second) return std::nullopt;
    return fact::Advances{deed_, bytes_per_second_};
}

}  // namespace pmix_watch
