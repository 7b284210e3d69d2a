#include "observe/trainers.h"

#include <algorithm>

#include "node/device_watch.h"
#include "runtime/gpu/libraries.h"

namespace pmix_watch {
namespace {

constexpr size_t most_loader_workers = 64;

// The compiled frames show only that an operation is awaited, and a queue shows what was made of the call.
bool is_better_name(const Call& of_script, const Call& call, const LocalRank& rank) {
    if (!of_script.is_of_group() || !call.is_of_group()) return false;
    const GroupRuntime& runtime = *rank.tree.trainer()->runtime;
    return !rank.seen->awaits_queue || call.name == runtime.any_operation ||
           (of_script.name == runtime.queued_as.first && call.name == runtime.queued_as.second);
}

void show_loader_worker(StackReader& reader, SleepReader& sleeps, const LocalRank& rank, pid_t parent,
                        Condition& condition) {
    size_t asked = 0;
    for (const Process& process : rank.tree.processes()) {
        if (process.pid == parent || process.runtime == nullptr || ++asked > most_loader_workers) continue;
        worker::PythonStack python = reader.python_stack(process, process.pid);
        if (!python.fetches_batch) continue;
        condition.in_loader = true;
        condition.stack = std::move(python.frames);
        condition.inside = python.inside;
        std::tie(condition.blocked_on, condition.obstacle) = sleeps.blocked_on(process, process.pid);
        return;
    }
}

}  // namespace

bool is_trainer(const LocalRank& rank) {
    if (!rank.seen || rank.tree.trainer() == nullptr) return false;
    const Call& call = rank.seen->condition.call;
    return call.empty() ? rank.runtime != nullptr || rank.tree.program() == nullptr : call.is_of_group();
}

void note_membership(StackReader& reader, uint64_t rank_count, LocalRank& rank) {
    const Process* trainer = rank.tree.trainer();
    if (trainer == nullptr || !rank.seen || !rank.seen->is_in_group) return;
    rank.runtime = trainer->runtime;
    if (!rank.rank_in_group) rank.membership = reader.membership(*trainer).value_or(rank.membership);
    const auto& [number, rendezvous] = rank.membership;
    // Until the group has formed, two ranks may claim one number. And a step may hold several groups.
    if (!rank.seen->condition.call.is_rendezvous() && rank.seen->is_settled)
        rank.rank_in_group = number && *number < rendezvous.world_size &&
                                     rendezvous.world_size >= rank_count && rank.stage == Stage::unconnected
                                 ? Rank{*number}
                                 : rank.entry.rank;
}

bool describe_trainer(StackReader& reader, SleepReader& sleeps, const LocalRank& rank, Condition& condition) {
    const auto [process, tid] = rank.shown_thread();
    if (!rank.seen || process == nullptr) return false;
    worker::PythonStack python = reader.python_stack(*process, tid);
    if (python.frames.empty()) return false;

    condition.stack = std::move(python.frames);
    condition.exception = python.exception;
    if (condition.call.empty() && !python.inside.empty()) condition.inside = python.inside;
    if (is_better_name(python.group_call, condition.call, rank)) condition.call = python.group_call;
    // A trainer has pools of children that it does not wait for.
    if (!has_word("subprocess.* *system *wait4 *waitpid", condition.inside)) condition.child.clear();
    if (python.awaits_batch && condition.call.empty())
        show_loader_worker(reader, sleeps, rank, process->pid, condition);
    return true;
}

void remember_trainer(StackReader& reader, SleepReader& sleeps, LocalRank& rank) {
    // A call that it has left without a return is what made it fail.
    if (!rank.seen || !is_trainer(rank) || (rank.last_seen && !rank.last_seen->call.empty())) return;
    Condition now{.call = rank.seen->condition.call};
    describe_trainer(reader, sleeps, rank, now);
    rank.last_seen = Condition{.call = now.call, .stack = now.stack, .in_loader = now.in_loader};
}

void add_training_facts(const LocalRank& rank, const std::string& node, View& view) {
    if (rank.runtime == nullptr) return;
    const Members member = Members::of_rank(rank.entry.rank, node);
    view.add(rank.runtime->words, member);
    view.add(rank.membership.rendezvous, member);
    // Then only its connections show whether the group has members elsewhere.
    if (rank.membership.rendezvous.world_size == 0) view.add(fact::CanConnectOut{}, Members::of_node(node));
    const auto has_driver = [](const Process& process) {
        return std::ranges::any_of(process.maps.code, is_gpu_driver, &Mapping::path);
    };
    if (has_gpu_open(rank) || std::ranges::any_of(rank.tree.processes(), has_driver))
        view.add(fact::Restraint{fact::Restraint::Effect::untrusted}, member);
}

}  // namespace pmix_watch
