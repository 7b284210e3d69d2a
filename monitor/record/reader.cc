#include "record/reader.h"

#include <iconv.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "record/json_fields.h"

namespace pmix_watch {
namespace {

using Json = nlohmann::json;

// Reads one object. A missing or null member keeps its default, and a wrong one is named.
class Reader {
public:
    Reader(const Json& object, Detail detail) : object_(object), detail_(detail) {}

    template <class T>
    void operator()(const char* key, T& value, json::Form form = {}) {
        if (detail_ == Detail::outline && !form.in_outline) return;
        key_ = key;
        form_ = form;
        if (const auto member = object_.find(key); member != object_.end() && !member->is_null())
            read(*member, value);
        else if (form.required)
            throw BadRecord(fmt::format("damaged: \"{}\" is missing", key));
    }

private:
    void expect(bool holds, std::string_view what) const {
        if (!holds) throw BadRecord(fmt::format("damaged: \"{}\" is not {}", key_, what));
    }

    // Every string of a record passes here, so none can carry a control character further.
    std::string text(const Json& from) const {
        const size_t limit = form_.limit != 0 ? form_.limit : 4096;
        if (from.is_string()) return printable(from.get_ref<const std::string&>(), limit);
        return from.is_null() ? "" : printable(from.dump(), limit);
    }

    double real(const Json& from) const {
        expect(from.is_number() && from.get<double>() >= 0, "a number of 0 or more");
        return from.get<double>();
    }

    void read(const Json& from, std::string& value) const { value = text(from); }

    void read(const Json& from, bool& value) const {
        expect(from.is_boolean(), "true or false");
        value = from.get<bool>();
    }

    void read(const Json& from, Millis& value) const {
        expect(real(from) < 1e10, "a duration");
        value = Millis(std::llround(real(from) * 1000));
    }

    void read(const Json& from, Fraction& value) const {
        expect(real(from) <= 1, "a share from 0 to 1");
        value = {static_cast<uint32_t>(std::lround(real(from) * 1000))};
    }

    void read(const Json& from, WallTime& value) const {
        const auto time = parse_timestamp(text(from));
        expect(time.has_value(), "a time such as 2026-01-31T12:00:00Z");
        value = time.value_or(value);
    }

    void read(const Json& from, std::map<std::string, std::string>& values) const {
        expect(from.is_object(), "an object");
        for (const auto& [key, value] : from.get_ref<const Json::object_t&>())
            values[printable(key)] = text(value);
    }

    template <class T>
    void read(const Json& from, std::optional<T>& value) const {
        read(from, value.emplace());
    }

    template <class T>
    void read(const Json& from, std::vector<T>& values) const {
        expect(from.is_array(), "a list");
        if (from.size() > longest_record_list)
            throw BadRecord(fmt::format("\"{}\" has more than {} entries", key_, longest_record_list));
        for (const Json& element : from) read(element, values.emplace_back());
    }

    template <class T>
    void read(const Json& from, T& value) const {
        if constexpr (std::is_enum_v<T>) {
            const auto known = named<T>(text(from));
            if (!known) expect(form_.open_ended, "one of: " + std::string(names_of<T>));
            value = known.value_or(value);
        } else if constexpr (std::is_integral_v<T>) {
            // Tools that hold numbers as doubles write 4711.0 or 4.711e3.
            const double number = real(from);
            const auto most =
                static_cast<double>(form_.limit != 0 ? form_.limit : std::numeric_limits<T>::max());
            expect(number == std::floor(number) && number <= std::min(most, 1e15), "a whole number in range");
            value = static_cast<T>(number);
        } else {
            expect(from.is_object() || from.is_null(), "an object");
            if constexpr (std::is_same_v<T, Group>) value.condition.stage = Stage::connected;
            Reader members(from, detail_);
            json::fields(members, value);
        }
    }

