#include "programs/worker/recording_reader.h"

#include <algorithm>
#include <cstring>

namespace pmix_watch::worker {
namespace {

using recording::Call;
using recording::CallType;
using recording::Kind;
using recording::Recording;
using trace::Absence;
using trace::Activity;
using trace::Operation;
using trace::Operations;

// A call every nanosecond would take years to get here, so sums of counts cannot overflow.
constexpr uint64_t largest_count = uint64_t{1} << 56;

const CallType* type_of(recording::CallIndex index) {
    return index < recording::call_type_count ? &recording::call_types[index] : nullptr;
}

bool is_plausible(const recording::Communicator& communicator) {
    return communicator.rank >= 0 && communicator.rank < communicator.size && communicator.stride != 0 &&
           communicator.entered < largest_count && type_of(communicator.made_by) != nullptr;
}

void sort_and_limit(Operations& operations, bool& was_cut) {
    std::sort(operations.begin(), operations.end());
    operations.erase(std::unique(operations.begin(), operations.end()), operations.end());
    was_cut |= operations.size() > trace::most_operations;
    operations.resize(std::min(operations.size(), trace::most_operations));
}

class Reader {
public:
    explicit Reader(const Recording& recording) : recording_(recording), header_(recording.pulse.header) {}

    std::optional<Reading> read() {
        reading_.thread_multiple = header_.thread_multiple != 0;
        reading_.mpi_threads = header_.mpi_threads;
        activity().incomplete = activity().blind = header_.incomplete != 0;
        for (const recording::Communicator& communicator : recording_.communicators)
            if (communicator.id != 0) read_seat(communicator);
        for (size_t thread = 0; thread < recording::most_threads; ++thread) read_thread(thread);
        for (size_t place = 0; place < recording::most_requests; ++place)
            if (recording_.handles[place] != 0) read_request(recording_.requests[place]);
        sort_and_limit(activity().awaited, activity().blind);
        sort_and_limit(activity().posted, activity().incomplete);
        read_last_calls();
        return damaged_ ? std::nullopt : std::optional(reading_);
    }

private:
    Activity& activity() { return reading_.activity; }

    void read_seat(const recording::Communicator& from) {
        damaged_ |= !is_plausible(from) || !communicators_.emplace(from.id, &from).second;
        if (damaged_) return;
        trace::Seat seat{from.id,
                         static_cast<uint32_t>(from.size),
                         header_.world_rank - int64_t{from.stride} * from.rank,
                         from.stride,
                         std::string(from.name, strnlen(from.name, sizeof from.name)),
                         from.made_by,
                         from.made_at,
                         from.entered};
        // The oldest place may already hold the next one.
        const uint64_t kept = std::min<uint64_t>(from.entered, recording::collectives_kept - 1);
        for (uint64_t number = from.entered - kept + 1; number <= from.entered; ++number) {
            const recording::Signature signature = from.collectives[number % recording::collectives_kept];
            seat.latest.push_back({static_cast<trace::CallIndex>(signature), signature >> 8});
            const CallType* type = type_of(seat.latest.back().call);
            damaged_ |= type == nullptr || !type->is_collective();
        }
        reading_.seats.push_back(std::move(seat));
    }

    // False if the call is about something that the recording does not hold.
    bool append(const Call& call, Operations& operations) {
        const CallType* type = type_of(call.type);
        damaged_ |= type == nullptr;
        const auto found = communicators_.find(call.communicator);
        if (damaged_ || found == communicators_.end()) return false;
        const recording::Communicator& communicator = *found->second;
        if (type->is_collective()) {
            if (call.number == 0 || call.number > communicator.entered) return false;
            operations.push_back(
                {Operation::Kind::collective, call.type, communicator.id, {}, {}, call.number});
            return true;
        }
        const auto append_transfer = [&](Operation::Kind kind, recording::Envelope envelope) {
            if (envelope.peer == header_.no_process) return true;
            Operation operation{kind, call.type, communicator.id};
            if (envelope.peer >= 0 && envelope.peer < communicator.size)
                operation.peer = trace::Peer::of(envelope.peer, communicator.rank);
            else if (kind == Operation::Kind::send || envelope.peer != header_.any_source)
                return false;
            if (envelope.tag >= 0) operation.tag = envelope.tag;
            operations.push_back(operation);
            return true;
        };
        return (type->has('d') || type->has('s')) &&
               (!type->has('d') || append_transfer(Operation::Kind::send, call.send)) &&
               (!type->has('s') || append_transfer(Operation::Kind::receive, call.receive));
    }

