#include "record/writer.h"

#include <ctime>

#include "record/json_fields.h"
#include "record/ordered_json.h"

namespace pmix_watch {
namespace {

struct Writer {
    using Json = OrderedJson;
    Json object = Json::object();

    template <class T>
    void operator()(const char* key, T& value, json::Form form = {}) {
        if (form.if_empty == json::Form::IfEmpty::kept || !is_empty(value))
            object[key] = json_of(value);
        else if (form.if_empty == json::Form::IfEmpty::null)
            object[key] = nullptr;
    }

    template <class T>
    static bool is_empty(const T& value) {
        if constexpr (requires { value.empty(); })
            return value.empty();
        else if constexpr (requires { static_cast<bool>(value); })
            return !static_cast<bool>(value);
        return false;
    }

    static Json json_of(Millis duration) { return static_cast<double>(duration.count()) / 1000; }
    static Json json_of(Fraction share) { return share.thousandths / 1000.0; }
    static Json json_of(WallTime time) { return utc_text(time); }

    template <class T>
    static Json json_of(std::optional<T>& value) {
        return value ? json_of(*value) : Json();
    }

    template <class T>
    static Json json_of(std::vector<T>& values) {
        Json list = Json::array();
        for (T& value : values) list.push_back(json_of(value));
        return list;
    }

    template <class T>
    static Json json_of(T& value) {
        if constexpr (std::is_enum_v<T>) {
            return name(value);
        } else if constexpr (std::is_aggregate_v<T>) {
            Writer members;
            json::fields(members, value);
            return std::move(members.object);
        } else {
            return value;
        }
    }
};

}  // namespace

std::string utc_text(WallTime time) {
    const int64_t millis = time.time_since_epoch().count();
    const time_t whole = millis / 1000;
    tm parts{};
    gmtime_r(&whole, &parts);
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                       parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, millis % 1000);
}

std::string record_json(Record record) {
    Writer writer;
    writer.object["schema_version"] = record_schema_version;
    json::fields(writer, record);
    return writer.object.dump(2, ' ', false, Writer::Json::error_handler_t::replace) + '\n';
}

}  // namespace pmix_watch
