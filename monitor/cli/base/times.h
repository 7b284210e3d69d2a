// Times as sacct takes and prints them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "record/record.h"

namespace pmix_watch::cli {

inline constexpr std::string_view time_forms =
    "YYYY-MM-DD[THH:MM[:SS]], MM/DD[/YY][-HH:MM[:SS]], HH:MM[:SS], today, yesterday, noon, now or now-7days";

// A user's time, which is local unless it names a zone.
std::optional<WallTime> parse_time(std::string_view text, WallTime now);
// A duration, or a count of weeks.
std::optional<Millis> parse_age(std::string_view text);

std::string local_text(WallTime time);      // "2026-01-31T12:00:00"
std::string elapsed_text(Millis duration);  // "1-02:03:04"
std::string rounded_text(Millis duration);  // "10m1s", "2.5s", "0.012s"

}  // namespace pmix_watch::cli
