// Every call of MPI and OpenSHMEM, and those of PMI and PMIx that matter, by what it does.
// test/cluster/test_call_tables.py holds the tables to the libraries' own headers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pmix_watch {

enum class CallClass : uint8_t {
    local,         // neither waits nor communicates
    polling,       // asks whether something has happened, and returns at once
    individual,    // starts a communication or waits for one, and a whole group need not take part
    collective,    // may wait for every rank of a group to make the same call
    dynamic,       // waits for another launch
    initializing,  // these two are collective over the launch
    finalizing,
};

// Takes a call's C name. Nothing if no table has it.
std::optional<CallClass> class_of(std::string_view call);

}  // namespace pmix_watch
