#include "settings/items.h"

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr std::string_view list_names = "partitions partition qos account user";

// Closes the gaps around '=' and '@', so that each setting's name and value are one word.
std::string tightened(std::string_view text) {
    std::string tight;
    for (const std::string_view word : words(text)) {
        const bool joins =
            tight.empty() || contains("=@", word.substr(0, 1)) || tight.back() == '=' || tight.back() == '@';
        if (!joins) tight += ' ';
        tight += word;
    }
    return tight;
}

// A word that starts with a digit is never taken for a new timeout here: "idle=1h 30" must be an error.
bool continues_duration(std::string_view value, std::string_view word) {
    const std::string duration(split(value, '@').back());
    return parse_duration(duration + ' ' + std::string(word)) ||
           (parse_duration(duration) && contains("0123456789", word.substr(0, 1)));
}

// "1,5h" and "1,000" must be errors, not one timeout that replaces another.
bool splits_a_timeout(const Item& before_comma, std::string_view word) {
    return (before_comma.name.empty() || before_comma.name == "timeout") &&
           parse_number<uint32_t>(before_comma.value) && contains("0123456789", word.substr(0, 1));
}

}  // namespace

// Commas and spaces both separate settings, but "1h 30m" and "partitions=a,b" stay whole.
std::vector<Item> itemize(std::string_view text) {
    std::vector<Item> items;
    const std::string tight = tightened(unquoted(text));
    for (const std::string_view piece : split(tight, ',')) {
        bool after_comma = true;
        for (const std::string_view word : words(piece)) {
            const size_t equals = word.find('=');
            const bool in_list = !items.empty() && has_word(list_names, items.back().name) && after_comma;
            if (equals != std::string_view::npos && equals > 0) {
                std::string name = lower_case(word.substr(0, equals));
                std::replace(name.begin(), name.end(), '-', '_');
                items.push_back({name, std::string(unquoted(word.substr(equals + 1)))});
            } else if (in_list || (!after_comma && continues_duration(items.back().value, word))) {
                items.back().value += ' ' + std::string(word);
            } else if (!items.empty() && splits_a_timeout(items.back(), word)) {
                items.back().value += ',' + std::string(word);
            } else {
                items.push_back({"", std::string(word)});
            }
            after_comma = false;
        }
    }
    return items;
}

}  // namespace pmix_watch
