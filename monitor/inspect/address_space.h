#pragma once

#include <memory>

#include "inspect/elf_file.h"
#include "runtime/mpi/libraries.h"
#include "wire/requests.h"

namespace pmix_watch::worker {

using FileTable = std::map<std::string, std::shared_ptr<ElfFile>>;  // by Mapping::file

// A file's code where one process has mapped it.
struct Module {
    Mapping mapping;
    Role role = Role::application;
    std::shared_ptr<ElfFile> file;

    // What to add to an address of the file to get the process's.
    uint64_t bias() const { return mapping.start - file->address_of_offset(mapping.offset).value_or(0); }
};

// A call instruction, found from the address that it returns to.
struct CallSite {
    uint64_t address = 0;  // 0 if the call is through a register
    uint64_t target = 0;
    std::string_view import;  // the MPI symbol that it calls through the GOT, if any
};

// One process's memory and code.
class AddressSpace {
public:
    AddressSpace(UniqueFd memory, const Attach& layout, const FileTable& files);

    pid_t pid() const { return pid_; }
    const std::vector<Module>& modules() const { return modules_; }
    const Module* module_at(uint64_t address) const;

    // As many of the bytes as can be read.
    std::string read(uint64_t address, size_t size) const;
    std::optional<uint64_t> read_word(uint64_t address) const;

    // Of one of its functions or variables, also where it is linked into the program.
    std::optional<uint64_t> address_in_c_library(std::string_view name) const;

    // Whether an import's GOT slot is filled in: it has been called, or the module binds at its start.
    bool is_bound(const Module& module, uint64_t slot) const;
    // Whether MPI was surely not started with MPI_THREAD_MULTIPLE.
    bool allows_one_thread_in_mpi() const;

    // Nothing if no call instruction ends at this address.
    std::optional<CallSite> call_before(uint64_t return_address, bool may_be_generated = false) const;

private:
    pid_t pid_;
    UniqueFd memory_;
    std::vector<Module> modules_;  // by address
    std::vector<Mapping> devices_;
};

}  // namespace pmix_watch::worker
