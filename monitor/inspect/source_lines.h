#pragma once

#include <elfutils/libdwfl.h>

#include "inspect/address_space.h"

namespace pmix_watch::worker {

// Turns code addresses into functions, and for the files that were added, into files and lines too.
class SourceLines {
public:
    void add(ElfFile& file, const std::string& path);
    std::vector<Source> describe(const Module& module, uint64_t address_in_process);

private:
    using Session = std::unique_ptr<Dwfl, void (*)(Dwfl*)>;

    std::map<const ElfFile*, std::pair<Session, Dwfl_Module*>> sessions_;
};

}  // namespace pmix_watch::worker
