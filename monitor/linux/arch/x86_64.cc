#include "linux/arch/x86_64.h"

#include <cstring>

namespace pmix_watch::arch::x86_64 {
namespace {

// The target of an instruction that ends at `end` with a 32-bit displacement, given its last bytes.
uint64_t relative_target(std::string_view code, uint64_t end) {
    int32_t displacement = 0;
    std::memcpy(&displacement, code.data() + code.size() - sizeof displacement, sizeof displacement);
    return end + displacement;
}

// `call *OPERAND` is FF, then a byte whose middle three bits are 2, then up to five more.
bool ends_in_indirect_call(std::string_view code) {
    for (const size_t length : {2, 3, 4, 6, 7})
        if (code[code.size() - length] == '\xff' && (code[code.size() - length + 1] & 0x38) == 0x10)
            return true;
    return false;
}

}  // namespace

std::optional<Call> call_ending(std::string_view code, uint64_t end, const IsCode& is_code) {
    if (code.size() != longest_call) return std::nullopt;
    const uint64_t operand = relative_target(code, end);
    // Read backwards, E8 may as well be part of another instruction.
    if (code[2] == '\xe8' && is_code(operand)) return Call{.address = end - 5, .target = operand};
    if (code.substr(1, 2) == "\xff\x15") return Call{.address = end - 6, .slot = operand};
    return ends_in_indirect_call(code) ? std::optional(Call{}) : std::nullopt;
}

// `mov` or `movzbl` from OFFSET(%rdi) into %rax, and `ret`.
std::optional<size_t> member_read_by(std::string_view code) {
    for (const std::string_view prefix : {"\xf3\x0f\x1e\xfa", "\x48", "\x8b", "\x0f\xb6"})
        if (code.starts_with(prefix)) code.remove_prefix(prefix.size());
    if (code.size() >= 3 && code[0] == '\x47' && code[2] == '\xc3') return static_cast<uint8_t>(code[1]);
    if (code.size() >= 6 && code[0] == '\x87' && code[5] == '\xc3')
        return relative_target(code.substr(0, 5), 0);
    return std::nullopt;
}

// `jmp *SLOT(%rip)`, perhaps behind endbr64 and bnd.
std::optional<uint64_t> slot_of_stub(std::string_view code, uint64_t start) {
    for (const std::string_view prefix : {"\xf3\x0f\x1e\xfa", "\xf2"}) {
        if (!code.starts_with(prefix)) continue;
        code.remove_prefix(prefix.size());
        start += prefix.size();
    }
    if (code.size() < 6 || !code.starts_with("\xff\x25")) return std::nullopt;
    return relative_target(code.substr(0, 6), start + 6);
}

}  // namespace pmix_watch::arch::x86_64
