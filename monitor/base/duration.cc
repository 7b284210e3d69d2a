#include "base/duration.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr int64_t second = 1000, minute = 60 * second, hour = 60 * minute, day = 24 * hour;

struct Unit {
    int64_t millis;
    std::string_view names;
};
constexpr Unit units[] = {{day, "d day days"},
                          {hour, "h hr hrs hour hours"},
                          {minute, "m min mins minute minutes"},
                          {second, "s sec secs second seconds"},
                          {1, "ms"}};

std::optional<int64_t> unit_named(std::string_view name) {
    for (const Unit& unit : units)
        for (const std::string_view known : words(unit.names))
            if (known == name) return unit.millis;
    return std::nullopt;
}

std::string_view take_while(std::string_view& text, std::string_view letters) {
    const std::string_view taken = text.substr(0, text.find_first_not_of(letters));
    text = trimmed(text.substr(taken.size()));
    return taken;
}

// Whole-number arithmetic, so that no locale and no rounding has a say.
std::optional<int64_t> scaled(std::string_view decimal, int64_t unit) {
    const auto parts = split(decimal, '.');
    if (parts.size() > 2 || decimal.empty() || decimal == ".") return std::nullopt;
    const auto whole = parts[0].empty() ? 0 : parse_number<uint32_t>(parts[0]);
    if (!whole) return std::nullopt;
    int64_t fraction = 0;
    int64_t scale = 1;
    for (const char digit : parts.size() == 2 ? parts[1].substr(0, 9) : "") {
        fraction = fraction * 10 + (digit - '0');
        scale *= 10;
    }
    return *whole * unit + fraction * unit / scale;
}

// "90", "1.5h", "1h 30min". Units must fall, and only a lone number may go without one.
std::optional<int64_t> parse_with_units(std::string_view text) {
    int64_t total = 0;
    std::optional<int64_t> previous;
    do {
        const std::string_view number = take_while(text, "0123456789.");
        const std::string_view name = take_while(text, "abcdefghijklmnopqrstuvwxyz");
        const auto unit = name.empty() && !previous && text.empty() ? second : unit_named(name);
        if (!unit || (previous && *unit >= *previous)) return std::nullopt;
        const auto amount = scaled(number, *unit);
        if (!amount) return std::nullopt;
        total += *amount;
        previous = unit;
    } while (!text.empty());
    return total;
}

// Slurm's MM:SS, HH:MM:SS, D-HH, D-HH:MM and D-HH:MM:SS.
std::optional<int64_t> parse_clock(std::string_view text) {
    const auto halves = split(text, '-');
    auto fields = split(halves.back(), ':');
    if (halves.size() > 2 || fields.size() > 3) return std::nullopt;
    const Unit* unit = fields.size() == 2 ? &units[2] : &units[1];
    if (halves.size() == 2) {
        fields.insert(fields.begin(), halves.front());
        unit = &units[0];
    }
    int64_t total = 0;
    for (const std::string_view field : fields) {
        const auto amount = parse_number<uint32_t>(trimmed(field));
        if (!amount) return std::nullopt;
        total += *amount * (unit++)->millis;
    }
    return total;
}

}  // namespace

std::optional<Millis> parse_duration(std::string_view text) {
    const std::string lower = lower_case(trimmed(text));
    const bool clock = lower.find_first_of(":-") != std::string::npos;
    const auto millis = clock ? parse_clock(lower) : parse_with_units(lower);
    if (!millis || Millis(*millis) > longest_duration) return std::nullopt;
    return Millis(*millis);
}

std::string format_duration(Millis duration) {
    if (duration > 6 * longest_duration) return "never";
    int64_t left = std::max<int64_t>(duration.count(), 0);
    std::string text;
    for (const Unit& unit : {units[0], units[1], units[2]}) {
        if (left >= unit.millis) text += std::to_string(left / unit.millis) + unit.names.front();
        left %= unit.millis;
    }
    if (left == 0 && !text.empty()) return text;
    text += std::to_string(left / second);
    if (left % second != 0) {
        const std::string digits = std::to_string(second + left % second);
        text += '.' + digits.substr(1, digits.find_last_not_of('0'));
    }
    return text + 's';
}

}  // namespace pmix_watch