    const Json& object_;
    Detail detail_;
    const char* key_ = "";
    json::Form form_;
};

// The parser's callback could count this too, but with one it takes quadratic time over a list of objects.
void check_nesting(std::string_view document) {
    size_t depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < document.size(); ++at) {
        const char letter = document[at];
        if (letter == '\\') ++at;
        if (letter == '"') in_string = !in_string;
        if (in_string) continue;
        if ((letter == ']' || letter == '}') && depth > 0) --depth;
        if ((letter == '[' || letter == '{') && ++depth > deepest_record)
            throw BadRecord(fmt::format("nested more than {} deep", deepest_record));
    }
}

Json parse_json(std::string_view document) try {
    if (trimmed(document).empty()) throw BadRecord("empty");
    // The parser would take one for the end of the text.
    if (document.find('\0') != std::string_view::npos) throw BadRecord("damaged: it holds a NUL byte");
    check_nesting(document);
    return Json::parse(document);
} catch (const Json::exception& error) {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);  // the library's own code for it
    throw BadRecord("damaged: " + std::string(cause.substr(0, std::min<size_t>(cause.find("; last"), 200))));
}

}  // namespace

std::string as_utf8(std::string bytes) {
    if (bytes.starts_with("\xef\xbb\xbf")) return bytes.substr(3);
    if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;
    std::string text(bytes.size() * 2, '\0');
    char *in = bytes.data(), *out = text.data();
    size_t in_left = bytes.size(), out_left = text.size();
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == reinterpret_cast<iconv_t>(-1)) throw BadRecord("in UTF-16; save it as UTF-8");
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    if (in_left != 0) throw BadRecord("damaged: not valid UTF-16");
    return text.erase(text.size() - out_left);
}

Record parse_record(std::string_view document, Detail detail) {
    const Json object = parse_json(document);
    if (!object.contains("schema_version")) throw BadRecord("not a pmix-watch record");
    Reader reader(object, detail);
    int version = 0;
    reader("schema_version", version);
    if (version > record_schema_version)
        throw BadRecord(fmt::format("in the newer format {}, and this pmix-watch reads format {}: upgrade it",
                                    version, record_schema_version));
    Record record;
    json::fields(reader, record);
    record.past_stall_count = std::max<uint64_t>(record.past_stall_count, record.past_stalls.size());
    return record;
}

std::optional<WallTime> parse_timestamp(std::string_view text) {
    using namespace std::chrono;
    if (text.size() < 20 || !contains("Tt ", text.substr(10, 1))) return std::nullopt;
    // Not strptime, which works out the local zone each time: a scan parses 400,000 of these.
    bool all_numbers = true;
    const auto number = [&](size_t at, size_t digits) {
        const auto value = parse_number<uint16_t>(text.substr(at, digits));
        all_numbers &= value.has_value();
        return value.value_or(0);
    };
    const year_month_day date = year(number(0, 4)) / month(number(5, 2)) / day(number(8, 2));
    WallTime time = sys_days(date) + hours(number(11, 2)) + minutes(number(14, 2)) + seconds(number(17, 2));
    text.remove_prefix(19);
    if (text.front() == '.') {
        const size_t end = std::min(text.find_first_not_of("0123456789", 1), text.size());
        time += Millis(
            parse_number<int>((std::string(text.substr(1, end - 1)) + "000").substr(0, 3)).value_or(0));
        text.remove_prefix(end);
    }
    if (text != "Z" && text != "z") {
        if ((text.size() != 5 && text.size() != 6) || !contains("+-", text.substr(0, 1))) return std::nullopt;
        time -= (text.front() == '-' ? -1 : 1) * (hours(number(1, 2)) + minutes(number(text.size() - 2, 2)));
    }
    return all_numbers && date.ok() ? std::optional(time) : std::nullopt;
}

std::string ascii_json(std::string_view document) {
    const auto is_plain = [](char byte) { return static_cast<uint8_t>(byte) < 0x7f; };
    std::string text;
    for (auto next = document.begin(); next != document.end();) {
        const auto odd = std::find_if_not(next, document.end(), is_plain);
        std::remove_copy(next, odd, std::back_inserter(text), '\r');
        next = std::find_if(odd, document.end(), is_plain);
        const std::string escaped =
            Json(std::string(odd, next)).dump(-1, ' ', true, Json::error_handler_t::replace);
        text += escaped.substr(1, escaped.size() - 2);
    }
    return std::string(trimmed(text)) + '\n';
}

}  // namespace pmix_watch
