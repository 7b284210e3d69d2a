// What differs between processors. The instructions are as the assemblers encode them.
#include "linux/arch/arch.h"

#include <sys/mman.h>

#include "catch.h"
#include "inspect/elf_file.h"

namespace pmix_watch::arch {
namespace {

using namespace std::literals;

constexpr uint64_t call_end = 0x10000000;

bool everywhere(uint64_t /*address*/) {
    return true;
}

bool nowhere(uint64_t /*address*/) {
    return false;
}

std::string instructions(std::initializer_list<uint32_t> words) {
    return {reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(uint32_t)};
}

// An ELF file that has nothing but the header of one segment of code.
UniqueFd file_with_code(uint64_t offset, uint64_t address) {
    const struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
    } image{{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
             .e_version = EV_CURRENT,
             .e_phoff = sizeof(Elf64_Ehdr),
             .e_phentsize = sizeof(Elf64_Phdr),
             .e_phnum = 1},
            {.p_type = PT_LOAD,
             .p_flags = PF_R | PF_X,
             .p_offset = offset,
             .p_vaddr = address,
             .p_filesz = 0x100}};
    UniqueFd file(memfd_create("code", MFD_CLOEXEC));
    REQUIRE(write(file.get(), &image, sizeof image) == sizeof image);
    return file;
}

}  // namespace

TEST_CASE("x86-64's calls are read backwards from where they return") {
    const auto call = [](std::string_view code, const IsCode& is_code = everywhere) {
        return x86_64::call_ending(code, call_end, is_code);
    };
    CHECK(call("\x90\x90\xe8\x00\x10\x00\x00"sv) == Call{call_end - 5, call_end + 0x1000});
    CHECK(call("\x90\x90\xe8\x00\xf0\xff\xff"sv) == Call{call_end - 5, call_end - 0x1000});
    CHECK(call("\x90\xff\x15\x00\x10\x00\x00"sv) == Call{call_end - 6, 0, call_end + 0x1000});
    CHECK(call("\x90\x90\x90\x90\x90\xff\xd0"sv) == Call{});           // call *%rax
    CHECK(call("\x90\x90\x90\x90\xff\x50\x08"sv) == Call{});           // call *8(%rax)
    CHECK(call("\x48\x89\xe8\x90\x90\xff\xd0"sv, nowhere) == Call{});  // after mov %rbp,%rax
    CHECK(!call("\x90\x90\x90\x90\x90\xff\xe0"sv));                    // jmp *%rax
    CHECK(!call("\x90\x90\xe8\x00\x10\x00\x00"sv, nowhere));
    CHECK(!call("\xff\xd0"sv));
}

TEST_CASE("x86-64's PLT stubs lead to their slots") {
    CHECK(x86_64::slot_of_stub("\xff\x25\x00\x20\x00\x00\x68\x00\x00\x00\x00"sv, 0x1000) == 0x3006);
    CHECK(x86_64::slot_of_stub("\xf3\x0f\x1e\xfa\xf2\xff\x25\x00\x20\x00\x00"sv, 0x1000) == 0x300b);
    CHECK(!x86_64::slot_of_stub("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x90\x90\x90"sv, 0x1000));
    CHECK(!x86_64::slot_of_stub("\xff\x25\x00"sv, 0x1000));
}

TEST_CASE("aarch64's calls are told from its jumps") {
    const auto call = [](uint32_t word, const IsCode& is_code = everywhere) {
        return aarch64::call_ending(instructions({word}), call_end, is_code);
    };
    CHECK(call(0x94000400) == Call{call_end - 4, call_end - 4 + 0x1000});
    CHECK(call(0x96000001) == Call{call_end - 4, call_end - 4 - 0x7fffffc});
    for (const uint32_t blr_blraa_blrabz : {0xd63f0060, 0xd73f0822, 0xd63f0cbf})
        CHECK(call(blr_blraa_blrabz) == Call{});
    for (const uint32_t br_b_ret : {0xd61f0060U, 0x14000400U, 0xd65f03c0U}) CHECK(!call(br_b_ret));
    CHECK(!call(0x94000400, nowhere));
    CHECK(!aarch64::call_ending(instructions({0xd63f0060}), call_end + 2, everywhere));
    CHECK(!aarch64::call_ending("\x60\x00"sv, call_end, everywhere));
}

TEST_CASE("aarch64's PLT stubs lead to their slots, also with branch protection") {
    constexpr uint32_t bti = 0xd503245f, adrp = 0x90000850, ldr = 0xf947ee11, add = 0x913f6210,
                       br = 0xd61f0220;
    constexpr uint32_t autia1716 = 0xd503219f, adrp_one_back = 0xf0fffff0;
    const auto slot = [](std::initializer_list<uint32_t> words, uint64_t start = 0x28990) {
        return aarch64::slot_of_stub(instructions(words), start);
    };
    CHECK(slot({adrp, ldr, add, br}) == 0x130fd8);
    CHECK(slot({bti, adrp, ldr, add, br}) == 0x130fd8);
    CHECK(slot({bti, adrp, ldr, add, autia1716, br}) == 0x130fd8);
    CHECK(slot({bti, adrp, ldr, add, br}, 0x28ffc) == 0x131fd8);
    CHECK(slot({adrp_one_back, ldr, add, br}) == 0x27fd8);
    CHECK(!slot({adrp, add, br}));
    CHECK(!slot({adrp, ldr, add}));
}

TEST_CASE("aarch64's return from a signal handler is known by its system call") {
    CHECK(aarch64::signal_context(instructions({0xd2801168, 0xd4000001})) == 312);
    CHECK(!aarch64::signal_context(instructions({0xd2800ba8, 0xd4000001})));  // exit
}

TEST_CASE("Code is mapped from the start of its first page, whatever the size of a page") {
    worker::ElfFile file(file_with_code(0x15670, 0x25670));
    CHECK(file.address_of_offset(0x15000, 4 << 10) == 0x25000);
    CHECK(file.address_of_offset(0x14000, 16 << 10) == 0x24000);
    CHECK(file.address_of_offset(0x10000, 64 << 10) == 0x20000);
    CHECK(!file.address_of_offset(0x10000, 4 << 10));
    CHECK(!file.address_of_offset(0x20000, 64 << 10));
}

}  // namespace pmix_watch::arch
