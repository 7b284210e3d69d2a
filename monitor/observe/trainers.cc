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
        condition.library_stack = std::move(python.library_frames);
        condition.inside = python.inside;
        std::tie(condition.blocked_on, condition.obstacle) = sleeps.blocked_on(process, process.pid);
        return;
    }
}

// From "--nnodes 3", or the lower end of "--nnodes=3:8".
uint32_t launchers_wanted(const WatchContext& context, const Process& launcher) {
    std::string command = context.kernel.command(launcher.pid, context.setup.user);
    std::ranges::replace(command, '=', ' ');
    const auto given = words(command);
    const auto option = std::ranges::find(given, launcher.runtime->words.launchers_option);
    return given.end() - option > 1 ? parse_number<uint32_t>(split(option[1], ':').front()).value_or(0) : 0;
}

}  // namespace

bool is_trainer(const LocalRank& rank) {
    if (!rank.seen || rank.tree.trainer() == nullptr) return false;
    const Call& call = rank.seen->condition.call;
    return call.empty() ? rank.runtime != nullptr || rank.tree.program() == nullptr : call.is_of_group();
}

Call call_polled_in(StackReader& reader, const LocalRank& rank) {
    const Process* trainer = rank.tree.trainer();
    if (trainer == nullptr || rank.knows_its_number) return {};
    const Call call = reader.python_stack(*trainer, trainer->pid).polls_in;
    return call.is_rendezvous() ? call : Call();
}

void note_membership(const WatchContext& context, uint64_t rank_count, bool polls, LocalRank& rank) {
    const Process* trainer = rank.tree.trainer();
    if (trainer == nullptr || !rank.seen || rank.seen->runtime == nullptr) return;
    rank.runtime = rank.seen->runtime;
    if (rank.knows_its_number) return;
    // A launcher's variables are meant for its children.
    if (polls)
        rank.membership = {.rendezvous = {.launchers = launchers_wanted(context, *trainer)}};
    else
        rank.membership = context.commons.stacks.membership(*trainer).value_or(rank.membership);
    // Until the group has formed, two ranks may claim one number. And a step may hold several groups.
    const Call& call = rank.seen->condition.call;
    rank.knows_its_number = rank.seen->is_settled && !call.is_rendezvous() && !call.empty();
    const auto& [number, rendezvous] = rank.membership;
    if (!call.is_rendezvous() && rank.seen->is_settled && number && *number < rendezvous.world_size &&
        rendezvous.world_size >= rank_count && rank.stage == Stage::unconnected)
        rank.rank_in_group = Rank{*number};
}

bool describe_trainer(StackReader& reader, SleepReader& sleeps, const LocalRank& rank, Condition& condition) {
    const auto [process, tid] = rank.shown_thread();
    if (!rank.seen || process == nullptr) return false;
    worker::PythonStack python = reader.python_stack(*process, tid);
    // A runtime may wait on a thread of its pool, for the main thread.
    if (python.frames.empty() && tid != process->pid) python = reader.python_stack(*process, process->pid);
    if (python.frames.empty()) return false;
    // A framework's worker may run the user's function on a thread.
    for (const pid_t other : condition.call.empty() && !python.has_loose_file ? rank.seen->script_threads
                                                                              : std::vector<pid_t>()) {
        worker::PythonStack of_other = reader.python_stack(*process, other, false);
        if (!of_other.has_loose_file) continue;
        python = std::move(of_other);
        if (!condition.blocked_on.empty())
            std::tie(condition.blocked_on, condition.obstacle) = sleeps.blocked_on(*process, other);
        break;
    }

    condition.stack = std::move(python.frames);
    condition.library_stack = std::move(python.library_frames);
    if (!condition.second_call.empty()) {
        worker::PythonStack second = reader.python_stack(*process, rank.seen->second_tid, false);
        condition.second_stack = std::move(second.frames);
        if (second.group_call.is_of_group()) condition.second_call = second.group_call;
    }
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
