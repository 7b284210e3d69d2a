#include "judge/communicators.h"

#include <fmt/core.h>

#include "model/verdict.h"

namespace pmix_watch::trace {

void Communicator::add(const Seat& seat, const RangeSet& ranks) {
    seats_.emplace_back(&seat, &ranks);
    members_.insert(ranks);
}

std::string Communicator::name() const {
    for (const auto& [seat, ranks] : seats_)
        if (!seat->name.empty()) return seat->name;
    const Seat& seat = *seats_.front().first;
    const Who who = Who::of({.ranks = members_}, 3);
    return fmt::format("the communicator of ranks {}{} from {}{}", who.ranks,
                       who.truncated || !is_complete() ? ",..." : "", call_name(seat.made_by),
                       seat.made_at != 0 ? fmt::format(" #{}", seat.made_at) : "");
}

void Communicator::index_places() const {
    if (!places_.empty()) return;
    for (const auto& entry : seats_)
        for_each_rank(*entry.second, [&](uint32_t rank) {
            const int64_t place = (rank - entry.first->base) / entry.first->stride;
            places_[rank] = place;
            ranks_[place] = rank;
        });
}

std::optional<uint32_t> Communicator::rank_at(int64_t place) const {
    index_places();
    const auto found = ranks_.find(place);
    return found != ranks_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<uint32_t> Communicator::peer_of(uint32_t rank, Peer peer) const {
    index_places();
    const auto own = places_.find(rank);
    if (own == places_.end() || peer.kind == Peer::Kind::any) return std::nullopt;
    return rank_at(peer.kind == Peer::Kind::first ? 0 : own->second + peer.distance);
}

RangeSet Communicator::yet_to_enter(uint64_t collective) const {
    RangeSet late;
    for (const auto& [seat, ranks] : seats_)
        if (seat->entered < collective) late.insert(*ranks);
    return late;
}

std::optional<Mismatch> Communicator::first_mismatch() const {
    std::map<uint64_t, std::map<Collective, RangeSet>> sides_by_number;
    for (const auto& [seat, ranks] : seats_) {
        uint64_t number = seat->entered - seat->latest.size();
        for (const Collective& collective : seat->latest)
            sides_by_number[++number][collective].insert(*ranks);
    }
    for (const auto& [number, sides] : sides_by_number)
        if (sides.size() > 1) return Mismatch{number, sides};
    return std::nullopt;
}

Communicators communicators_of(const Trace& trace) {
    Communicators communicators;
    for (const auto& [seat, ranks] : trace.seats)
        if (seat.stride != 0) communicators[seat.communicator].add(seat, ranks);
    return communicators;
}

std::string describe(const Operation& operation, uint32_t rank, const Communicators& communicators) {
    const auto found = communicators.find(operation.communicator);
    if (found == communicators.end() || operation.kind == Operation::Kind::other)
        return call_name(operation.call);
    const Communicator& communicator = found->second;
    if (operation.kind == Operation::Kind::collective)
        return fmt::format("{} #{} on {}", call_name(operation.call), operation.number, communicator.name());
    const auto peer = communicator.peer_of(rank, operation.peer);
    const char* nobody_known = operation.peer.kind == Peer::Kind::any ? "any rank" : "an unrecorded rank";
    return fmt::format("{} {} {} with {} on {}", call_name(operation.call),
                       operation.kind == Operation::Kind::send ? "to" : "from",
                       peer ? fmt::format("rank {}", *peer) : nobody_known,
                       operation.tag ? fmt::format("tag {}", *operation.tag) : "any tag",
                       communicator.name());
}

}  // namespace pmix_watch::trace
