// The rule of docs/dev/rule.md: is this a stall, of what kind, and what is due?
// Like everything in this folder it is a pure function of its arguments.
#pragma once

#include <string>
#include <vector>

#include "judge/restraints.h"
#include "model/verdict.h"
#include "settings/settings.h"

namespace pmix_watch {

inline constexpr int timeouts_for_the_unseen = 6;

enum class Due : uint8_t { nothing, warning, kill };

struct Ruling {
    std::optional<Stall> stall;  // however young
    Millis stalled_for{};        // whatever its kinds were; Stall::duration counts only the present one
    Millis clock{};              // that duration, but from the last advance at most
    Millis limit = forever;      // of its kind
    bool is_outside = false;     // nobody waits, so the limit is that of outside=
    bool is_asleep = false;      // or that of asleep=, which comes no later
    Due due = Due::nothing;
    bool paused = false;
    bool is_spared = false;           // by a restraint that the settings could lift
    std::string barred_by;            // what the admins have done to switch kills off
    std::vector<std::string> doubts;  // any of these turns a kill into a warning
    std::string reason_to_wait;       // where that has made the limit longer than its setting
    std::string advance;              // who reads or writes what, while that stops the clock
    Millis recheck{};                 // nothing more can fall due sooner

    bool may_kill(const Settings& settings) const {
        return settings.kills() && !is_spared && barred_by.empty();
    }
};

// Due::kill does not depend on action=warn, which leaves out only the last step.
Ruling rule(const View& step, const Settings& settings);

// Whether some rank reads or writes new data just now.
bool advances(const View& step, const Settings& settings);
std::string describe_advance(const View& step);

Millis limit_of(StallKind kind, const Settings& settings);

// How late past a limit a stall may be acted on.
Millis tolerance(Millis limit);

}  // namespace pmix_watch
