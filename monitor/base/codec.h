// The binary form of everything that pmix-watch's own processes tell each other.
// A type joins in by listing its members with PW_FIELDS. No such type contains itself, so input cannot nest.
// One with invariants also has well_formed(), and input that breaks them is refused.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

// clang-format off
#define PW_FIELDS(...)                              \
    auto fields() { return std::tie(__VA_ARGS__); } \
    auto fields() const { return std::tie(__VA_ARGS__); }
// clang-format on

namespace pmix_watch {
namespace codec {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool has_fields = requires(const T& value) {
    value.fields();
};
template <class T>
inline constexpr bool has_invariants = requires(const T& value) {
    value.well_formed();
};
template <class T>
inline constexpr bool is_map = requires {
    typename T::mapped_type;
};

// Leaves room to add durations and to take a few multiples of one.
inline constexpr int64_t most_ticks = INT64_MAX / 8;

class Writer {
public:
    template <class T>
    void put(const T& value) {
        if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
            put_number(static_cast<uint64_t>(value));
        } else if constexpr (std::is_same_v<T, std::string>) {
            put(value.size());
            bytes_ += value;
        } else if constexpr (has_fields<T>) {
            std::apply([this](const auto&... field) { (this->put(field), ...); }, value.fields());
        } else if constexpr (std::is_empty_v<T>) {
        } else if constexpr (is_a<T, std::chrono::duration>) {
            put(value.count());
        } else if constexpr (is_a<T, std::chrono::time_point>) {
            put(value.time_since_epoch());
        } else if constexpr (is_a<T, std::optional>) {
            put(value.has_value());
            if (value) put(*value);
        } else if constexpr (is_a<T, std::variant>) {
            put(value.index());
            std::visit([this](const auto& chosen) { this->put(chosen); }, value);
        } else if constexpr (is_a<T, std::pair>) {
            put(value.first);
            put(value.second);
        } else {
            put(value.size());
            for (const auto& element : value) put(element);
        }
    }

    std::string take() { return std::move(bytes_); }

private:
    void put_number(uint64_t number) {
        for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
        bytes_ += static_cast<char>(number);
    }

    std::string bytes_;
};

class Reader {
public:
    explicit Reader(std::string_view bytes) : rest_(bytes) {}

    template <class T>
    void get(T& value) {
        if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
            value = static_cast<T>(get_number());
        } else if constexpr (std::is_same_v<T, std::string>) {
            const size_t size = get_size();
            value = rest_.substr(0, size);
            rest_.remove_prefix(size);
        } else if constexpr (has_fields<T>) {
            std::apply([this](auto&... field) { (this->get(field), ...); }, value.fields());
            if constexpr (has_invariants<T>) intact_ = intact_ && value.well_formed();
        } else if constexpr (std::is_empty_v<T>) {
        } else if constexpr (is_a<T, std::chrono::duration>) {
            value = T(next<int64_t>());
            intact_ = intact_ && value.count() >= -most_ticks && value.count() <= most_ticks;
        } else if constexpr (is_a<T, std::chrono::time_point>) {
            value = T(next<typename T::duration>());
        } else if constexpr (is_a<T, std::optional>) {
            if (next<bool>()) value = next<typename T::value_type>();
        } else if constexpr (is_a<T, std::variant>) {
            get_alternative(value, get_number());
        } else if constexpr (is_a<T, std::pair>) {
            get(value.first);
            get(value.second);
        } else if constexpr (is_map<T>) {
            for (size_t left = get_size(); left > 0 && intact_; --left)
                value.insert(next<std::pair<typename T::key_type, typename T::mapped_type>>());
        } else {
            for (size_t left = get_size(); left > 0 && intact_; --left)
                value.insert(value.end(), next<typename T::value_type>());
        }
    }

    bool read_exactly() const { return intact_ && rest_.empty(); }

private:
    template <class T>
    T next() {
        T value{};
        get(value);
        return value;
    }

    template <size_t Index = 0, class Variant>
    void get_alternative(Variant& value, uint64_t wanted) {
        if constexpr (Index == std::variant_size_v<Variant>)
            intact_ = false;
        else if (wanted == Index)
            get(value.template emplace<Index>());
        else
            get_alternative<Index + 1>(value, wanted);
    }

    uint64_t get_number() {
        uint64_t number = 0;
        for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
            const auto byte = static_cast<uint8_t>(rest_.front());
            rest_.remove_prefix(1);
            number |= uint64_t{byte & 0x7fU} << shift;
            if (byte < 0x80) return number;
        }
        intact_ = false;
        return 0;
    }

    // Every element takes a byte at least, so a larger size is a lie.
    size_t get_size() {
        const uint64_t size = get_number();
        if (size <= rest_.size()) return size;
        intact_ = false;
        return 0;
    }

    std::string_view rest_;
    bool intact_ = true;
};

}  // namespace codec

template <class T>
std::string encode(const T& value) {
    codec::Writer writer;
    writer.put(value);
    return writer.take();
}

template <class T>
std::optional<T> decode(std::string_view bytes) {
    codec::Reader reader(bytes);
    T value{};
    reader.get(value);
    if (!reader.read_exactly()) return std::nullopt;
    return value;
}

}  // namespace pmix_watch
