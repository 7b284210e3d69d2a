// Where a thread is: what root reads of it, and what the worker makes of that.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/call.h"

namespace pmix_watch {

struct Mapping {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t offset = 0;
    std::string file;  // device and inode
    std::string path;  // as the process sees it
    bool holds(uint64_t address) const { return start <= address && address < end; }
    bool operator==(const Mapping&) const = default;
    PW_FIELDS(start, end, offset, file, path)
};

// The same on every processor. Other registers go by DWARF's numbers.
inline constexpr uint8_t stack_pointer = 254, program_counter = 255;

struct Snapshot {
    std::map<uint8_t, uint64_t> registers;
    std::string stack;  // a copy from the stack pointer up; the rest is read as it is now
    PW_FIELDS(registers, stack)
};

enum class Place : uint8_t {
    unknown,
    application,
    resting,   // the application has called sleep or yield
    openmp,    // in the OpenMP runtime, as at a barrier
    in_call,   // of MPI, PMI, PMIx or a group's runtime
    callback,  // in the application again, called by MPI
    helper,    // in a thread that MPI or a group's runtime started
};

// A read, write or open that a sample has caught.
struct Transfer {
    enum class At : uint8_t {
        position,    // the descriptor's
        offset,      // the call's own
        whole_file,  // it opens a file to write it anew, or a small one to read it
        unknown,
    };
    At at = At::unknown;
    uint64_t descriptor = 0;
    uint64_t offset = 0;
    uint64_t file = 0;  // tells whole files apart
    PW_FIELDS(at, descriptor, offset, file)
};

struct Position {
    Place place = Place::unknown;
    Call call;
    uint64_t return_address = 0;
    uint64_t caller_stack = 0;  // the caller's stack pointer
    uint64_t reentry = 0;       // an instruction that runs only when this call is made again, or 0
    bool exact = false;         // nothing up to the call was guessed or read after the snapshot
    bool guessed = false;
    std::string inside;           // outside MPI: the library function that the application called
    std::vector<uint64_t> trail;  // code addresses, from the application's innermost outwards

    bool could_call_mpi =
        true;  // some frame is the program's, an interpreter's, or of a module that imports MPI
    bool has_mpi_alone = false;  // in a call: MPI lets no other thread make one meanwhile
    bool is_interpreted = false;
    std::string runtime;         // the GroupRuntime that some frame is of
    bool in_rpc = false;         // or of its remote calls
    bool follows_queue = false;  // the helper that follows a group's queued operations
    bool in_library = false;     // the innermost frame that is not the C library's is MPI's
    bool serves_group = false;   // a helper that only a group's member has
    uint64_t gpu_return = 0;     // where the call of a GPU's library that it is in returns to
    bool in_gpu_library = false;
    bool in_driver = false;  // the innermost library is one that gives commands to devices
    std::optional<Transfer> transfer;
    std::vector<uint64_t> calls_nearby;  // of a thread that sleeps outside MPI: where it may next communicate

    bool in_group_code() const { return !runtime.empty(); }
    bool in_mpi() const { return place == Place::in_call || place == Place::callback; }
    bool in_same_call(const Position& other) const {
        return in_mpi() && return_address == other.return_address && caller_stack == other.caller_stack;
    }
    PW_FIELDS(place, call, return_address, caller_stack, reentry, exact, guessed, inside, trail,
              could_call_mpi, has_mpi_alone, is_interpreted, runtime, in_rpc, follows_queue, serves_group,
              in_library, gpu_return, in_gpu_library, in_driver, transfer, calls_nearby)
};

}  // namespace pmix_watch
