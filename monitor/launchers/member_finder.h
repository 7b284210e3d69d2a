// Tells which processes are members of a group, whoever has started them and however.
//
// The evidence is a runtime's threads, or a place in the group that a parent has told its child. Processes
// that look just like a member are taken to be on their way, until the group has formed without them.
#pragma once

#include <set>

#include "linux/proc.h"
#include "runtime/table.h"

namespace pmix_watch {

// The members among one process and its children.
struct Kin {
    std::map<pid_t, Variables> members;  // with what each was told
    std::set<pid_t> others;              // that are surely none, whatever they seemed
    bool is_managed = false;  // the parent is there for nothing but its ranks, and may start them anew
    bool is_shell = false;    // the parent is one, and so no part of the launch
    bool shows_runtime = false;
};

class MemberFinder {
public:
    MemberFinder(const GroupRuntime& runtime, Identity user) : runtime_(runtime), user_(std::move(user)) {}

    const GroupRuntime& runtime() const { return runtime_; }
    // `may_be_first` is false once a child has had the first place.
    Kin kin_of(pid_t parent, const std::vector<pid_t>& children, bool may_be_first);
    void note_member(pid_t pid) { seen_as_members_.insert(pid); }
    // Forgets the processes that it has not been asked about since the last call.
    void end_scan();

private:
    enum class Threads : uint8_t { none, store, member, formed };
    struct Known {
        uint64_t start_time = 0, stack_start = 0;  // tell a new process, and an exec
        uint64_t thread_count = 0;
        bool may_be_unnamed = false;  // a thread names itself just after its start
        Threads threads = Threads::none;
        Variables variables;
        std::string shape;  // its command without the numbers
    };

    const Known& know(pid_t pid);
    std::string shape_of(pid_t pid) const;
    Threads threads_of(pid_t pid) const;
    bool is_told(const Known& child, const Known& parent) const;
    bool is_managed(const Known& child, const Known& parent) const;
    bool has_members_below(pid_t pid);

    const proc::Reader proc_;
    const GroupRuntime& runtime_;
    Identity user_;
    std::map<pid_t, Known> known_, earlier_;
    std::set<pid_t> seen_as_members_;
};

}  // namespace pmix_watch
