// Gathers the evidence for launch failures. Most of them are over in a second, so what only a live rank
// shows is taken early, and what costs something is taken only after trouble.
#pragma once

#include "process/local_rank.h"

namespace pmix_watch {

class Inspector {
public:
    Inspector(WatchContext& context, const StackReader& reader) : context_(context), reader_(reader) {}

    // Its libraries, its container and its descriptors.
    void note_rank(LocalRank& rank, const Roster& roster);
    void note_descriptors(const LocalRank& rank, const Process& process, size_t open);

    void inspect_directories_once(const Roster& roster);
    // Tries the kernel's facilities, and reads the libraries' versions.
    void inspect_node_once();
    void inspect_after_trouble(const Roster& roster, bool wired_up);
    void inspect_at_end(const Roster& roster);

    bool saw_mpi() const { return saw_mpi_; }
    std::string doubt_about_kernel() const { return doubt_.value_or(""); }  // empty if there is none
    void report(View& view) const;

private:
    void note_container(const LocalRank& rank, const Process& process, const Roster& roster);
    void note_user_namespace(const LocalRank& rank, const Process& process);
    void add(const Fact& fact, const Members& members);
    bool inspect_directories(const Roster& roster);
    void inspect_versions();
    // Takes only the expected types of fact from the reply.
    template <class... Expected, class Request>
    bool ask(const Request& request, const Members& members, int fd = -1);
    Members member(const LocalRank& rank) const {
        return Members::of_rank(rank.entry.rank, context_.setup.node);
    }
    Members here() const { return Members::of_node(context_.setup.node); }

    WatchContext& context_;
    const StackReader& reader_;
    Facts facts_;
    std::map<std::string, Members> user_namespaces_;
    bool saw_mpi_ = false;
    bool is_stalled_ = false;  // so there is time to wait for an answer
    bool directories_inspected_ = false;
    std::optional<std::string> doubt_;             // once the kernel was tried
    std::map<std::string, UniqueFd> unversioned_;  // libraries, by path
};

}  // namespace pmix_watch
