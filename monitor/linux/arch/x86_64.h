#pragma once

#include <elf.h>

#include "linux/arch/common.h"

namespace pmix_watch::arch::x86_64 {

inline constexpr bool has_recorder = true;
inline constexpr uint32_t import_relocations[] = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT};

inline constexpr size_t breakpoints_per_thread = 4;
inline constexpr size_t breakpoint_length = 8;

// Registers by DWARF's numbers. The program counter has the highest.
inline constexpr uint8_t fp = 6, sp = 7, pc = 16, return_address = pc;
inline constexpr uint8_t first_argument = 5;
inline constexpr uint8_t system_call_arguments[] = {first_argument, 4, 1, 10};
inline constexpr std::string_view system_call_instruction = "\x0f\x05";
inline constexpr bool has_link_register = false;
inline constexpr uint8_t callee_saved[] = {3, fp, 12, 13, 14, 15};
// In perf's order, as a sample lists them. A function that realigns its stack finds its frame by r10, and a
// copy goes from rsi to rdi.
inline constexpr SampledRegister sampled_registers[] = {{1, 3},   {3, 1},   {4, 4},   {5, 5},
                                                        {6, fp},  {7, sp},  {8, pc},  {18, 10},
                                                        {20, 12}, {21, 13}, {22, 14}, {23, 15}};

// The call that ends at `end`, given the `longest_call` bytes before that.
inline constexpr size_t longest_call = 7;
std::optional<Call> call_ending(std::string_view code, uint64_t end, const IsCode& is_code);

// The GOT slot through which the code at `start` jumps, if it is a PLT stub.
inline constexpr size_t longest_stub = 11;
std::optional<uint64_t> slot_of_stub(std::string_view code, uint64_t start);

// The offset of the member that this code returns, if it does nothing else.
inline constexpr size_t longest_getter = 12;
std::optional<size_t> member_read_by(std::string_view code);

inline uint64_t without_signature(uint64_t address) {
    return address;
}

// Where above the stack pointer the interrupted registers lie, in DWARF's order, if this code returns from a
// signal handler and has no unwind table to say so. Here the C library has one.
inline std::optional<size_t> signal_context(std::string_view /*code*/) {
    return std::nullopt;
}

}  // namespace pmix_watch::arch::x86_64
