// All that is known of a runtime whose ranks form groups by themselves. It is data, and what reads it is the
// same for each. Texts that are called patterns are read by has_word().
#pragma once

#include <string_view>
#include <vector>

#include "model/facts.h"

namespace pmix_watch {

// The first row whose patterns fit a name decides.
struct CallRow {
    Call::Kind kind;
    std::string_view names;
};

struct GroupRuntime {
    fact::Trains words;
    std::string_view rank_variable;
    std::vector<CallRow> calls;
    std::string_view any_operation;  // the call that waits for one of unknown kind

    // Compiled code. A symbol of C++ is given by its start, since parameters differ between releases and
    // builds.
    enum class Role : uint8_t {
        operation_starts,
        operation_is_awaited,
        starts_beside_queue,   // progress even where operations are queued, whose start is none
        operation_is_checked,  // a queued one that has not finished, which is the first argument
        operation_ends,
        operation_fails,  // on a helper thread
        type_getter,      // these two read a member of an operation, and do nothing else
        sequence_getter,
    };
    struct Mark {
        Role role;
        std::string_view symbol;
    };
    std::vector<std::string_view> own_symbols;  // a library that exports one is a part of the runtime
    std::vector<Mark> marks;
    std::vector<std::pair<std::string_view, std::string_view>>
        waits;  // the start of a function's name, and the call that it shows, unless it is its own
    // Patterns for functions. A thread that the runtime's code starts is a helper, but for the next two.
    std::string_view own_code, remote_calls, threads_of_program;
    std::string_view member_code;       // of helpers that a mere launcher does not have
    std::string_view helper_libraries;  // patterns; whatever thread starts in one is a helper

    // Operations that are queued, while the rank runs on.
    std::string_view queue_name;
    std::string_view queue_threads;            // patterns for the function that follows them
    std::vector<std::string_view> operations;  // the call behind each, by its type's number
    std::pair<std::string_view, std::string_view>
        queued_as;  // a call, and the other that its operation shows

    // Python's frames.
    enum class Means : uint8_t { call, polls_in_call, awaits_batch, fetches_batch, is_loader };
    struct ScriptFrame {
        Means means;
        std::string_view file, functions;  // the end of a path, and patterns
        std::string_view call;             // unless that has the function's name
    };
    std::vector<ScriptFrame> frames;
    std::string_view packages;  // its own, whose frames say no more than the call's name

    // What a launcher may tell its children, besides their ranks.
    std::string_view run_variable;  // only a launcher that stays with its ranks sets it
    std::string_view local_rank_variable, local_size_variable, launchers_variable;
    // Patterns for the names of threads: of a store, of a member, and of one whose group has formed.
    std::string_view store_threads, member_threads, formed_threads;
};

}  // namespace pmix_watch
