// Typed access to a record's members. A missing or null member reads as empty, and a wrong one is named.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "model/names.h"
#include "programs/cli/base/times.h"
#include "programs/cli/records/json_builder.h"

namespace pmix_watch::cli {

class Field {
public:
    Field(const Json* value, std::string_view name) : value_(value), name_(name) {}

    explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }

    Field operator[](std::string_view key) const {
        if (!*this) return {nullptr, key};
        expect(value_->is_object(), "an object");
        const auto member = value_->find(key);
        return {member == value_->end() ? nullptr : &*member, key};
    }

    const Field& required() const {
        if (!*this) throw BadRecord(fmt::format("damaged: \"{}\" is missing", name_));
        return *this;
    }

    // Every string of a record passes here, so none can carry a control character further.
    std::string text(size_t limit = 4096) const {
        if (!*this) return {};
        if (value_->is_string()) return printable(value_->get_ref<const std::string&>(), limit);
        return printable(value_->dump(), limit);
    }

    // Tools that hold numbers as doubles write 4711.0 or 4.711e3.
    template <class Number>
    Number number() const {
        const double value = real();
        constexpr double most = std::min(static_cast<double>(std::numeric_limits<Number>::max()), 1e15);
        expect(value == std::floor(value) && value <= most, "a whole number in range");
        return static_cast<Number>(value);
    }

    Millis seconds() const {
        expect(real() < 1e10, "a duration");
        return Millis(std::llround(real() * 1000));
    }

    bool flag() const {
        expect(!*this || value_->is_boolean(), "true or false");
        return *this && value_->get<bool>();
    }

    WallTime time() const {
        const auto parsed = parse_timestamp(required().text());
        expect(parsed.has_value(), "a time such as 2026-01-31T12:00:00Z");
        return *parsed;
    }

    template <class Enum>
    Enum choice() const {
        const auto known = named<Enum>(required().text());
        if (!known) expect(false, "one of: " + std::string(names_of<Enum>));
        return *known;
    }

    template <class Read>
    auto optional(Read read) const {
        return *this ? std::optional(std::invoke(read, *this)) : std::nullopt;
    }

    template <class Read>
    auto list(Read read) const {
        std::vector<decltype(read(*this))> values;
        if (!*this) return values;
        expect(value_->is_array(), "a list");
        if (value_->size() > longest_record_list)
            throw BadRecord(fmt::format("\"{}\" has more than {} entries", name_, longest_record_list));
        for (const Json& element : *value_) values.push_back(read(Field(&element, name_)));
        return values;
    }

    std::map<std::string, std::string> texts() const {
        std::map<std::string, std::string> values;
        if (!*this) return values;
        expect(value_->is_object(), "an object");
        for (const auto& [key, value] : value_->get_ref<const Json::object_t&>())
            values[printable(key)] = Field(&value, name_).text();
        return values;
    }

private:
    double real() const {
        expect(!*this || (value_->is_number() && value_->get<double>() >= 0), "a number of 0 or more");
        return *this ? value_->get<double>() : 0;
    }

    void expect(bool holds, std::string_view what) const {
        if (!holds) throw BadRecord(fmt::format("damaged: \"{}\" is not {}", name_, what));
    }

    const Json* value_;
    std::string_view name_;
};

}  // namespace pmix_watch::cli
