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
    if (record.action == ActionTaken::killed) return void(++killed_);
    const Millis run_time = last_seen(record) - record.started_at;
    ++steps_;
    node_seconds_ += node_seconds(record.node_count, run_time);
    users_.insert(record.uid);
    if (const auto timeout = record.settings.find("timeout"); timeout != record.settings.end())
        ++steps_by_timeout_[parse_duration(timeout->second).value_or(Settings().timeout)];
    if (longest_stall(record) != nullptr)
        stalled_.push_back({record.step_name(), record.node_count, run_time, passed_lengths(record),
                            unended_lengths(record)});
}

StallLengths LimitTrial::longest_passed() const {
    StallLengths longest;
    for (const StalledStep& step : stalled_) longest.merge(step.passed);
    return longest;
}

// Lower limits would also cover the states in which no rank waits, of which a trial records nothing.
StallLengths LimitTrial::lowest_harmless() const {
    const StallLengths longest = longest_passed();
    const Millis timeout =
        longest.deadlock >= trial_timeout() ? round_limit_above(longest.deadlock) : trial_timeout();
    return {timeout, round_limit_above(std::max(longest.idle, timeout)),
            round_limit_above(std::max(longest.busy, 6 * timeout))};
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
    if (limits.deadlock < trial_timeout() || limits.idle <= limits.deadlock ||
        limits.busy <= 6 * limits.deadlock)
        text += fmt::format(
            "Limits this low could kill more: the trial saw no stall under {}, and an idle= of at most "
            "timeout, or a busy= of at most six,\nalso ends steps in which no rank waits.\n",
            format_duration(trial_timeout()));
    return text;
}

std::string LimitTrial::evidence() const {
    StallLengths longest = longest_passed();
    const auto passed =
        std::ranges::count_if(stalled_, [](const StalledStep& step) { return step.passed.longest() > 0ms; });
    std::string text =
        fmt::format("This rests on {} of {}, with {} node-hours. {} stalled, and {} of those went on.\n",
                    counted(steps_, "step"), counted(users_.size(), "user"), node_hours(node_seconds_),
                    stalled_.size(), passed);
    for (const StallKind kind : stall_kinds)
        if (longest.of(kind) > 0ms)
            text += fmt::format("The longest {} stall that passed took {}.\n", name(kind),
                                rounded_text(longest.of(kind)));
    if (killed_ > 0)
        text += "Left out, since nobody knows how they would have ended: " + counted(killed_, "killed step") +
                ".\n";
    // The rule of three: no case in n tries puts the rate below 3/n, at 95%.
    if (!asked_)
        text += steps_ < 100 ? "That is too few steps to choose limits by.\n"
                             : fmt::format(
                                   "If later steps are like these, fewer than 1 in {} would be harmed, at "
                                   "95% confidence.\n",
                                   steps_ / 3);
    return text;
}

std::string LimitTrial::report() const {
    if (steps_ == 0) return "\nThere is no step to try limits on.\n";
    StallLengths limits = asked_.value_or(lowest_harmless());
    if (limits.deadlock == 0ms) limits.deadlock = trial_timeout();
    return fmt::format("\n{} {}\n\n{}\n{}",
                       asked_ ? "With" : "The lowest limits that would have harmed nobody:",
                       limits_text(limits), effect_of(limits), evidence());
}

}  // namespace pmix_watch::cli
