#include "act/stall_controller.h"

#include <fmt/core.h>

#include "judge/deaths.h"
#include "judge/query.h"
#include "judge/spawned.h"
#include "record/balance_report.h"

namespace pmix_watch {
namespace {

bool is_in_doubt(const View& step) {
    return !step.missing.empty() || any_rank(step, [](const Condition& rank) { return !rank.doubt.empty(); });
}

// A plain program that fails by itself needs no question to slurmctld.
bool may_have_been_cancelled(const View& step) {
    const auto death = first_death(step);
    return something_failed(step) && (involves_mpi(step) || !death || came_from_outside(death->exit));
}

}  // namespace

StallController::StallController(Scheduler& scheduler, ExchangeNode& exchange, Reporter& reporter,
                                 std::unique_ptr<Action> kill, Settings settings, History history,
                                 std::unique_ptr<JobControl> job)
    : scheduler_(scheduler),
      exchange_(exchange),
      reporter_(reporter),
      settings_(std::move(settings)),
      history_(std::move(history)),
      kill_(std::move(kill)),
      job_(std::move(job)) {}

void StallController::note_stillness(Millis since_own_progress) {
    still_since_ = scheduler_.now() - std::min(since_own_progress, longest_duration);
    if (since_own_progress == 0ms && history_.is_stalled() && !surveying_) next_survey_ = still_since_ = {};
    if (exchange_.leads() && since_own_progress < settings_.shortest_limit() / 4)
        reporter_.note_clocks({.since_progress = since_own_progress, .since_busy = since_own_progress});
    schedule();
}

void StallController::schedule() {
    if (surveying_ || is_ending_ || history_.is_condemned() || exchange_.deference() == forever)
        return timer_.stop();
    Instant due = std::max(next_survey_, still_since_ + settings_.shortest_limit() + exchange_.deference());
    // With the recorder, a deadlock of some ranks shows even while this node's progress.
    if (settings_.trace && exchange_.leads()) due = std::min(due, last_survey_ + settings_.timeout / 2);
    timer_.start(elapsed(scheduler_.now(), due) + 1ms);
}

void StallController::wake() {
    if (is_ending_) return;
    surveying_ = true;
    if (exchange_.leads()) return survey(false);
    exchange_.challenge([this] {
        next_survey_ = scheduler_.now() + (exchange_.leads() ? 0ms : settings_.shortest_limit());
        go_on();
    });
}

void StallController::survey(bool confirming) {
    const Millis patience = doubt_pause_ > 0ms ? patience_with_nodes_in_doubt : patience_with_nodes;
    exchange_.survey({.patience = patience, .confirming = confirming},
                     [=, this](View step) { judge(std::move(step), confirming); });
}

void StallController::judge(View step, bool confirmed) {
    last_survey_ = scheduler_.now();
    settle_ranks(step);
    reporter_.note_clocks(step.clocks);
    const Ruling ruling = rule(step, settings_);
    const bool acts = exchange_.leads() && !is_ending_;
    if (acts && history_.has_passed(step, ruling)) {
        note_passing(step);
        reports_.say(warnings_.on_passing(history_.record()));
    }
    history_.note_lasting(ruling, scheduler_.now());

    const bool is_news = acts && (history_.is_news(ruling) || warnings_.is_overdue(ruling));
    // Asking again also goes round a silent node, to those below it.
    if (is_news && !confirmed && (ruling.due == Due::kill || !ruling.doubts.empty())) return survey(true);
    plan_next_survey(step, ruling);
    // The ranks of a job that Slurm is ending have until KillWait, whatever they do.
    if (is_news)
        return reports_.look_up_job([=, this](bool is_ending) {
            is_ending_ |= is_ending;
            return is_ending_ ? go_on() : report(step, ruling);
        });
    if (const Millis paused_for = witnesses<fact::Paused>(step).age();
        acts && ruling.paused && paused_for >= settings_.timeout && !std::exchange(told_of_pause_, true))
        return reports_.say(pause_message(reports_.record(), paused_for), {}, [this] { go_on(); });
    if (acts && history_.note_partial_deadlock(step))
        return reports_.tell(partial_deadlock_message(reports_.record()), [this] { go_on(); });
    go_on();
}

// Doubt may clear at any moment, so it is looked at again soon, and then ever more rarely.
void StallController::plan_next_survey(const View& step, const Ruling& ruling) {
    const Millis limit = settings_.shortest_limit();
    doubt_pause_ =
        is_in_doubt(step) ? std::min(limit, std::max(2 * doubt_pause_, tolerance(limit) / 4)) : 0ms;
    next_survey_ =
        scheduler_.now() + (doubt_pause_ > 0ms ? std::min(doubt_pause_, ruling.recheck) : ruling.recheck);
}

void StallController::report(const View& step, const Ruling& ruling) {
    history_.note_stall(step, ruling);
    history_.record().message = stall_message(reports_.record(), ruling, settings_);
    if (!history_.is_condemned()) return warn(ruling);
    termination_.begin(step, ruling);
    go_on();
}

void StallController::warn(const Ruling& ruling) {
    const Record record = reports_.record();
    reports_.write_before_message([=, this](const Whereabouts& where) {
        const Lines lines = warnings_.to_say(record, ruling);
        if (!lines.empty()) reporter_.announce(record);
        reports_.say(lines, lines.size() > 1 ? where : Whereabouts(), [this] { go_on(); });
    });
}

void StallController::note_passing(const View& step) {
    history_.note_passing(scheduler_.now(), step.clocks.since_progress);
    reports_.write();
}

void StallController::take_reprieve(const std::optional<View>& step) {
    is_ending_ |= !step;
    if (!step) return;
    note_passing(*step);
    warnings_.on_passing(history_.record());
    reports_.say(
        {fmt::format("step {} is no longer stalled, so it is not killed", reports_.record().step_name())});
    schedule();
}

void StallController::stop() {
    is_ending_ = true;
    timer_.stop();
}

void StallController::leave() {
    stop();
    termination_.stop();
}

void StallController::go_on() {
    surveying_ = false;
    schedule();
}

void StallController::conclude(View whole, Callback done) {
    stop();
    settle_ranks(whole);
    termination_.conclude(whole, [=, this, done = std::move(done)] {
        const bool was_requeued = settings_.action == OnStall::requeue && history_.record().restart_count > 0;
        const bool knows_enough = history_.is_struck() ? history_.record().time_limit_at.has_value()
                                                       : !history_.ever_stalled() && !was_requeued &&
                                                             !may_have_been_cancelled(whole);
        if (knows_enough) return finish(whole, false, done);
        reports_.look_up_job([=, this](bool from_outside) { finish(whole, from_outside, done); });
    });
}

void StallController::finish(const View& whole, bool job_ended_from_outside, const Callback& done) {
    history_.note_end(whole, job_ended_from_outside, scheduler_.now());
    const Record& record = reports_.record();
    const bool is_explained = record.verdict == Verdict::failed && !record.findings.empty() &&
                              record.findings.front().severity == Severity::error && involves_mpi(whole);
    if (is_explained && history_.gave_up_waiting() && settings_.ends_job() && what_bars_kills(whole).empty())
        return end_job_too(failure_message(record), done);

    history_.record().ended_at = wall_time_now();
    const bool is_wanted =
        !settings_.keeps_only_trouble || record.verdict != Verdict::healthy || names_slowness(record);
    const bool is_kept =
        (!settings_.report_dir.empty() && is_wanted) || settings_.asked || history_.ever_stalled();
    if (is_explained && is_kept) return reports_.tell(failure_message(record), done);
    if (is_explained) return reports_.say(failure_message(record), {}, done);
    if (!is_kept) return done();
    reports_.write([=, this](const Whereabouts& where) {
        if (where.trouble.empty() || history_.is_struck()) return done();
        reports_.say({}, where, done);
    });
}

// The runtime's own timeout has ended the stall before the kill would have.
void StallController::end_job_too(Lines message, const Callback& done) {
    reporter_.await_job(true);
    job_ending_.begin(false);
    reports_.tell(std::move(message), [=, this] {
        job_ending_.carry_out([=, this](worker::JobEnd) {
            history_.record().ended_at = wall_time_now();
            reports_.write([=](const Whereabouts&) { done(); });
        });
    });
}

void StallController::snapshot(bool every_stack, balance::Span samples,
                               std::function<void(const Record&)> done) {
    exchange_.survey(
        {.patience = patience_with_nodes_in_doubt, .every_stack = every_stack, .samples = samples},
        [this, done = std::move(done)](View step) {
            settle_ranks(step);
            reports_.record();
            done(history_.snapshot(step, rule(step, settings_)));
        });
}

}  // namespace pmix_watch
