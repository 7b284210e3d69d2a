// x86_64.h says what each name means.
#pragma once

#include <elf.h>

#include "linux/arch/common.h"

namespace pmix_watch::arch::aarch64 {

inline constexpr bool has_recorder = false;
inline constexpr uint32_t import_relocations[] = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT};

// As on Arm's own cores. Where there are fewer, the last are refused like those that a debugger holds.
inline constexpr size_t breakpoints_per_thread = 6;
inline constexpr size_t breakpoint_length = 4;

inline constexpr uint8_t fp = 29, return_address = 30, sp = 31, pc = 32;
inline constexpr uint8_t first_argument = 0;
inline constexpr uint8_t system_call_arguments[] = {first_argument, 1, 2, 3};
inline constexpr std::string_view system_call_instruction{"\x01\x00\x00\xd4", 4};
inline constexpr bool has_link_register = true;
inline constexpr uint8_t callee_saved[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, fp};
// A copy goes from x1 to x0, or to x3 in the C library's loop.
inline constexpr SampledRegister sampled_registers[] = {
    {0, 0},   {1, 1},   {2, 2},   {3, 3},   {19, 19}, {20, 20}, {21, 21}, {22, 22},
    {23, 23}, {24, 24}, {25, 25}, {26, 26}, {27, 27}, {28, 28}, {29, fp}, {30, return_address},
    {31, sp}, {32, pc}};

inline constexpr size_t longest_call = 4;
std::optional<Call> call_ending(std::string_view code, uint64_t end, const IsCode& is_code);

inline constexpr size_t longest_stub = 24;
std::optional<uint64_t> slot_of_stub(std::string_view code, uint64_t start);

inline constexpr size_t longest_getter = 12;
std::optional<size_t> member_read_by(std::string_view code);

// Pointer authentication signs a saved return address in its upper bits.
uint64_t without_signature(uint64_t address);

std::optional<size_t> signal_context(std::string_view code);

}  // namespace pmix_watch::arch::aarch64
