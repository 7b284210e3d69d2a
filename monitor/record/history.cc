#include "record/history.h"

#include "base/text.h"
#include "judge/survivors.h"
#include "model/names.h"
#include "record/balance_report.h"
#include "record/compose.h"
#include "record/describe.h"

namespace pmix_watch {
namespace {

constexpr size_t most_past_stalls = 16;
constexpr Millis time_for_a_cancel = std::chrono::seconds(10);

// As opposed to a rank's own failure, after which the others may have waited too.
bool is_about_waiting(const Diagnosis& at_end, const Diagnosis& of_stall) {
    if (at_end.findings.empty()) return false;
    const auto cause = named<Code>(at_end.findings.front().code);
    return cause == Code::rank_absent || cause == Code::rank_not_connected ||
           (!of_stall.findings.empty() && named<Code>(of_stall.findings.front().code) == cause &&
            cause != Code::rank_exited);
}

}  // namespace

void History::note_stall(const View& step, const Ruling& ruling) {
    record_.verdict = Verdict::stalled;
    record_.stall = ruling.stall;
    if (record_.stall)
        record_.stall->started_at =
            std::max(record_.started_at, wall_time_now() - std::min(ruling.stalled_for, longest_duration));
    lengthen_stall(ruling);
    record_.action = ActionTaken::warned;
    if (course_.report(step, ruling) == ActionTaken::killed) fate_ = Fate::condemned;
    describe_launch_in(record_, step);
    of_stall_ = in_order_of_cause(of_stall_, diagnose(step, circumstances_, Situation::stalled));
    describe_ranks_in(record_, step, of_stall_);
}

void History::note_struck() {
    fate_ = Fate::struck;
    record_.action = ActionTaken::killed;
}

void History::note_reprieve() {
    if (kill_failed()) record_.findings.pop_back();
    fate_ = Fate::open;
    record_.action = ActionTaken::warned;
    if (record_.stall) record_.stall->limit_reached = false;
}

bool History::note_partial_deadlock(const View& step) {
    if (!course_.report_partial_deadlock(step)) return false;
    record_.action = ActionTaken::warned;
    describe_launch_in(record_, step);
    describe_ranks_in(record_, step, diagnose(step, circumstances_, Situation::going_well));
    return true;
}

bool History::note_survivors(const View& step, Millis since_kill, const std::string& error) {
    const auto failure = failed_kill(step, since_kill, error);
    if (!failure || kill_failed()) return false;
    fate_ = Fate::outlived_kill;
    record_.action = ActionTaken::warned;
    record_.findings.push_back(*failure);
    return true;
}

void History::lengthen_stall(const Ruling& ruling, Millis more) {
    if (!record_.stall || !ruling.stall || is_condemned()) return;
    const StallKind kind = ruling.stall->kind;
    if (kind == record_.stall->kind)
        record_.stall->duration = std::max(record_.stall->duration, ruling.stall->duration + more);
    StallLengths& lengths =
        record_.longest_unended ? *record_.longest_unended : record_.longest_unended.emplace();
    if (!ruling.is_outside) lengths.raise(kind, ruling.clock + more);
}

// It ended somewhere between two surveys. Limits are chosen from its length, so that errs on the long side.
void History::lengthen_stall_until(Instant time) {
    if (const auto last = std::exchange(last_sighting_, std::nullopt))
        lengthen_stall(last->ruling, elapsed(last->when, time));
}

void History::note_lasting(const Ruling& ruling, Instant now) {
    // The clock that ran at the last survey has run on, until this survey or until it began anew.
    const bool is_same_kind = last_sighting_ && ruling.stall &&
                              ruling.stall->kind == last_sighting_->ruling.stall.value_or(Stall()).kind;
    lengthen_stall_until(is_same_kind ? now - std::min(ruling.clock, longest_duration) : now);
    if (!ruling.stall) return;
    last_sighting_ = {now, ruling};
    lengthen_stall(ruling);
}

void History::note_passing(Instant now, Millis since_progress) {
    lengthen_stall_until(now - std::min(since_progress, longest_duration));
    last_passing_ = Passing{now, record_};
    file_stall_as_past(true);
}

void History::file_stall_as_past(bool went_on) {
    if (!record_.stall) return;
    if (went_on) {
        StallLengths lengths = std::exchange(record_.longest_unended, std::nullopt).value_or(StallLengths());
        lengths.merge(record_.longest_passed.value_or(StallLengths()));
        record_.longest_passed = lengths;
    }
    if (!record_.findings.empty() && record_.findings.front().severity == Severity::error)
        record_.stall->cause = record_.findings.front().code;
    record_.stall->suspects = Who::of(of_stall_.suspects, 8);
    if (const Frame* own =
            record_.groups.empty() ? nullptr : own_frame(record_.groups.front().condition.stack))
        record_.stall->place = *own;
    if (record_.past_stalls.size() == most_past_stalls)
        record_.past_stalls.erase(record_.past_stalls.begin());
    record_.past_stalls.push_back(*record_.stall);
    ++record_.past_stall_count;
    record_.stall.reset();
    of_stall_ = {};
    record_.verdict = Verdict::running;
    describe_ranks_in(record_, {}, {});
    course_.note_passing();
}

// A cancel's signals wake the ranks before they end them, which looks like a recovery.
void History::take_back_recent_passing(Instant now) {
    if (is_stalled() || !last_passing_ || now - last_passing_->when > time_for_a_cancel) return;
    last_passing_->before.time_limit_at = record_.time_limit_at;
    last_passing_->before.ended_by = record_.ended_by;
    record_ = std::move(last_passing_->before);
    last_passing_.reset();
}

void History::note_end(const View& step, bool job_ended_from_outside, Instant now) {
    if (kill_failed() && kill_took(step)) record_.action = ActionTaken::killed;
    if (is_struck()) {
        describe_launch_in(record_, step);
        return describe_balance_in(record_, step);
    }
    lengthen_stall_until(now);
    const Outcome outcome = outcome_of(step, circumstances_, job_ended_from_outside);
    if (outcome.verdict == Verdict::cancelled) take_back_recent_passing(now);
    describe_launch_in(record_, step);
    // People cancel what hangs, and what the ranks did then says more than how they died.
    if (!is_stalled() || outcome.verdict != Verdict::cancelled) {
        const Diagnosis diagnosis = outcome.verdict == Verdict::failed
                                        ? in_order_of_cause(of_stall_, outcome.diagnosis)
                                        : outcome.diagnosis;
        gave_up_waiting_ = outcome.verdict == Verdict::failed && is_about_waiting(diagnosis, of_stall_);
        std::vector<Group> in_stall = record_.groups;
        file_stall_as_past(outcome.verdict == Verdict::healthy || outcome.verdict == Verdict::degraded);
        describe_ranks_in(record_, step, diagnosis);
        if (diagnosis.findings.size() > outcome.diagnosis.findings.size())
            record_.groups = std::move(in_stall);
    }
    record_.verdict =
        outcome.verdict == Verdict::healthy && ever_stalled() ? Verdict::degraded : outcome.verdict;
    describe_balance_in(record_, step);
}

Record History::snapshot(const View& step, const Ruling& ruling) const {
    Record record = record_;
    const bool stalled = ruling.stall && ruling.stalled_for >= settings_.shortest_limit();
    record.verdict = stalled ? Verdict::stalled : Verdict::running;
    record.stall = stalled ? ruling.stall : std::nullopt;
    if (step.clocks.since_progress < longest_duration) record.since_progress = step.clocks.since_progress;
    describe_launch_in(record, step);
    describe_ranks_in(record, step,
                      diagnose(step, circumstances_, stalled ? Situation::stalled : Situation::going_well));
    describe_balance_in(record, step);
    return record;
}

}  // namespace pmix_watch
