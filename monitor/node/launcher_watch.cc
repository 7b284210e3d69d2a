#include "node/launcher_watch.h"

#include "base/text.h"

namespace pmix_watch {

void LauncherWatch::look(const Roster& roster, Millis now) {
    constexpr size_t most_launchers = 4;
    std::map<pid_t, Blocked> before = std::exchange(blocked_, {});
    if (!roster.ranks.empty() || roster.launchers.size() > most_launchers) return;
    for (const pid_t pid : roster.launchers) {
        const auto call = context_.kernel.system_call(pid, pid);
        if (!call || !SleepReader::has_one_object(*call)) continue;
        Blocked& launcher = before[pid];
        launcher.process.pid = pid;
        if (!launcher.process.refresh(context_.kernel, context_.setup.user) ||
            sleeps_.awaited(launcher.process, *call) != Awaited::outside)
            continue;
        if (const proc::Nanos cpu = context_.kernel.thread_cpu(pid, pid);
            std::exchange(launcher.cpu, cpu) != cpu)
            launcher.since = now;
        const auto [text, obstacle] = sleeps_.blocked_on(launcher.process, pid);
        launcher.fact = {printable(launcher.process.stat.name), text, obstacle};
        blocked_[pid] = std::move(launcher);
    }
}

void LauncherWatch::add_evidence(Millis now, View& view) const {
    for (const auto& [pid, launcher] : blocked_)
        view.add(launcher.fact, Members::of_node(context_.setup.node, now - launcher.since));
}

}  // namespace pmix_watch
