// One wrapper for each row of recorded_calls.h, and another for its large-count twin.
#include "wrappers.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>
#include <utility>

#include "requests.h"

namespace pmix_watch::recorder {
namespace {

using namespace recording;

template <size_t>
using WordAt = Word;

// One call in flight. Everything is inlined into the wrapper, where the table's letters become constants.
template <CallIndex Index, class Real, class... Words>
class Invocation {
public:
    explicit Invocation(Real* real, Words... words) : real_(real), words_{words...} {}

    int record() {
        if constexpr (type.kind == Kind::wait || type.kind == Kind::test)
            return record_completion();
        else if constexpr (type.kind == Kind::peek)
            return record_peek();
        else if constexpr (type.kind == Kind::prepare)
            return record_preparation();
        else if constexpr (type.kind == Kind::free_request || type.kind == Kind::set_name)
            return keep_books();
        else
            return record_call();
    }

    // A handle that ends must be forgotten even in a nested call, since MPI will use it again.
    int keep_books() {
        if constexpr (type.kind == Kind::release) forget_communicator(subject());
        if constexpr (type.kind == Kind::free_request)
            if (const Place place = request_count() > 0 ? find_request(request(0)) : nowhere;
                place != nowhere)
                shared->handles[place] = 0;
        const int result = forward();
        if constexpr (type.kind == Kind::set_name)
            if (result == 0) name_communicator(subject(), pointer<'x', const char>());
        return result;
    }

private:
    static constexpr CallType type = call_types[Index];

    template <char Letter>
    Word word() const {
        return std::get<type.place_of(Letter)>(words_);
    }
    template <char Letter>
    int32_t integer() const {
        return static_cast<int32_t>(word<Letter>());
    }
    template <char Letter, class T = const int>
    T* pointer() const {
        return reinterpret_cast<T*>(word<Letter>());
    }
    int forward() const { return std::apply(real_, words_); }

    // Null pointers are left for MPI to report.
    Word subject() const {
        if constexpr (type.has('c'))
            return word<'c'>() & abi.handle_mask;
        else if constexpr (type.has('f'))
            return handle_of_file(word<'f'>());
        else if constexpr (type.has('C'))
            return word<'C'>() != 0 ? abi.handle_at(word<'C'>()) : 0;
        else
            return handle_of_file(word<'F'>() != 0 ? *pointer<'F', Word>() : 0);
    }
    size_t request_count() const {
        if (word<'Q'>() == 0) return 0;
        if constexpr (type.has('k')) return std::max(integer<'k'>(), 0);
        return 1;
    }
    Word request(size_t index) const { return abi.handle_at(word<'Q'>(), index); }

    void describe(Call& call, const Communicator* communicator, uint64_t number) const {
        call.type = Index;
        call.communicator = communicator != nullptr ? communicator->id : 0;
        if constexpr (type.is_collective()) call.number = number;
        if constexpr (type.has('d')) call.send = {integer<'d'>(), integer<'t'>()};
        if constexpr (type.has('s')) call.receive = {integer<'s'>(), integer<'u'>()};
    }

    // MPI orders the collectives of one communicator, so no two threads are here for the same one.
    uint64_t count_collective(Communicator& communicator) const {
        int32_t root = 0;
        if constexpr (type.has('r')) root = integer<'r'>();
        const uint64_t number = communicator.entered + 1;
        communicator.collectives[number % collectives_kept] = signature_of(Index, root);
        __atomic_store_n(&communicator.entered, number, __ATOMIC_RELEASE);
        return number;
    }

    void note_request(const Communicator* communicator, uint64_t number, uint64_t state) const {
        if (Request* added = add_request(abi.handle_at(word<'q'>()))) {
            describe(added->call, communicator, number);
            added->state = state;
        }
    }

    void note_offspring(const Communicator* parent, bool made) const {
        if constexpr (type.has('o')) {
            const Word file = made ? handle_of_file(*pointer<'o', Word>()) : 0;
            follow_communicator(Index, parent, file);
            if (made) name_communicator(file, basename(pointer<'x', const char>()));
        } else if constexpr (type.kind == Kind::create_group) {
            follow_communicator(Index, parent, made ? abi.handle_at(word<'n'>()) : 0, integer<'t'>());
        } else {
            follow_communicator(Index, parent, made ? abi.handle_at(word<'n'>()) : 0);
        }
    }

    int record_call() {
        Communicator* communicator = nullptr;
        uint64_t number = 0;
        if constexpr (type.has('c') || type.is_collective()) communicator = find_communicator(subject());
        if constexpr (type.is_collective())
            if (communicator != nullptr) number = count_collective(*communicator);
        if constexpr (type.kind == Kind::finalize) shared->pulse.header.finalizing = 1;
        if constexpr (type.kind == Kind::unmodelled) note_incomplete();
        if constexpr (type.kind == Kind::start)
            for (size_t index = 0; index < request_count(); ++index)
                if (const Place place = find_request(request(index)); place != nowhere)
                    shared->requests[place].state = Request::posted;
        describe(writer.next_call(), communicator, number);

        writer.enter();
        int result = 0;
        if constexpr (type.has('F'))
            result = close_file(communicator);
        else
            result = keep_books();
        if constexpr (type.has('q'))
            if (result == 0) note_request(communicator, number, Request::posted);
        if constexpr (type.has('n') || type.has('o')) note_offspring(communicator, result == 0);
        writer.leave();
        return result;
    }

