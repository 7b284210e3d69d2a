#include "linux/arch/aarch64.h"

#include <cstring>

namespace pmix_watch::arch::aarch64 {
namespace {

struct Pattern {
    uint32_t bits;
    uint32_t mask = ~0U;
    bool matches(uint32_t instruction) const { return (instruction & mask) == bits; }
};

constexpr Pattern bl{0x94000000, 0xfc000000}, blr{0xd63f0000, 0xfffffc1f};
constexpr Pattern blr_authenticated{0xd63f0800, 0xfefff800};  // blraa, blrab, blraaz and blrabz
constexpr Pattern bti_c{0xd503245f}, adrp_x16{0x90000010, 0x9f00001f}, ldr_x17_x16{0xf9400211, 0xffc003ff};
constexpr Pattern add_x16_x16{0x91000210, 0xffc003ff}, authenticate_x17{0xd503219f, 0xffffffbf};
constexpr Pattern ldr_x0_x0{0xf9400000, 0xffc003ff}, ldrb_w0_x0{0x39400000, 0xffc003ff}, ret{0xd65f03c0};
constexpr Pattern br_x17{0xd61f0220}, mov_x8_sigreturn{0xd2801168}, svc{0xd4000001};

// Takes the next instruction if it is of that kind.
std::optional<uint32_t> take(std::string_view& code, Pattern pattern) {
    uint32_t instruction = 0;
    if (code.size() < sizeof instruction) return std::nullopt;
    std::memcpy(&instruction, code.data(), sizeof instruction);
    if (!pattern.matches(instruction)) return std::nullopt;
    code.remove_prefix(sizeof instruction);
    return instruction;
}

uint64_t field(uint32_t instruction, unsigned lowest_bit, unsigned width) {
    return (instruction >> lowest_bit) & ((1U << width) - 1);
}

uint64_t with_sign(uint64_t value, unsigned width) {
    const uint64_t sign = uint64_t{1} << (width - 1);
    return (value ^ sign) - sign;
}

}  // namespace

std::optional<Call> call_ending(std::string_view code, uint64_t end, const IsCode& is_code) {
    if (end % longest_call != 0) return std::nullopt;
    if (take(code, blr) || take(code, blr_authenticated)) return Call{};
    const auto call = take(code, bl);
    if (!call) return std::nullopt;
    const uint64_t address = end - longest_call, target = address + with_sign(field(*call, 0, 26), 26) * 4;
    return is_code(target) ? std::optional(Call{address, target}) : std::nullopt;
}

std::optional<uint64_t> slot_of_stub(std::string_view code, uint64_t start) {
    if (take(code, bti_c)) start += 4;
    const auto page = take(code, adrp_x16);
    const auto load = take(code, ldr_x17_x16);
    if (!page || !load || !take(code, add_x16_x16)) return std::nullopt;
    take(code, authenticate_x17);
    if (!take(code, br_x17)) return std::nullopt;
    // adrp counts in 4 KiB, whatever the size of a page.
    const uint64_t pages = with_sign(field(*page, 5, 19) << 2 | field(*page, 29, 2), 21);
    return ((start >> 12) + pages) * 4096 + field(*load, 10, 12) * 8;
}

std::optional<size_t> member_read_by(std::string_view code) {
    take(code, bti_c);
    const auto word = take(code, ldr_x0_x0);
    const auto load = word ? word : take(code, ldrb_w0_x0);
    if (!load || !take(code, ret)) return std::nullopt;
    return field(*load, 10, 12) * (word ? 8 : 1);
}

// How many bits an address has is the kernel's choice, so the processor is asked.
uint64_t without_signature(uint64_t address) {
#ifdef __aarch64__
    // xpaclri, by a name that every assembler knows. It does nothing where there are no signatures.
    asm("mov x30, %0; hint 7; mov %0, x30" : "+r"(address) : : "x30");
#endif
    return address;
}

std::optional<size_t> signal_context(std::string_view code) {
    constexpr size_t siginfo = 128, before_mcontext = 176, fault_address = 8;
    if (!take(code, mov_x8_sigreturn) || !take(code, svc)) return std::nullopt;
    return siginfo + before_mcontext + fault_address;
}

}  // namespace pmix_watch::arch::aarch64
