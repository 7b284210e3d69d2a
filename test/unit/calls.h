// Questions about a call that is given by its name.
#pragma once

#include "runtime/mpi/calls.h"
#include "runtime/runtimes.h"

namespace pmix_watch {

enum class CallKind : uint8_t { local, polling, communicating };

inline CallKind kind_of(std::string_view name) {
    const Call call = call_named(name);
    if (call.communicates()) return CallKind::communicating;
    return call.kind == Call::Kind::local ? CallKind::local : CallKind::polling;
}

inline auto by_name(bool (Call::*question)() const) noexcept {
    return [question](std::string_view name) { return (call_named(name).*question)(); };
}

inline const auto initializes = by_name(&Call::initializes), finalizes = by_name(&Call::finalizes),
                  is_collective = by_name(&Call::is_collective), is_one_sided = by_name(&Call::is_one_sided),
                  takes_window_lock = by_name(&Call::takes_window_lock),
                  is_file_call = by_name(&Call::is_on_file),
                  reaches_other_launches = by_name(&Call::reaches_other_launches);

inline size_t rarity(const char* name) {
    return rarity(call_named(name));
}

inline bool operator==(const Call& call, const char* name) {
    return call.name == name;
}

}  // namespace pmix_watch
