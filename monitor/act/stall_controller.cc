#include "act/stall_controller.h"

#include <fmt/core.h>

#include "base/log.h"
#include "judge/deaths.h"
#include "judge/query.h"
#include "model/names.h"
#include "slurm/api.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr Millis patience_with_slurmctld = 500ms;
constexpr Millis patience_with_disk_before_a_message = 1s;
constexpr Millis patience_with_disk = 3s;

bool is_in_doubt(const View& step) {
    return !step.missing.empty() || any_rank(step, [](const Condition& rank) { return !rank.doubt.empty(); });
}

// A plain program that fails by itself needs no question to slurmctld.
bool may_have_been_cancelled(const View& step) {
    const auto death = first_death(step);
    return something_failed(step) && (involves_mpi(step) || !death || came_from_outside(death->exit));
}

}  // namespace

Lead::Lead(Context& context, ExchangeNode& member, Reporter& reporter, Killer& killer, History history)
    : context_(context),
      member_(member),
      reporter_(reporter),
      killer_(killer),
      history_(std::move(history)) {}

void Lead::note_stillness(Millis since_own_progress) {
    still_since_ = Clock::now() - std::min(since_own_progress, longest_duration);
    if (since_own_progress == 0ms && history_.is_stalled() && !surveying_) next_survey_ = still_since_ = {};
    schedule();
}

void Lead::schedule() {
    if (surveying_ || concluding_ || history_.was_killed() || member_.deference() == forever)
        return timer_.stop();
    Instant due =
        std::max(next_survey_, still_since_ + context_.settings().shortest_limit() + member_.deference());
    // With the recorder, a deadlock of some ranks shows even while this node's progress.
    if (context_.settings().trace && member_.leads())
        due = std::min(due, last_survey_ + context_.settings().timeout / 2);
    timer_.start(elapsed(Clock::now(), due) + 1ms);
}

void Lead::wake() {
    surveying_ = true;
    if (member_.leads()) return survey(false);
    member_.challenge([this] {
        surveying_ = false;
        next_survey_ = Clock::now() + (member_.leads() ? 0ms : context_.settings().shortest_limit());
        schedule();
    });
}

void Lead::survey(bool confirming) {
    const Millis patience = doubt_pause_ > 0ms ? patience_with_nodes_in_doubt : patience_with_nodes;
    member_.survey({.patience = patience, .confirming = confirming},
                   [=, this](View step) { judge(std::move(step), confirming); });
}

void Lead::judge(View step, bool confirmed) {
    last_survey_ = Clock::now();
    account_for_unseen_ranks(step);
    const Ruling ruling = rule(step, context_.settings());
    const bool acts = member_.leads() && !concluding_;
    if (acts && history_.has_passed(step, ruling)) note_passing();
    history_.note_lasting(ruling);

    const bool is_news = acts && history_.is_news(ruling);
    // Asking again also goes round a silent node, to those below it.
    if (is_news && !confirmed && (ruling.due == Due::kill || !ruling.doubts.empty())) return survey(true);
    plan_next_survey(step, ruling);
    if (is_news) return report(step, ruling);
    if (acts && history_.note_partial_deadlock(step)) return report_partial_deadlock(step);
    surveying_ = false;
    schedule();
}

// Doubt may clear at any moment, so it is looked at again soon, and then ever more rarely.
void Lead::plan_next_survey(const View& step, const Ruling& ruling) {
    const Millis limit = context_.settings().shortest_limit();
    doubt_pause_ =
        is_in_doubt(step) ? std::min(limit, std::max(2 * doubt_pause_, tolerance(limit) / 4)) : 0ms;
    next_survey_ =
        Clock::now() + (doubt_pause_ > 0ms ? std::min(doubt_pause_, ruling.recheck) : ruling.recheck);
}

void Lead::report(const View& step, const Ruling& ruling) {
    history_.note_stall(step, ruling);
    const Record record = stamped_record();
    log_notice(fmt::format("step {} of uid {} has stalled, and is {}", record.id.text(), record.uid,
                           name(record.action)));
    reporter_.write(record, patience_with_disk_before_a_message,
                    [=, this, speaker = step.speaker](const Whereabouts& where) {
                        reporter_.run_hook(record);
                        reporter_.say(stall_message(record, ruling, context_.settings(), where), speaker,
                                      [this] {
                                          if (history_.was_killed() && !concluding_) killer_.end_launch();
                                          if (!history_.record().time_limit_at) look_up_job([](bool) {});
                                          surveying_ = false;
                                          schedule();
                                          context_.review();
                                      });
                    });
}