    void note_mode(Activity::Mode mode, trace::CallIndex call) {
        if (mode <= activity().mode) return;
        activity().mode = mode;
        activity().call = call;
    }

    void read_thread(size_t index) {
        const recording::Thread& thread = recording_.pulse.threads[index];
        const recording::History& history = recording_.histories[index];
        const uint64_t stamp = recording::stamp_of(index, thread.events);
        const bool inside = thread.events % 2 != 0;
        reading_.events += thread.events;
        if (thread.events > 0) {
            const Call& last = history.calls[(thread.events - 1) / 2 % recording::calls_kept];
            const CallType* type = type_of(last.type);
            damaged_ |= type == nullptr;
            if (damaged_) return;
            if (type->kind == Kind::finalize) return note_mode(Activity::Mode::finalizing, last.type);
            if (inside) note_mode(Activity::Mode::blocked, last.type);
            if (inside && type->kind != Kind::wait)
                activity().blind |= type->has('q') || !append(last, activity().awaited);
        }
        if (!inside && thread.polled != stamp) return;
        stamps_.push_back(stamp);
        activity().blind |= thread.blind == stamp;
        if (inside) return;
        damaged_ |= type_of(thread.poll_type) == nullptr;
        note_mode(Activity::Mode::polling, thread.poll_type);
        if (thread.probed == stamp) activity().blind |= !append(history.probe, activity().awaited);
    }

    // A request on a communicator that is not followed can match only a wait on the same, which is blind.
    void read_request(const recording::Request& request) {
        if (request.state == recording::Request::inactive) return;
        if (std::find(stamps_.begin(), stamps_.end(), request.state) == stamps_.end())
            append(request.call, activity().posted);
        else if (!append(request.call, activity().awaited))
            activity().blind = true;
    }

    // Of the thread that has made the most.
    void read_last_calls() {
        const auto& threads = recording_.pulse.threads;
        const auto* busiest =
            std::max_element(std::begin(threads), std::end(threads),
                             [](const auto& one, const auto& other) { return one.events < other.events; });
        const uint64_t end = (busiest->events + 1) / 2;
        for (uint64_t at = end - std::min<uint64_t>(end, recording::calls_kept - 1); at < end; ++at) {
            const Call& call = recording_.histories[busiest - threads].calls[at % recording::calls_kept];
            if (!append(call, reading_.last_calls)) reading_.last_calls.push_back({.call = call.type});
        }
    }

    const Recording& recording_;
    const recording::Header& header_;
    std::map<uint64_t, const recording::Communicator*> communicators_;
    std::vector<uint64_t> stamps_;  // of the waits and polls that go on
    Reading reading_;
    bool damaged_ = false;
};

}  // namespace

Pulse pulse_of(const recording::Pulse& from, Rank rank) {
    const recording::Header& header = from.header;
    if (header.format != recording::format) return {Absence::damaged};
    switch (header.status) {
        case recording::Status::initializing: return {};
        case recording::Status::recording: break;
        case recording::Status::unknown_mpi: return {Absence::unknown_mpi};
        case recording::Status::cannot_redirect: return {Absence::cannot_redirect};
        default: return {Absence::damaged};
    }
    if (int64_t{header.world_rank} != number(rank)) return {Absence::other_world};
    Pulse pulse{.started = true, .finalizing = header.finalizing != 0};
    for (const recording::Thread& thread : from.threads) {
        if (std::max({thread.events, thread.polls, thread.nested}) >= largest_count)
            return {Absence::damaged};
        pulse.events += thread.events;
        pulse.calls += thread.events / 2;
        pulse.polls += thread.polls;
        pulse.nested += thread.nested;
        pulse.in_call |= thread.events % 2 != 0;
    }
    return pulse;
}

std::optional<Reading> reading_of(const Recording& recording, Rank rank) {
    if (!pulse_of(recording.pulse, rank).started || recording.format_again != recording::format)
        return std::nullopt;
    return Reader(recording).read();
}

}  // namespace pmix_watch::worker
