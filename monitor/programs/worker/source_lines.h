#pragma once

#include <elfutils/libdwfl.h>

#include "programs/worker/address_space.h"

namespace pmix_watch::worker {

// Turns code addresses into functions, files and lines. That is slow, so each distinct address is looked up
// once.
class SourceLines {
public:
    // Starts at the user's own code, past whatever system headers were inlined or instantiated there.
    std::vector<Frame> describe(const AddressSpace& space, const std::vector<uint64_t>& trail);

private:
    struct Located {
        Frame frame;
        bool in_system_header = false;
    };
    using Session = std::unique_ptr<Dwfl, void (*)(Dwfl*)>;

    const std::vector<Located>& frames_at(const Module& module, uint64_t address);
    Dwfl_Module* debug_information(const Module& module);

    std::map<const ElfFile*, std::pair<Session, Dwfl_Module*>> sessions_;
    std::map<std::pair<const ElfFile*, uint64_t>, std::vector<Located>> known_;
};

}  // namespace pmix_watch::worker
