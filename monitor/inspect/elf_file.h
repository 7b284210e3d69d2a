#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "linux/arch/arch.h"
#include "runtime/mpi/libraries.h"
#include "runtime/table.h"

namespace pmix_watch::worker {

// One program or library, shared by every rank that maps it. Each table is read when first needed.
// Addresses are the file's own, as addr2line takes them. A malformed file just has nothing in it.
class ElfFile {
public:
    struct Symbol {
        uint64_t address = 0;
        uint64_t size = 0;
        std::string_view name;
    };

    using Addresses = std::map<std::string_view, uint64_t>;  // by name

    // `handle` may be an O_PATH descriptor: the file is opened anew, with this process's own rights.
    // With the user namespace of a process that maps it, it is opened from there if need be.
    explicit ElfFile(UniqueFd handle, std::shared_ptr<UniqueFd> user_namespace = nullptr)
        : handle_(std::move(handle)), user_namespace_(std::move(user_namespace)) {}
    ElfFile(const ElfFile&) = delete;
    ElfFile& operator=(const ElfFile&) = delete;
    ~ElfFile();

    // Maps it. That happens by itself when needed, so only who wants the descriptor calls this, and first.
    UniqueFd open();
    int open_error() const { return open_error_; }
    const ModuleTraits& traits();
    const GroupRuntime* group_runtime();  // that it is a part of, if any
    std::optional<uint64_t> address_of_mark(const GroupRuntime::Mark& mark);
    std::optional<uint64_t> address_of_thread_level();  // where Open MPI keeps what it granted
    // Of code that is mapped from `offset`, which is where a page begins.
    std::optional<uint64_t> address_of_offset(uint64_t offset, size_t page_size = arch::page_size());
    Dwarf_CFI* unwind_tables();
    std::optional<Symbol> function_at(uint64_t address);
    std::optional<uint64_t> address_of_function(std::string_view name);
    // Of those functions and variables that it defines. Each call reads every symbol.
    Addresses addresses_of(std::initializer_list<std::string_view> names);
    struct MpiImport {
        std::string_view symbol;
        Call call;
    };
    const std::map<uint64_t, MpiImport>& mpi_imports();     // by the address of its GOT slot
    std::vector<std::string> dynamic_strings(int64_t tag);  // such as DT_NEEDED
    std::optional<unsigned> machine();
    std::string build_id();
    std::string_view section(std::string_view name);
    void release_pages();  // they come back when they are read

private:
    // A library can have half a million, so each is small, and its name stays in the file until it is asked
    // for.
    struct Function {
        uint64_t address = 0;
        uint32_t size = 0;
        uint32_t name = 0;  // twice its offset, and 1 more if that is among the dynamic names
    };

    std::string_view name_of(const Function& function);
    void note_definition(std::string_view name, uint64_t address);
    Elf* elf();
    void rest();
    const std::vector<Function>& functions();
    template <class Visit>
    void for_each_section(Visit visit);

    UniqueFd handle_;
    std::shared_ptr<UniqueFd> user_namespace_;
    int open_error_ = 0;
    std::optional<ModuleTraits> traits_;
    std::optional<uint64_t> thread_level_;
    const GroupRuntime* runtime_ = nullptr;
    std::map<const GroupRuntime::Mark*, uint64_t> marks_;
    bool searched_for_marks_ = false;
    std::optional<std::span<char>> image_;
    std::optional<Elf*> elf_;
    std::optional<Dwarf_CFI*> unwind_tables_;
    std::optional<std::vector<Function>> functions_;  // by address
    std::array<size_t, 2> name_tables_{};
    std::map<std::string, std::optional<uint64_t>, std::less<>> addresses_by_name_;
    std::optional<std::map<uint64_t, MpiImport>> mpi_imports_;
};

}  // namespace pmix_watch::worker
