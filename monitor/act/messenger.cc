#include "act/messenger.h"

#include "judge/deaths.h"
#include "judge/query.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_speaker = 1500ms;
// A step that ends this soon after a confirmation was killed, and has been told why.
constexpr Millis kill_follows_within = 3s;

}  // namespace

void Messenger::say(const std::string& text, Callback done) {
    const auto or_through_slurm = lifeline_.guard([this, text, done = std::move(done)](bool written) {
        if (written) return done();
        stderr_.notify_job(text, lifeline_.guard([this, text, done](bool notified) {
            if (notified) return done();
            stderr_.say_as_rank(live_ranks_(), text, lifeline_.guard([done](bool) { done(); }));
        }));
    });
    if (mpirun_has_left_) return or_through_slurm(false);
    const auto& speaker = phase_ == Phase::concluding ? ended_speaker_ : running_speaker_;
    if (stderr_.is_open() || !speaker || speaker->node == exchange_.tree().self().node)
        return stderr_.say(text, or_through_slurm);

    // Without an answer it may have been written, and saying it twice would be worse than late.
    on_said_ = host_.with_deadline<bool>(
        patience_with_speaker, [] { return true; }, or_through_slurm);
    host_.send(*speaker, Say{++last_serial_, text}, [on_said = on_said_](bool delivered) {
        if (!delivered) on_said(false);
    });
}

void Messenger::take(const Address& from, const Message& message) {
    if (const auto* say = std::get_if<Say>(&message)) {
        stderr_.say(say->text, lifeline_.guard([this, from, serial = say->serial](bool written) {
            host_.send(from, Said{serial, written}, [this](bool) { keep_open_for(0ms); });
        }));
    } else if (const auto* said = std::get_if<Said>(&message)) {
        if (said->serial == last_serial_ && on_said_) std::exchange(on_said_, nullptr)(said->written);
    } else if (const auto* stay = std::get_if<Stay>(&message)) {
        keep_open_for(stay->needed ? longest_hold : 0ms);
    } else if (const auto* await = std::get_if<AwaitJob>(&message)) {
        await_job_here(await->needed);
    } else if (std::holds_alternative<Ask>(message)) {
        running_speaker_.reset();
    } else if (const auto* answer = std::get_if<Answer>(&message)) {
        if (answer->speaker) running_speaker_ = answer->speaker;
    } else if (const auto* final = std::get_if<Final>(&message)) {
        if (final->speaker) ended_speaker_ = final->speaker;
        for (const auto& [top, view] : final->views) note_trouble(view);
    }
}

void Messenger::add_speaker(Message& message) const {
    if (auto* answer = std::get_if<Answer>(&message))
        answer->speaker =
            phase_ < Phase::closing && stderr_.is_open() ? exchange_.tree().self() : running_speaker_;
    if (auto* final = std::get_if<Final>(&message)) final->speaker = ended_speaker_;
}

UserStderr::Need Messenger::need() const {
    using Need = UserStderr::Need;
    return host_.now() < awaits_job_until_ ? Need::to_await_job
           : needs_stderr()                ? Need::to_speak
                                           : Need::none;
}

void Messenger::await_job(bool needed) {
    const auto& speaker = phase_ == Phase::concluding ? ended_speaker_ : running_speaker_;
    const bool is_elsewhere = !stderr_.is_open() && speaker && speaker != exchange_.tree().self();
    const auto wanted = needed && is_elsewhere ? speaker : std::nullopt;
    if (awaits_job_ && awaits_job_ != wanted) host_.send(*awaits_job_, AwaitJob{false}, [](bool) {});
    if (wanted) host_.send(*wanted, AwaitJob{true}, [](bool) {});
    awaits_job_ = wanted;
    await_job_here(needed && !is_elsewhere);
}

void Messenger::await_job_here(bool needed) {
    const Millis time = needed ? longest_hold_for_job : 0ms;
    awaits_job_until_ = host_.now() + time;
    host_.after(time + 2ms, on_change_);
    on_change_();
}

bool Messenger::needs_stderr() const {
    const bool has_been_told =
        exchange_.leads() ? told_of_kill_ : host_.now() - kill_announced_at_ < kill_follows_within;
    if (duty_ == Duty::none || has_been_told) return false;
    switch (phase_) {
        case Phase::running: return troubled_ || rank_failed_ || duty_ == Duty::until_the_end;
        case Phase::ending: return troubled_ || rank_failed_;
        case Phase::concluding: return troubled_;
        default: return host_.now() < needed_until_;
    }
}

void Messenger::note_told_of_kill() {
    told_of_kill_ = true;
    on_change_();
}

void Messenger::note_last_view(const View& own) {
    phase_ = Phase::closing;
    note_trouble(own);
    if (need() != UserStderr::Need::none && stderr_.is_open()) ended_speaker_ = exchange_.tree().self();
    on_change_();
}

void Messenger::note_concluding(const View& whole) {
    note_trouble(whole);
    phase_ = Phase::concluding;
    // At an abort, mpiexec exits at once and passes on no more of its daemons' output.
    mpirun_has_left_ = stderr_.passes_mpirun() && hydra_obeyed_an_abort(whole);
    if (needs_stderr()) ask_speaker_to_stay(true);
}

void Messenger::note_concluded() {
    ask_speaker_to_stay(false);
    phase_ = Phase::closing;
    keep_open_for(0ms);
}

void Messenger::ask_speaker_to_stay(bool needed) {
    if (ended_speaker_ && ended_speaker_ != exchange_.tree().self())
        host_.send(*ended_speaker_, Stay{needed}, [](bool) {});
}

void Messenger::note_trouble(const View& view) {
    const bool is_mpirun = duty_ == Duty::until_the_end;
    troubled_ |= something_failed(view) && (is_mpirun || involves_mpi(view));
    if (troubled_) keep_open_for(is_mpirun ? longest_hold : linger);
}

void Messenger::keep_open_for(Millis time) {
    needed_until_ = host_.now() + time;
    host_.after(time + 2ms, on_change_);
    on_change_();
}

}  // namespace pmix_watch
