#include "observe/exit_traps.h"

#include <csignal>

namespace pmix_watch {
namespace {

// The main thread comes first, and nearly always is the one.
constexpr size_t most_trapped_threads = 8;

bool takes(int signal, const proc::ThreadStatus& status) {
    const bool is_harmless = signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH;
    return status.caught.has(signal) || status.blocked.has(signal) ||
           !(is_harmless || status.ignored.has(signal));
}

}  // namespace

// The launcher sees the status of the topmost process, whatever wrappers are between.
void ExitTraps::set(LocalRank& rank, pid_t program, int signal, const std::function<void()>& free_registers) {
    Kernel& kernel = context_.kernel;
    const auto status = kernel.thread_status(program, program);
    if (status && !takes(signal, *status)) return;
    Signalled& signalled = ranks_[rank.entry.pid] = {};
    for (const Process& process : rank.tree.processes()) {
        const uint64_t exit = context_.commons.stacks.address_of_exit(process);
        if (exit == 0) continue;
        free_registers();
        signalled.trapped = process.pid;
        for (const pid_t tid : kernel.threads(process.pid))
            if (auto trap =
                    signalled.traps.size() < most_trapped_threads ? kernel.set_trap(tid, exit) : nullptr)
                signalled.traps.push_back(std::move(trap));
        if (!kernel.is_debuggable_by(process.pid, context_.setup.user)) signalled.traps.clear();
        return;
    }
}

std::vector<pid_t> ExitTraps::clear() {
    std::vector<pid_t> pids;
    const auto has_sprung = [](const auto& trap) { return trap->first_argument().has_value(); };
    for (auto& [pid, rank] : ranks_)
        if (std::ranges::any_of(std::exchange(rank.traps, {}), has_sprung)) pids.push_back(rank.trapped);
    return pids;
}

void ExitTraps::add_evidence(const LocalRank& rank, View& view) {
    const auto signalled = ranks_.find(rank.entry.pid);
    if (signalled == ranks_.end()) return;
    const Members who = Members::of_rank(rank.entry.rank, context_.setup.node);
    view.add(fact::TookSignal{}, who);
    for (const auto& trap : signalled->second.traps)
        if (const auto status = trap->first_argument(); status && rank.is_live())
            return view.add(fact::Leaving{(*status & 0xff) != 0}, who);
}

}  // namespace pmix_watch
