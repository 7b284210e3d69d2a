#include "cli/base/times.h"

#include <fmt/core.h>

#include <ctime>

#include "base/text.h"
#include "record/reader.h"

namespace pmix_watch::cli {
namespace {

using std::chrono::seconds;

tm local_parts(WallTime time) {
    const time_t whole = std::chrono::floor<seconds>(time).time_since_epoch().count();
    tm parts{};
    localtime_r(&whole, &parts);
    return parts;
}

bool is_real_date(const tm& parts) {
    using namespace std::chrono;
    return (year(parts.tm_year + 1900) / month(parts.tm_mon + 1) / day(parts.tm_mday)).ok();
}

WallTime from_local(tm parts) {
    parts.tm_isdst = -1;
    return WallTime(seconds(mktime(&parts)));
}

// "now", "now-7days", "now + 1h"
std::optional<WallTime> parse_relative(std::string_view rest, WallTime now) {
    if (rest.empty()) return now;
    const auto distance = parse_age(rest.substr(1));
    if (!distance || !contains("+-", rest.substr(0, 1))) return std::nullopt;
    return rest.front() == '-' ? now - *distance : now + *distance;
}

std::optional<WallTime> parse_named_time(std::string_view word, tm today) {
    constexpr std::pair<std::string_view, int> hours[] = {{"yesterday", -24}, {"today", 0}, {"midnight", 0},
                                                          {"noon", 12},       {"fika", 15}, {"teatime", 16},
                                                          {"tomorrow", 24}};
    for (const auto& [name, hour] : hours) {
        today.tm_hour = hour;
        if (name == word) return from_local(today);
    }
    return std::nullopt;
}

// Digits alone are MMDD, MMDDYY or YYYYMMDD. strptime would also read "123" as one of them.
const char* compact_date_format(size_t digits) {
    return digits == 4 ? "%m%d" : digits == 6 ? "%m%d%y" : "%Y%m%d";
}

std::optional<WallTime> parse_calendar_time(const std::string& text, const tm& today) {
    const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    if (digits == 0) return std::nullopt;
    for (const std::string date : {"%Y-%m-%d", "%m/%d/%y", "%m/%d/%Y", "%m/%d", "%m.%d.%y", "%m.%d",
                                   "%Y/%m/%d", compact_date_format(digits), ""})
        for (const char* separator : {" ", "t", "-"})
            for (const char* clock : {"", "%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"}) {
                tm parts = today;
                const char* end = strptime(text.c_str(), (date + separator + clock).c_str(), &parts);
                if (end == nullptr || *end != '\0') continue;
                if (is_real_date(parts) && parts.tm_year >= 70) return from_local(parts);
            }
    return std::nullopt;
}

}  // namespace

std::optional<WallTime> parse_time(std::string_view text, WallTime now) {
    const std::string lower = lower_case(trimmed(text));
    if (lower.empty()) return std::nullopt;
    if (const auto zoned = parse_timestamp(lower)) return zoned;
    if (lower.starts_with("now")) return parse_relative(trimmed(std::string_view(lower).substr(3)), now);
    tm today = local_parts(now);
    today.tm_hour = today.tm_min = today.tm_sec = 0;
    if (const auto named = parse_named_time(lower, today)) return named;
    return parse_calendar_time(lower, today);
}

std::optional<Millis> parse_age(std::string_view text) {
    const std::string lower = lower_case(trimmed(text));
    for (const std::string_view unit : {"w", "week", "weeks"}) {
        if (!lower.ends_with(unit)) continue;
        const auto days = parse_duration(lower.substr(0, lower.size() - unit.size()) + 'd');
        return days ? std::optional(*days * 7) : std::nullopt;
    }
    return parse_duration(lower);
}

std::string local_text(WallTime time) {
    const tm parts = local_parts(time);
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", parts.tm_year + 1900, parts.tm_mon + 1,
                       parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

std::string elapsed_text(Millis duration) {
    const int64_t whole = std::max<int64_t>(duration.count() / 1000, 0);
    const std::string clock =
        fmt::format("{:02}:{:02}:{:02}", whole / 3600 % 24, whole / 60 % 60, whole % 60);
    return whole < 86400 ? clock : fmt::format("{}-{}", whole / 86400, clock);
}

std::string rounded_text(Millis duration) {
    const Millis step(duration >= seconds(60) ? 1000 : duration >= seconds(1) ? 100 : 1);
    return format_duration(duration / step * step);
}

}  // namespace pmix_watch::cli