    // The file stays in the recording while the call waits for the other ranks.
    int close_file(Communicator* file) const {
        if (file != nullptr) retire_handle(*file);
        const int result = forward();
        if (file != nullptr) free_place(*file);
        return result;
    }

    int record_preparation() {
        const int result = forward();
        if (result == 0) note_request(find_communicator(subject()), 0, Request::inactive);
        return result;
    }

    bool complete(const Place* places, size_t count, uint64_t stamp) const {
        const auto complete_one = [&](size_t index) {
            return index < count && complete_request(places[index], stamp, request(index));
        };
        if constexpr (type.has('b'))
            if (*pointer<'b'>() == 0) return false;
        bool any = false;
        if constexpr (type.has('j'))
            for (int done = 0; done < *pointer<'j'>(); ++done) any |= complete_one(pointer<'i'>()[done]);
        else if constexpr (type.has('i'))
            any = complete_one(*pointer<'i'>());
        else
            for (size_t index = 0; index < count; ++index) any |= complete_one(index);
        return any;
    }

    int record_completion() {
        constexpr bool waits = type.kind == Kind::wait;
        if constexpr (waits) {
            writer.next_call().type = Index;
            writer.enter();
        }
        const uint64_t stamp = writer.stamp();
        const size_t count = std::min(request_count(), most_requests);
        if (count < request_count()) note_incomplete();
        constexpr size_t room = type.has('k') ? most_requests : 1;
        Place places[room];
        places[0] = nowhere;
        for (size_t index = 0; index < count; ++index) places[index] = await_request(request(index), stamp);
        if constexpr (!waits) writer.note_poll(Index, stamp);

        const int result = forward();
        if (result != 0) note_incomplete();  // which of the requests have ended is not known
        const bool completed = result == 0 && complete(places, count, stamp);
        if (!waits && completed) {
            writer.next_call().type = Index;
            writer.enter();
        }
        if (waits || completed) writer.leave();
        return result;
    }

    int record_peek() {
        const uint64_t stamp = writer.stamp();
        const Communicator* communicator = find_communicator(subject());
        Call& probe = writer.history->probe;
        if (std::exchange(writer.thread->probed, stamp) != stamp) describe(probe, communicator, 0);
        if (probe.receive.peer != integer<'s'>()) probe.receive.peer = abi.any_source;
        if (probe.receive.tag != integer<'u'>()) probe.receive.tag = any_tag;
        writer.note_poll(Index, stamp);

        const int result = forward();
        if (result != 0 || *pointer<'b'>() != 0 || communicator == nullptr ||
            communicator->id != probe.communicator)
            writer.thread->blind = stamp;
        return result;
    }

    Real* real_;
    std::array<Word, sizeof...(Words)> words_;
};

template <CallIndex Index, bool Large,
          class Positions = std::make_index_sequence<call_types[Index].arguments.size()>>
struct Wrapper;

template <CallIndex Index, bool Large, size_t... Position>
struct Wrapper<Index, Large, std::index_sequence<Position...>> {
    using Real = int(WordAt<Position>...);
    static inline void* real = nullptr;

    [[gnu::flatten, gnu::noinline]] static int call(WordAt<Position>... words) {
        const auto frame = reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
        if (writer.outer_frame != 0) [[unlikely]]
            return call_unusually(words..., frame);
        writer.outer_frame = frame;
        const int result = invocation(words...).record();
        writer.outer_frame = 0;
        return result;
    }

    [[gnu::noinline]] static int call_unusually(WordAt<Position>... words, uintptr_t frame) {
        return is_nested(frame) ? invocation(words...).keep_books() : call(words...);
    }

    static auto invocation(WordAt<Position>... words) {
        return Invocation<Index, Real, WordAt<Position>...>(reinterpret_cast<Real*>(real), words...);
    }
};

void* real_clock = nullptr;

// A loop that reads the clock between its polls may have a deadline, and so may end by itself.
double read_clock() {
    if (writer.outer_frame == 0 && writer.thread->polled == writer.stamp())
        writer.thread->blind = writer.stamp();
    return reinterpret_cast<double (*)()>(real_clock)();
}

template <CallIndex Index, bool Large>
Hook hook_of() {
    if constexpr (Large && !call_types[Index].has('#'))
        return {};
    else
        return {reinterpret_cast<void*>(&Wrapper<Index, Large>::call), &Wrapper<Index, Large>::real};
}

template <size_t... Index>
Hook hook_at(CallIndex wanted, bool large, std::index_sequence<Index...> /*all*/) {
    static constexpr Hook (*makers[][2])() = {{hook_of<Index, false>, hook_of<Index, true>}...};
    return wanted < call_type_count ? makers[wanted][large ? 1 : 0]() : Hook{};
}

}  // namespace

Hook hook_named(const char* name) {
    std::string_view call = name;
    if (call == "Wtime") return {reinterpret_cast<void*>(&read_clock), &real_clock};
    const bool large = call.ends_with("_c");
    if (large) call.remove_suffix(2);
    return hook_at(call_named(call), large, std::make_index_sequence<call_type_count>());
}

}  // namespace pmix_watch::recorder
