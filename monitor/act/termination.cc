#include "act/termination.h"

#include <fmt/core.h>

#include "act/kill.h"
#include "base/log.h"
#include "base/signals.h"
#include "judge/deaths.h"
#include "judge/query.h"
#include "judge/spawned.h"

namespace pmix_watch {
namespace {

using Says = Confirmation::Says;

constexpr Millis fresh_for = 1s;
constexpr Millis patience_with_a_halt = 1s;
constexpr Millis patience_with_a_rescue = 1500ms;
constexpr Millis first_look_in_grace = 200ms, slowest_look_in_grace = 5s;
constexpr Millis pause_after_failure = 1s;
// That a kill was accepted does not show that anything has died.
constexpr Millis pause_after_success = 4s;
constexpr Millis longest_pause_between_kills = 1min;
// Freeing a node's memory and devices can take many seconds. By default Slurm gives up after 60.
constexpr Millis time_to_die = 25s;

bool some_rank_fails(const View& step) {
    return std::ranges::any_of(facts_about<fact::Leaving>(step),
                               [](const auto& one) { return one.first.fails; });
}

}  // namespace

template <class Function>
auto Termination::unless_over(Function then) {
    return [this, then = std::move(then)](auto&&... arguments) {
        if (stage_ == Stage::condemned || stage_ == Stage::killing)
            then(std::forward<decltype(arguments)>(arguments)...);
    };
}

template <class Order>
void Termination::command(Order order, Millis patience, Callback done) {
    the_.exchange.command({.patience = patience, .what = order},
                          [done = std::move(done)](const Receipt&) { done(); });
}

void Termination::begin(const View& step, const Ruling& ruling) {
    stage_ = Stage::condemned;
    confirmation_.emplace(step, ruling, the_.settings);
    ends_job_ = the_.settings.ends_job();
    is_announced_ = told_of_delay_ = false;
    pause_ = 0ms;
    condemned_at_ = the_.scheduler.now();
    the_.job_ending.begin(has_finished(step));
    return ends_job_ ? the_.job_ending.make_plan(unless_over([this] { announce(); })) : announce();
}

void Termination::announce() {
    if (the_.job_ending.job_is_ending()) return leave_to_slurm();
    const auto& signal = the_.settings.signal;
    Lines message = the_.history.record().message;
    std::ranges::copy(the_.job_ending.untold_plan(), std::back_inserter(message));
    if (signal)
        message.push_back(fmt::format("Sending {} first; the kill follows in {}.",
                                      signal_name(signal->number), format_duration(signal->lead)));
    the_.reports.tell(std::move(message), unless_over([=, this] {
                          due_at_ = the_.scheduler.now() + (signal ? signal->lead : 0ms);
                          if (!signal)
                              return due_at_ - condemned_at_ < fresh_for && !lacks_plan() ? halt()
                                                                                          : attempt();
                          if (ends_job_) the_.reports.reporter().await_job(true);
                          // This one is not repeated: a second signal could spoil the checkpoint that the
                          // first began.
                          command(SignalRanks{signal->number}, patience_with_nodes_in_doubt,
                                  [this] { next_try_.start(first_look_in_grace); });
                      }));
}

void Termination::attempt() {
    const bool is_due = the_.scheduler.now() >= due_at_;
    const auto survey = unless_over([=, this] {
        the_.exchange.survey({.patience = patience_with_nodes_in_doubt, .confirming = is_due},
                             unless_over([this](View step) { confirm(std::move(step)); }));
    });
    return ends_job_ && (is_due || lacks_plan()) && stage_ == Stage::condemned
               ? the_.job_ending.make_plan(survey)
               : survey();
}

void Termination::confirm(View step) {
    settle_ranks(step);
    const Instant now = the_.scheduler.now();
    // Ranks that are dying look as if they progressed.
    if (stage_ == Stage::killing)
        return any_rank(step, is_progressing) && !something_failed(step) && step.missing.empty()
                   ? withdraw(step)
                   : halt();

    const Says says = confirmation_->of(step, elapsed(condemned_at_, now), now >= due_at_);
    if (says == Says::withdrawn) return withdraw(step);
    // The ranks' own exit codes say more than a kill's.
    if (says == Says::leaving && !ends_job_ && some_rank_fails(step))
        command(Release{}, patience_with_signals, [] {});
    else if (says != Says::wait && !lacks_plan())
        return halt();
    put_off(says == Says::wait || !lacks_plan() ? confirmation_->reason_to_wait()
                                                : "Only slurmctld can end the job, and it does not answer");
}

void Termination::put_off(const std::string& reason) {
    if (!reason.empty() && !std::exchange(told_of_delay_, true))
        the_.reports.say(
            {fmt::format("step {} is not killed for now. {}.", the_.reports.record().step_name(), reason)});
    if (ends_job_ && the_.settings.signal) the_.reports.reporter().await_job(true);
    const Instant now = the_.scheduler.now();
    pause_ = std::clamp(2 * pause_, first_look_in_grace, slowest_look_in_grace);
    next_try_.start(now < due_at_ ? std::min(pause_, elapsed(now, due_at_) + 1ms) : pause_);
}

void Termination::withdraw(const View& step) {
    stage_ = Stage::over;
    the_.history.note_reprieve();
    the_.reports.reporter().await_job(false);
    if (!is_announced_) the_.reports.reporter().announce(the_.reports.record());
    command(Release{}, patience_with_signals, [] {});
    on_reprieve_(step);
}

void Termination::leave_to_slurm() {
    stage_ = Stage::over;
    the_.reports.reporter().await_job(false);
    command(Release{}, patience_with_signals, [] {});
    if (the_.history.is_struck()) return;
    the_.history.note_reprieve();
    on_reprieve_(std::nullopt);
}

// Slurm changes a job's state before it signals, so one that still runs after the halt has started no
// handler.
void Termination::halt() {
    if (stage_ == Stage::condemned && the_.job_ending.job_is_ending()) return leave_to_slurm();
    if (ends_job_) the_.reports.reporter().await_job(true);
    const auto strike = unless_over([this] {
        note_strike();
        return ends_job_ ? end_job() : kill();
    });
    command(Halt{}, patience_with_a_halt, unless_over([=, this] {
                the_.reports.look_up_job(unless_over([=, this](bool is_ending) {
                    return is_ending ? leave_to_slurm() : command(Rescue{}, patience_with_a_rescue, strike);
                }));
            }));
}

void Termination::note_strike() {
    if (std::exchange(stage_, Stage::killing) == Stage::killing) return;
    due_at_ = the_.scheduler.now();
    pause_ = 0ms;
    the_.history.note_struck();
    the_.reports.reporter().note_told_of_kill();
}

void Termination::kill() {
    const auto kill = unless_over([this] {
        the_.kill.attempt(unless_over([this](const Action::Outcome& outcome) { retry(outcome); }));
    });
    if (std::exchange(is_announced_, true)) return kill();
    the_.reports.reporter().announce(the_.reports.record());
    the_.reports.write();
    // Slurm takes no comment on a job that has ended.
    the_.job.comment(comment_on(the_.reports.record(), JobAction::none), kill);
}

// Slurm ends what is left of its own job, and must be left to give that all of KillWait.
void Termination::end_job() {
    stage_ = Stage::ending_job;
    const auto settle = [this](worker::JobEnd end) {
        ends_job_ = false;
        is_announced_ = true;
        stage_ = end == worker::JobEnd::refused && !on_job_ended_ ? Stage::killing : Stage::over;
        if (stage_ == Stage::killing) kill();
        if (on_job_ended_) std::exchange(on_job_ended_, nullptr)();
    };
    const Callback carry_out = [=, this] { the_.job_ending.carry_out(settle); };
    return on_job_ended_ ? carry_out() : command(Strike{}, patience_with_signals, carry_out);
}

void Termination::retry(const Action::Outcome& outcome) {
    if (!outcome.holds()) log_notice("the kill failed, and will be tried again: " + outcome.error);
    pause_ = std::clamp(2 * pause_, outcome.holds() ? pause_after_success : pause_after_failure,
                        longest_pause_between_kills);
    next_try_.start(pause_);
    const Millis age = elapsed(due_at_, the_.scheduler.now());
    if (age < time_to_die || the_.history.kill_failed()) return;
    the_.exchange.survey({.patience = patience_with_nodes_in_doubt}, unless_over([=, this](View step) {
                             number_spawned_ranks(step);
                             if (the_.history.note_survivors(step, age, outcome.error))
                                 the_.reports.tell(failed_kill_message(the_.reports.record()), [] {});
                         }));
}

void Termination::conclude(const View& whole, Callback done) {
    const Stage stage = std::exchange(stage_, Stage::over);
    if (stage == Stage::ending_job) {
        on_job_ended_ = std::move(done);
        return;
    }
    if (stage != Stage::condemned) return done();
    the_.reports.look_up_job([=, this, done = std::move(done)](bool from_outside) {
        const auto settle = [=, this] {
            the_.reports.reporter().await_job(false);
            the_.reports.reporter().announce(the_.reports.record());
            done();
        };
        if (from_outside || !has_fact<fact::TookSignal>(whole)) {
            the_.history.note_reprieve();
            if (from_outside || something_failed(whole)) return settle();
            return the_.reports.say({fmt::format("step {} has ended by itself, and was not killed",
                                                 the_.reports.record().step_name())},
                                    {}, settle);
        }
        the_.history.note_struck();
        if (ends_job_) {
            on_job_ended_ = done;
            return end_job();
        }
        the_.job.comment(comment_on(the_.reports.record(), JobAction::none), [=, this] {
            if (something_failed(whole)) return settle();
            the_.reports.say(
                {fmt::format("step {} exited with 0 at the signal, which could not be prevented, so Slurm "
                             "counts it as a success",
                             the_.reports.record().step_name())},
                {}, settle);
        });
    });
}

}  // namespace pmix_watch
