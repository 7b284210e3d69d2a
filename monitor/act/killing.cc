#include "act/killing.h"

#include <algorithm>

#include "base/log.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr Millis pause_after_failure = 1s;
constexpr Millis pause_after_success = 4s;
constexpr Millis longest_pause_between_kills = 1min;
// Freeing a node's memory and devices can take many seconds. By default Slurm gives up after 60.
constexpr Millis time_to_die = 25s;

}  // namespace

void Killing::start_in(Millis lead) {
    first_try_ = scheduler_.now() + lead;
    timer_.start(lead);
}

void Killing::attempt() {
    if (stopped_) return;
    kill_.attempt([this](const Action::Outcome& outcome) {
        if (stopped_) return;
        if (!outcome.holds()) log_notice("the kill failed, and will be tried again: " + outcome.error);
        pause_ = std::clamp(2 * pause_, outcome.holds() ? pause_after_success : pause_after_failure,
                            longest_pause_between_kills);
        timer_.start(pause_);
        if (const Millis age = elapsed(first_try_, scheduler_.now()); age >= time_to_die)
            overdue_(age, outcome.error);
    });
}

}  // namespace pmix_watch
