#include "sampling/core_meter.h"

#include <sched.h>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr size_t largest_statistics = 1 << 20;

proc::Nanos from_ticks(uint64_t ticks) {
    return proc::Nanos(ticks * (1'000'000'000 / sysconf(_SC_CLK_TCK)));
}

}  // namespace

void CoreTimes::add(const CoreTimes& more) {
    for (const auto& [rank, times] : more.ranks) {
        ranks[rank].real += times.real;
        ranks[rank].queued += times.queued;
    }
    real += more.real;
    busy += more.busy;
    own += more.own;
    stolen_of_each += more.stolen_of_each;
}

CoreTimes CoreMeter::read(Kernel& kernel, const LocalRanks& ranks, const std::map<pid_t, pid_t>& threads) {
    const Instant now = kernel.now();
    CoreTimes times{.real = now - std::exchange(read_at_, now).value_or(now)};
    std::map<pid_t, Counter> queued_before = std::exchange(queued_, {}), cpu_before = std::exchange(cpu_, {});
    cpu_set_t usable{};
    for (const auto& [pid, thread] : threads) {
        const LocalRank& rank = ranks.at(pid);
        const bool is_known = queued_.insert(queued_before.extract(thread)).inserted;
        const proc::Nanos queued(queued_[thread].growth(kernel.time_starved(thread).count()));
        if (is_known) times.ranks[rank.entry.rank] = {times.real, queued};
        for (const Process& process : rank.tree.processes()) {
            // All the time of a new process is new.
            if (!cpu_.insert(cpu_before.extract(process.pid)).inserted && is_known)
                cpu_[process.pid].growth(0);
            times.own += proc::Nanos(cpu_[process.pid].growth(
                (kernel.process_cpu(process.pid) + process.stat.reaped_cpu).count()));
        }
        if (cpu_set_t allowed; sched_getaffinity(thread, sizeof allowed, &allowed) == 0)
            CPU_OR(&usable, &usable, &allowed);
    }

    // "cpuN USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ STEAL". Interrupts are mostly the job's own traffic.
    const std::string text = read_file(kernel.path("/proc/stat"), largest_statistics);
    for (const std::string_view line : split(text, '\n')) {
        const auto fields = line.starts_with("cpu") ? words(line) : std::vector<std::string_view>();
        const auto core = fields.size() > 8 ? parse_number<unsigned>(fields[0].substr(3)) : std::nullopt;
        if (!core || *core >= CPU_SETSIZE || !CPU_ISSET(*core, &usable)) continue;
        const auto ticks = [&](size_t index) { return parse_number<uint64_t>(fields[index]).value_or(0); };
        times.busy += from_ticks(cores_[*core].busy.growth(ticks(1) + ticks(2) + ticks(3)));
        times.stolen_of_each += from_ticks(cores_[*core].stolen.growth(ticks(8))) / CPU_COUNT(&usable);
    }
    return times;
}

}  // namespace pmix_watch
