#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace pmix_watch {

using namespace std::chrono_literals;

using Millis = std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using WallTime = std::chrono::time_point<std::chrono::system_clock, Millis>;

// Longer than any limit, and small enough to add and multiply.
inline constexpr Millis forever = std::chrono::hours(24 * 365 * 1000);
inline constexpr Millis longest_duration = std::chrono::hours(24 * 365 * 10);

inline constexpr std::string_view duration_forms =
    "90 (seconds), 90s, 10m, 10min, 1.5h, 1h30m, MM:SS, HH:MM:SS or D-HH:MM:SS";

std::optional<Millis> parse_duration(std::string_view text);

// "10m", "1h30m", "2.5s" or "never". What it prints, parse_duration reads back, "never" aside.
std::string format_duration(Millis duration);

inline Millis elapsed(Instant from, Instant to) {
    return to > from ? std::chrono::duration_cast<Millis>(to - from) : Millis(0);
}

}  // namespace pmix_watch
