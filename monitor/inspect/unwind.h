// Walks a stack by the unwind tables that libdw reads. libdwfl's own walker needs a session per process, and
// turns a register that it does not know into frames that never were.
#pragma once

#include "inspect/address_space.h"

namespace pmix_watch::worker {

struct RawFrame {
    uint64_t pc = 0;           // a return address, except in the innermost frame and below a signal handler
    uint64_t instruction = 0;  // an address within the instruction that is being executed
    uint64_t sp = 0;
    const Module* module = nullptr;  // none for generated code
    bool from_copy = true;           // the way here needed no memory but the snapshot's
    bool guessed = false;            // the way here needed a register that had to be searched for
    Role role = Role::application;   // on this stack; locate() fills it in
};

std::string_view symbol_of(const RawFrame& frame);

struct Backtrace {
    std::vector<RawFrame> frames;  // innermost first
    bool complete = false;         // it reaches the start of the thread
};

Backtrace unwind(const AddressSpace& space, const Snapshot& snapshot);

}  // namespace pmix_watch::worker