void Lead::report_partial_deadlock(const View& step) {
    const Record record = stamped_record();
    reporter_.write(record, patience_with_disk_before_a_message,
                    [=, this, speaker = step.speaker](const Whereabouts& where) {
                        reporter_.say(partial_deadlock_message(record, where), speaker, [this] {
                            surveying_ = false;
                            schedule();
                        });
                    });
}

void Lead::note_passing() {
    history_.note_passing(Clock::now());
    reporter_.write(stamped_record(), patience_with_disk, [](const Whereabouts&) {});
}

void Lead::conclude(View whole, Callback done) {
    concluding_ = true;
    timer_.stop();
    const bool is_mpirun = member_.tree().self().launch != 0;
    const bool launched_nothing = is_mpirun && whole.groups.empty() &&
                                  member_.tree().daemon_steps().empty() && !history_.ever_stalled() &&
                                  !has_fact(whole, Topic::ranks_unseen);
    if (has_fact(whole, Topic::hosts_launcher) || launched_nothing) return done();

    account_for_unseen_ranks(whole);
    const bool knows_enough = history_.was_killed()
                                  ? history_.record().time_limit_at.has_value()
                                  : !history_.ever_stalled() && !may_have_been_cancelled(whole);
    if (knows_enough) return finish(whole, false, done);
    look_up_job([this, whole = std::move(whole), done = std::move(done)](bool from_outside) {
        finish(whole, from_outside, done);
    });
}

void Lead::finish(const View& whole, bool job_ended_from_outside, const Callback& done) {
    history_.note_end(whole, job_ended_from_outside, Clock::now());
    history_.record().ended_at = wall_time_now();
    const Record record = stamped_record();
    const bool is_explained = record.verdict == Verdict::failed && !record.findings.empty() &&
                              record.findings.front().severity == Severity::error && involves_mpi(whole);
    const Settings& settings = context_.settings();
    if (settings.report_dir.empty() && !settings.asked && !history_.ever_stalled()) {
        if (!is_explained) return done();
        return reporter_.say(failure_message(record, {}), whole.speaker, done);
    }
    reporter_.write(record, is_explained ? patience_with_disk_before_a_message : patience_with_disk,
                    [=, this, speaker = whole.speaker](const Whereabouts& where) {
                        if (is_explained) return reporter_.say(failure_message(record, where), speaker, done);
                        if (where.trouble.empty() || history_.was_killed()) return done();
                        reporter_.say(whereabouts_message(record, where), std::nullopt, done);
                    });
}

void Lead::look_up_job(std::function<void(bool)> done) {
    using State = std::optional<slurm::JobState>;
    const auto take = lifeline_.guard([this, done = std::move(done)](const State& state) {
        if (state && state->time_limit_at)
            history_.record().time_limit_at = WallTime(std::chrono::seconds(*state->time_limit_at));
        done(state && state->ended_from_outside);
    });
    in_background([job = context_.step.started.job] { return slurm::job_state(job); },
                  with_deadline<State>(
                      patience_with_slurmctld, [] { return State(); }, take));
}

// An mpirun's record is named after its daemons' step, which is the one that sacct lists.
const Record& Lead::stamped_record() {
    Record& record = history_.record();
    record.updated_at = wall_time_now();
    const Tree& tree = member_.tree();
    if (tree.self().launch == 0 || std::exchange(named_, true)) return record;
    if (const auto daemon_step = tree.daemon_steps().begin(); daemon_step != tree.daemon_steps().end()) {
        record.id = {daemon_step->first.job, slurm::step_name(daemon_step->first.step)};
    } else {
        // Every node of the step may run launches of its own.
        const NodeSet& nodes = context_.step.nodes;
        record.id.launch = static_cast<uint32_t>(context_.launches_named++ * nodes.size() +
                                                 nodes.index_of(tree.self().node).value_or(0));
    }
    return record;
}

void Lead::snapshot(std::function<void(const Record&)> done) {
    member_.survey({.patience = patience_with_nodes_in_doubt, .every_stack = true},
                   [this, done = std::move(done)](View step) {
                       account_for_unseen_ranks(step);
                       stamped_record();
                       done(history_.snapshot(step, rule(step, context_.settings())));
                   });
}

}  // namespace pmix_watch
