#include "act/stall_controller.h"

#include <fmt/core.h>

#include "act/kill.h"
#include "base/log.h"
#include "judge/deaths.h"
#include "judge/query.h"
#include "judge/spawned.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_slurmctld = 500ms;
constexpr Millis patience_with_disk_before_a_message = 1s;
constexpr Millis patience_with_disk = 3s;

bool is_in_doubt(const View& step) {
    return !step.missing.empty() || any_rank(step, [](const Condition& rank) { return !rank.doubt.empty(); });
}

void describe_job_in(Record& record, const slurm::JobState& job) {
    // One that has been requeued tells of its next run.
    if (job.ended_by == "requeue") return;
    if (job.time_limit_at) record.time_limit_at = WallTime(std::chrono::seconds(*job.time_limit_at));
    record.account = printable(job.account);
    record.qos = printable(job.qos);
    record.output_file = printable(job.output_file, 4096);
    record.excluded_nodes = printable(job.excluded_nodes, 4096);
}

void settle_ranks(View& step) {
    number_spawned_ranks(step);
    account_for_unseen_ranks(step);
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
      kill_(std::move(kill), std::move(job), history_.record().job_action),
      killing_(scheduler, kill_, std::bind_front(&StallController::look_for_survivors, this)) {}

void StallController::note_stillness(Millis since_own_progress) {
    still_since_ = scheduler_.now() - std::min(since_own_progress, longest_duration);
    if (since_own_progress == 0ms && history_.is_stalled() && !surveying_) next_survey_ = still_since_ = {};
    if (exchange_.leads() && since_own_progress < settings_.shortest_limit() / 4)
        reporter_.note_clocks({.since_progress = since_own_progress, .since_busy = since_own_progress});
    schedule();
}

void StallController::schedule() {
    if (surveying_ || concluding_ || history_.is_condemned() || exchange_.deference() == forever)
        return timer_.stop();
    Instant due = std::max(next_survey_, still_since_ + settings_.shortest_limit() + exchange_.deference());
    // With the recorder, a deadlock of some ranks shows even while this node's progress.
    if (settings_.trace && exchange_.leads()) due = std::min(due, last_survey_ + settings_.timeout / 2);
    timer_.start(elapsed(scheduler_.now(), due) + 1ms);
}

void StallController::wake() {
    if (concluding_) return;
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
    const bool acts = exchange_.leads() && !concluding_;
    if (acts && history_.has_passed(step, ruling)) {
        history_.note_passing(scheduler_.now(), step.clocks.since_progress);
        reporter_.write(stamped_record(), patience_with_disk, [](const Whereabouts&) {});
        say(warnings_.on_passing(history_.record()), history_.record(), {}, [] {});
    }
    history_.note_lasting(ruling, scheduler_.now());

    const bool is_news = acts && history_.is_news(ruling);
    // Asking again also goes round a silent node, to those below it.
    if (is_news && !confirmed && (ruling.due == Due::kill || !ruling.doubts.empty())) return survey(true);
    plan_next_survey(step, ruling);
    if (is_news) return report(step, ruling);
    if (acts && history_.note_partial_deadlock(step))
        return tell(partial_deadlock_message(stamped_record()), [this] { go_on(); });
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
    history_.record().message = stall_message(stamped_record(), ruling, settings_);
    if (!history_.is_condemned()) return warn();
    if (!settings_.ends_job()) return condemn();
    look_up_job([](bool) {});
    kill_.job().plan(history_.record(), [this](const JobPlan& plan) {
        if (concluding_) return;
        kill_.set_plan(plan);
        history_.record().message.push_back(describe_plan(plan, history_.record(), settings_));
        condemn();
    });
}

void StallController::warn() {
    const Record record = stamped_record();
    reporter_.write(record, patience_with_disk_before_a_message, [=, this](const Whereabouts& where) {
        const Lines lines = warnings_.to_say(record);
        if (!lines.empty()) reporter_.announce(record);
        say(lines, record, lines.size() > 1 ? where : Whereabouts(), [this] {
            if (!history_.record().time_limit_at) look_up_job([](bool) {});
            go_on();
        });
    });
}

void StallController::condemn() {
    const Record record = stamped_record();
    const auto kill = [this] {
        end_launch();
        if (!history_.record().time_limit_at) look_up_job([](bool) {});
        go_on();
    };
    reporter_.write(record, patience_with_disk_before_a_message, [=, this](const Whereabouts& where) {
        reporter_.announce(record);
        say(record.message, record, where, [=, this] {
            // Slurm takes no comment on a job that has ended.
            return settings_.comment == CommentField::off ? kill() : kill_.job().comment(record, kill);
        });
    });
}

void StallController::say(Lines lines, const Record& record, const Whereabouts& where, Callback done) {
    if (settings_.action == OnStall::record || (lines.empty() && where.trouble.empty())) return done();
    const std::string help_url = lines.size() > 1 ? settings_.help_url : "";
    reporter_.say(message_text(std::move(lines), record, where, help_url), std::move(done));
}

void StallController::tell(Lines message, Callback done) {
    history_.record().message = std::move(message);
    const Record record = stamped_record();
    reporter_.write(record, patience_with_disk_before_a_message,
                    [this, record, done = std::move(done)](const Whereabouts& where) {
                        say(record.message, record, where, done);
                    });
}

void StallController::end_launch() {
    reporter_.note_told_of_kill();
    if (!settings_.signal || concluding_) return killing_.start_in(0ms);
    // This one is not repeated: a second signal could spoil the checkpoint that the first began.
    early_signal_ = make_signal(exchange_, settings_.signal->number);
    early_signal_->attempt([](const Action::Outcome& outcome) {
        if (!outcome.holds()) log_notice(outcome.error);
    });
    killing_.start_in(settings_.signal->lead);
}

void StallController::look_for_survivors(Millis since_kill, const std::string& error) {
    if (history_.kill_failed()) return;
    exchange_.survey({.patience = patience_with_nodes_in_doubt}, [=, this](View step) {
        number_spawned_ranks(step);
        if (!concluding_ && history_.note_survivors(step, since_kill, error))
            tell(failed_kill_message(stamped_record()), [] {});
    });
}

void StallController::stop() {
    concluding_ = true;
    killing_.stop();
}

void StallController::go_on() {
    surveying_ = false;
    schedule();
}

void StallController::conclude(View whole, Callback done) {
    stop();

    settle_ranks(whole);
    // The ranks have left at the early signal.
    if (kill_.awaits_job())
        return kill_.end_job(
            [this, whole = std::move(whole), done = std::move(done)](const Action::Outcome& outcome) {
                if (!outcome.holds()) history_.record().job_action = JobAction::none;
                finish(whole, false, done);
            });
    const bool was_requeued = settings_.action == OnStall::requeue && history_.record().restart_count > 0;
    const bool knows_enough = history_.is_condemned() ? history_.record().time_limit_at.has_value()
                                                      : !history_.ever_stalled() && !was_requeued &&
                                                            !may_have_been_cancelled(whole);
    if (knows_enough) return finish(whole, false, done);
    look_up_job([this, whole = std::move(whole), done = std::move(done)](bool from_outside) {
        finish(whole, from_outside, done);
    });
}

void StallController::finish(const View& whole, bool job_ended_from_outside, const Callback& done) {
    history_.note_end(whole, job_ended_from_outside, scheduler_.now());
    history_.record().ended_at = wall_time_now();
    const Record record = stamped_record();
    const bool is_explained = record.verdict == Verdict::failed && !record.findings.empty() &&
                              record.findings.front().severity == Severity::error && involves_mpi(whole);
    const bool is_wanted = !settings_.keeps_only_trouble || record.verdict != Verdict::healthy;
    const bool is_kept =
        (!settings_.report_dir.empty() && is_wanted) || settings_.asked || history_.ever_stalled();
    if (is_explained && is_kept) return tell(failure_message(record), done);
    if (is_explained) return say(failure_message(record), record, {}, done);
    if (!is_kept) return done();
    reporter_.write(record, patience_with_disk, [=, this](const Whereabouts& where) {
        if (where.trouble.empty() || history_.is_condemned()) return done();
        say({}, record, where, done);
    });
}

void StallController::look_up_job(std::function<void(bool)> done) {
    using State = std::optional<slurm::JobState>;
    const auto take = [this, done = std::move(done)](const State& state) {
        if (state) describe_job_in(history_.record(), *state);
        if (state && concluding_ && !history_.is_condemned()) history_.record().ended_by = state->ended_by;
        done(state && !state->ended_by.empty());
    };
    reporter_.look_up_job(scheduler_.with_deadline<State>(
        patience_with_slurmctld, [] { return State(); }, take));
}

const Record& StallController::stamped_record() {
    Record& record = history_.record();
    record.id = reporter_.record_id();
    record.updated_at = wall_time_now();
    return record;
}

void StallController::snapshot(std::function<void(const Record&)> done) {
    exchange_.survey({.patience = patience_with_nodes_in_doubt, .every_stack = true},
                     [this, done = std::move(done)](View step) {
                         settle_ranks(step);
                         stamped_record();
                         done(history_.snapshot(step, rule(step, settings_)));
                     });
}

}  // namespace pmix_watch
