// Builds a document from the parser's events, with a limit on nesting and without the parts that nobody
// needs.
#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "programs/cli/records/reader.h"

namespace pmix_watch::cli {

using Json = nlohmann::json;

class JsonBuilder {
public:
    // The values of `unwanted` keys are checked but not kept.
    JsonBuilder(Json& document, std::span<const std::string_view> unwanted)
        : slot_(&document), unwanted_(unwanted) {}

    bool null() { return add(nullptr); }
    bool boolean(bool value) { return add(value); }
    bool number_integer(int64_t value) { return add(value); }
    bool number_unsigned(uint64_t value) { return add(value); }
    bool number_float(double value, const std::string& /*text*/) { return add(value); }
    bool string(const std::string& value) { return add(value); }
    bool binary(Json::binary_t& /*value*/) { return false; }
    bool start_object(size_t /*size*/) { return open(Json::value_t::object); }
    bool start_array(size_t /*size*/) { return open(Json::value_t::array); }
    bool end_object() { return close(); }
    bool end_array() { return close(); }

    bool key(const std::string& name) {
        if (open_.back() == nullptr) return true;
        const bool wanted = std::find(unwanted_.begin(), unwanted_.end(), name) == unwanted_.end();
        slot_ = wanted ? &(*open_.back())[name] : nullptr;
        return true;
    }

    bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) {
        std::string_view cause = error.what();
        cause.remove_prefix(cause.find("] ") + 2);  // the library's own code for it
        throw BadRecord("damaged: " +
                        std::string(cause.substr(0, std::min<size_t>(cause.find("; last"), 200))));
    }

private:
    // Where the next value goes, or null if it is dropped.
    Json* next_slot() {
        if (!open_.empty() && open_.back() == nullptr) return nullptr;
        return !open_.empty() && open_.back()->is_array() ? &open_.back()->emplace_back() : slot_;
    }

    template <class Value>
    bool add(const Value& value) {
        if (Json* slot = next_slot()) *slot = value;
        return true;
    }

    bool open(Json::value_t kind) {
        if (open_.size() == deepest_record)
            throw BadRecord("nested more than " + std::to_string(deepest_record) + " deep");
        Json* slot = next_slot();
        if (slot != nullptr) *slot = Json(kind);
        open_.push_back(slot);
        return true;
    }

    bool close() {
        open_.pop_back();
        return true;
    }

    Json* slot_;
    std::vector<Json*> open_;
    std::span<const std::string_view> unwanted_;
};

}  // namespace pmix_watch::cli
