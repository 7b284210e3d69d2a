// The terms in which each processor describes itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace pmix_watch::arch {

struct SampledRegister {
    uint8_t perf_number;
    uint8_t dwarf_number;
};

// A call instruction. If it goes through a register, all is 0.
struct Call {
    uint64_t address = 0;
    uint64_t target = 0;  // of a direct call
    uint64_t slot = 0;    // of one that takes its target from memory
    bool operator==(const Call&) const = default;
};

using IsCode = std::function<bool(uint64_t address)>;

}  // namespace pmix_watch::arch
