#include "cli/summary/limit_trial.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/base/failure.h"
#include "cli/base/times.h"
#include "cli/records/selection.h"
#include "cli/records/stalls.h"
#include "cli/summary/tally.h"
#include "model/names.h"
#include "settings/settings.h"

namespace pmix_watch::cli {
namespace {

using namespace std::chrono_literals;

constexpr StallKind stall_kinds[] = {StallKind::deadlock, StallKind::idle, StallKind::busy};
constexpr size_t most_steps_named = 5;

// By how much the stall outlasted the first limit that it reached.
std::optional<Millis> time_past(StallLengths lengths, StallLengths limits) {
    std::optional<Millis> past;
    for (const StallKind kind : stall_kinds)
        if (lengths.of(kind) >= limits.of(kind))
            past = std::max(past.value_or(0ms), lengths.of(kind) - limits.of(kind));
    return past;
}

Millis round_limit_above(Millis length) {
    const Millis unit = length < 1min ? 1s : length < 1h ? Millis(1min) : Millis(10min);
    return (length / unit + 1) * unit;
}

Millis timeout_of(const Record& record) {
    const auto text = record.settings.find("timeout");
    return parse_duration(text != record.settings.end() ? text->second : "").value_or(Settings().timeout);
}

// The first release wrote no runtime.
bool could_stall(const Record& record) {
    const auto is_blind = [](const Finding& finding) { return is_any_of(finding, {Code::not_observable}); };
    return longest_stall(record) != nullptr ||
           ((!record.runtime.empty() || record.wireup.connected > 0) && record.missing_nodes.empty() &&
            std::ranges::none_of(record.findings, is_blind));
}

std::string limits_text(const StallLengths& limits) {
    return fmt::format("timeout={} idle={} busy={}", format_duration(limits.deadlock),
                       format_duration(limits.idle), format_duration(limits.busy));
}

}  // namespace

LimitTrial::LimitTrial(const std::string& limits) {
    if (trimmed(limits).empty()) return;
    Settings settings{.timeout = 0ms};
    std::vector<std::string> errors = apply_settings(settings, limits, Source::user);
    for (const Item& item : errors.empty() ? itemize(limits) : std::vector<Item>())
        if (item.name.empty() ? !parse_duration(item.value) : !has_word("timeout idle busy", item.name))
            errors.emplace_back("only timeout=, idle= and busy= can be tried");
    if (!errors.empty()) throw Failure(ExitCode::usage, "--try: " + errors.front());
    asked_ = {settings.timeout, settings.idle.value_or(forever), settings.busy.value_or(forever)};
}

void LimitTrial::add(const Record& record) {
    const Millis run_time = last_seen(record) - record.started_at;
    const bool was_killed = record.action == ActionTaken::killed;
    const bool has_stalled = longest_stall(record) != nullptr;
    // What a killed step had survived before still counts against a limit.
    if (has_stalled)
        stalled_.push_back({record.step_name(), record.node_count, run_time, passed_lengths(record),
                            was_killed ? StallLengths() : unended_lengths(record)});
    if (was_killed) return void(++killed_);
    const Millis timeout = timeout_of(record);
    if (!could_stall(record)) return void(++out_of_reach_);
    ++steps_by_timeout_[timeout];
    longest_unseen_ = std::max(longest_unseen_, std::min(timeout, run_time));
    if (run_time < timeout && !has_stalled) return void(++out_of_reach_);
    ++steps_;
    stalled_steps_ += has_stalled ? 1 : 0;
    stalled_now_ += record.stall && !record.ended_at ? 1 : 0;
    node_seconds_ += node_seconds(record.node_count, run_time);
    users_.insert(record.uid);
}

StallLengths LimitTrial::longest_passed() const {
    StallLengths longest;
    for (const StalledStep& step : stalled_) longest.merge(step.passed);
    return longest;
}

// A stall can turn into a livelier kind between two surveys, and its clock then has all the time so far.
StallLengths LimitTrial::lowest_harmless() const {
    const StallLengths longest = longest_passed();
    const Millis usual = trial_timeout(), deadlock = std::max(longest.deadlock, longest_unseen_);
    // A stall that went unrecorded was shorter than its bound, while a recorded one reached its length.
    const bool usual_would_harm = longest.deadlock >= usual || longest_unseen_ > usual;
    const Millis timeout = usual_would_harm ? round_limit_above(deadlock) : usual;
    const Millis idle = std::max(longest.idle, timeout);
    Millis busy = std::max(idle, 6 * timeout);
    for (const StalledStep& step : stalled_) {
        const bool changed_kind = step.passed.idle > 0ms || step.passed.deadlock > 0ms;
        busy = std::max(busy, step.passed.busy + (changed_kind ? timeout : 0ms));
    }
    return {timeout, round_limit_above(idle), round_limit_above(busy)};
}

// Users may have set their own.
Millis LimitTrial::trial_timeout() const {
    const auto usual =
        std::ranges::max_element(steps_by_timeout_, {}, [](const auto& one) { return one.second; });
    return usual != steps_by_timeout_.end() ? usual->first : Settings().timeout;
}

std::string LimitTrial::effect_of(StallLengths limits) const {
    std::set<std::string> harmed;
    uint64_t went_on = 0, hung = 0;
    double lost = 0, saved = 0;
    for (const StalledStep& step : stalled_) {
        if (time_past(step.passed, limits)) {
            ++went_on;
            lost += node_seconds(step.nodes, step.run_time);
            harmed.insert(step.id);
        } else if (const auto past = time_past(step.unended, limits)) {
            ++hung;
            saved += node_seconds(step.nodes, *past);
        }
    }
    std::string text = table({{"Steps that would have been killed", std::to_string(went_on + hung)},
                              {"  of those, steps that went on by themselves", std::to_string(went_on)},
                              {"Node-hours saved on those that did not", node_hours(saved)},
                              {"Node-hours of work lost on those that did, at most", node_hours(lost)}},
                             "");
    std::vector<std::string> named(harmed.begin(), harmed.end());
    named.resize(std::min(named.size(), most_steps_named));
    if (!named.empty())
        text += "Went on: " + join(named, " ") + (named.size() < harmed.size() ? " ...\n" : "\n");
    if (std::min({limits.deadlock, limits.idle, limits.busy}) < longest_unseen_)
        text += fmt::format("These limits could kill more: a stall of under {} may have gone unrecorded.\n",
                            rounded_text(longest_unseen_));
    return text;
}

std::string LimitTrial::evidence() const {
    StallLengths longest = longest_passed();
    const auto passed =
        std::ranges::count_if(stalled_, [](const StalledStep& step) { return step.passed.longest() > 0ms; });
    std::string text =
        fmt::format("This rests on {} of {}, with {} node-hours. {} stalled, and {} went on after a stall.\n",
                    counted(steps_, "step"), counted(users_.size(), "user"), node_hours(node_seconds_),
                    stalled_steps_, passed);
    for (const StallKind kind : stall_kinds)
        if (longest.of(kind) > 0ms)
            text += fmt::format("The longest {} stall that passed took {}.\n", name(kind),
                                rounded_text(longest.of(kind)));
    if (longest_unseen_ > trial_timeout())
        text +=
            fmt::format("Some steps had a longer timeout, and may have stalled for up to {} unrecorded.\n",
                        rounded_text(longest_unseen_));
    if (stalled_now_ > 0)
        text += "Still stalled when last seen, and may yet go on: " + counted(stalled_now_, "step") + ".\n";
    return text + left_out() + (asked_ ? "" : confidence());
}

std::string LimitTrial::left_out() const {
    std::string text;
    if (out_of_reach_ > 0)
        text += fmt::format(
            "Left out, since no limit could have killed them: {} that did not communicate, could "
            "not be watched, or ended within the timeout.\n",
            counted(out_of_reach_, "step"));
    if (killed_ > 0)
        text += "Left out, since nobody knows how they would have ended: " + counted(killed_, "killed step") +
                ".\n";
    return text;
}

// The rule of three: no case in n tries puts the rate below 3/n, at 95%.
std::string LimitTrial::confidence() const {
    if (steps_ < 100) return "That is too few steps to choose limits by.\n";
    return fmt::format(
        "If later steps are like these, fewer than 1 in {} would be harmed, at 95% confidence.\n",
        steps_ / 3);
}

std::string LimitTrial::report() const {
    if (steps_ == 0) return "\nThere is no step to try limits on.\n" + left_out();
    StallLengths limits = asked_.value_or(lowest_harmless());
    if (limits.deadlock == 0ms) limits.deadlock = trial_timeout();
    return fmt::format("\n{} {}\n\n{}\n{}",
                       asked_ ? "With" : "The lowest limits that would have harmed nobody:",
                       limits_text(limits), effect_of(limits), evidence());
}

}  // namespace pmix_watch::cli
