#include "model/trace.h"

#include <algorithm>
#include <set>

#include "pmix_watch/recorded_calls.h"

namespace pmix_watch::trace {
namespace {

template <class Key>
void merge_into(std::map<Key, RangeSet>& ours, const std::map<Key, RangeSet>& theirs) {
    for (const auto& [key, ranks] : theirs) ours[key].insert(ranks);
}

template <class Key>
void merge_into(std::map<Key, Members>& ours, const std::map<Key, Members>& theirs) {
    for (const auto& [key, members] : theirs) ours[key].merge(members);
}

// The ends of a map that is ordered by a count are its extremes.
template <class Map>
void keep_ends(Map& map, size_t each) {
    if (map.size() > 2 * each) map.erase(std::next(map.begin(), each), std::prev(map.end(), each));
}

uint64_t size_of(const RangeSet& ranks) {
    return ranks.size();
}

uint64_t size_of(const Members& members) {
    return members.count;
}

// Large entries say what most ranks do, and small ones who differs.
template <class Map>
void keep_largest_and_smallest(Map& map, size_t each) {
    std::multimap<uint64_t, typename Map::iterator> by_size;
    for (auto entry = map.begin(); entry != map.end(); ++entry)
        by_size.emplace(size_of(entry->second), entry);
    keep_ends(by_size, each);
    Map kept;
    for (const auto& [size, entry] : by_size) kept.insert(map.extract(entry));
    map = std::move(kept);
}

template <class Map>
void keep_first_ranges(Map& map, size_t ranges) {
    for (auto& [key, ranks] : map) ranks.keep_first_ranges(ranges);
}

void drop_seats_that_nobody_waits_on(Trace& trace) {
    std::set<uint64_t> awaited;
    for (const auto& [activity, members] : trace.activities)
        for (const Operation& operation : activity.awaited) awaited.insert(operation.communicator);
    std::erase_if(trace.seats, [&](const auto& seat) { return !awaited.contains(seat.first.communicator); });
}

}  // namespace

std::string call_name(CallIndex call) {
    return call < recording::call_type_count ? "MPI_" + std::string(recording::call_types[call].name) : "MPI";
}

Peer Peer::of(int32_t peer, int32_t self) {
    return peer == 0 ? Peer{Kind::first} : Peer{Kind::relative, peer - self};
}

void Trace::merge(const Trace& other) {
    merge_into(activities, other.activities);
    merge_into(seats, other.seats);
    merge_into(last_calls, other.last_calls);
    merge_into(unrecorded, other.unrecorded);
    recorded_ranks += other.recorded_ranks;
    calls += other.calls;
    calls_per_hour += other.calls_per_hour;
    merge_into(ranks_by_calls, other.ranks_by_calls);
    merge_into(ranks_by_waiting, other.ranks_by_waiting);
    all_held_for = std::min(all_held_for, other.all_held_for);
}

void Trace::age_by(Millis time) {
    all_held_for = std::min(all_held_for + time, forever);
}

void Trace::cut_to(size_t bytes) {
    const auto fits = [&] { return encode(*this).size() <= bytes; };
    if (fits()) return;
    keep_ends(ranks_by_calls, 4);
    keep_first_ranges(ranks_by_calls, 16);
    keep_first_ranges(ranks_by_waiting, 4);
    keep_first_ranges(unrecorded, 16);
    keep_largest_and_smallest(last_calls, 4);
    keep_first_ranges(last_calls, 16);
    if (!fits()) drop_seats_that_nobody_waits_on(*this);
    for (size_t keep = 512; keep > 0 && !fits(); keep /= 2) {
        keep_largest_and_smallest(activities, keep / 2);
        keep_largest_and_smallest(seats, keep / 2);
        keep_first_ranges(activities, 8 * keep);
        keep_first_ranges(seats, 8 * keep);
    }
    if (fits()) return;
    last_calls.clear();
    ranks_by_calls.clear();
    ranks_by_waiting.clear();
}

}  // namespace pmix_watch::trace
