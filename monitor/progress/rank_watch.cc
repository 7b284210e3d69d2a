#include "progress/rank_watch.h"

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "runtime/mpi/libraries.h"
#include "runtime/runtimes.h"

namespace pmix_watch {

namespace {

constexpr size_t most_facts_of_a_rank = 4;

int merit(const ThreadSeen& thread) {
    if (thread.doing == Doing::waiting || thread.doing == Doing::polling) return 4;
    if (thread.doing == Doing::helping || thread.position.trail.empty()) return 0;
    // A thread that only waits for its siblings is not the one to look at.
    if (thread.position.place == Place::openmp || contains(thread.position.inside, "join")) return 1;
    return thread.position.place == Place::resting ? 2 : 3;
}

// A driver's library may wait for its device on a futex or a timer.
bool sleeps_on_device(const Process& process, const ThreadSeen& thread, const Surroundings& around) {
    if (!thread.sleep) return false;
    const Awaited awaited = around.awaited(process, *thread.sleep);
    const bool in_driver = thread.position.in_gpu_library || (thread.position.in_driver && around.has_device);
    return awaited == Awaited::device || (in_driver && awaited == Awaited::unknown);
}

// Whether it has a handler for a signal that a timer, a child or a descriptor sends. That can wake any
// thread.
bool expects_signal(const Look& look, const Process& process, const proc::ThreadStatus& status) {
    bool expects = std::ranges::any_of(std::array{SIGALRM, SIGVTALRM, SIGPROF, SIGIO, SIGCHLD, SIGUSR2},
                                       [&](int signal) { return status.caught.has(signal); });
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) expects |= status.caught.has(signal);
    if (expects || !status.caught.has(SIGUSR1)) return expects;
    // MPICH and its kin catch this one themselves.
    const auto is_open_mpi = [&](const Mapping& mapping) {
        const worker::FileKind* kind = look.reader.kind_of(mapping);
        return kind != nullptr && kind->family == open_mpi;
    };
    return std::ranges::any_of(process.maps.code, is_open_mpi) || look.kernel.has_posix_timer(process.pid);
}

// The last process in the tree is the deepest: what a wrapper or a system() call waits for.
std::string deepest_command(const Look& look, const ProcessTree& tree) {
    const Process* program = tree.program();
    std::set<pid_t> below{program != nullptr ? program->pid : 0};
    const Process* deepest = nullptr;
    for (const Process& process : tree.processes())
        if ((program == nullptr || below.contains(process.stat.parent)) && below.insert(process.pid).second)
            deepest = &process;
    if (deepest == nullptr) return "";
    return deepest->debuggable ? look.kernel.command(deepest->pid, look.user) : printable(deepest->stat.name);
}

pid_t latest_child(const ProcessTree& tree, const Process* program) {
    if (program == nullptr) return 0;
    const Process* latest = program;
    for (const Process& process : tree.processes())
        if (process.stat.start_time >= latest->stat.start_time) latest = &process;
    return latest == program ? 0 : latest->pid;
}

}  // namespace

// The sums of one look.
struct RankWatch::Tally : RankSigns {
    RankSeen seen;
    proc::Nanos work{};         // by the threads of MPI processes, since the last look
    proc::Nanos other_cpu{};    // a total: other processes, and children that have been reaped
    proc::Nanos program_cpu{};  // by the threads of `initialized`, since the last look
    AdvanceWatch::Transfers transfers;
    uint64_t page_faults = 0;
    std::map<pid_t, uint64_t> runnable, uninterruptible;
    std::string sleeper, library_sleeper;  // their names
    bool starved = false;
    bool copies = false;
    bool inits_again = false;
    std::string doubt, group_doubt;
    const Process* topmost = nullptr;      // that uses MPI, or else a GroupRuntime
    const Process* initialized = nullptr;  // the rank's program, once it has started MPI

    std::optional<ThreadSeen> waiting, polling, shown;
    const Process* waiting_process = nullptr;
    std::map<pid_t, ThreadSeen> main_threads;

    std::set<pid_t> members;             // processes that are in a group
    std::set<pid_t> callers;             // threads that are or were in its runtime, and do not wait there now
    std::optional<Millis> queued_since;  // of the oldest operation that has not finished
    Call queued_call;
    std::optional<fact::Unfinished> operation;
    size_t queues = 0;
    std::optional<Millis> awaits_gpu_since;

    // A wrapper's helper may be stopped for good, as the one that serves a container's image is.
    bool can_pause(const Process& process, bool is_first) const {
        return topmost != nullptr ? &process == topmost || process.uses_mpi : is_first;
    }

    // A pool may start such processes for ever, so it is no progress when one enters or leaves MPI_Init.
    bool is_beside_program(const Process& process) const {
        return initialized != nullptr && initialized != &process;
    }

    void add(const ThreadSeen& thread, const Process& process) {
        const bool is_beside = is_beside_program(process), waits = thread.doing == Doing::waiting;
        if (!is_beside || thread.progress != ThreadSeen::Progress::init) {
            seen.progressed |= thread.progress != ThreadSeen::Progress::none;
            if (thread.landmark) seen.landmark = thread.landmark;
        }
        seen.tripped |= thread.tripped;
        if (initialized == &process) program_cpu += thread.cpu;
        inits_again |=
            is_beside && waits && !thread.position.in_group_code() && thread.position.call.initializes();
        if (!thread.doubt.empty()) doubt = thread.doubt;
        unsettled |= thread.doing == Doing::unsettled;
        may_be_woken |= thread.may_be_woken();
        copies |= thread.copies;
        starves_in_call |= thread.starves;
        in_file_system |= thread.slept_on_a_file;
        std::ranges::copy(thread.transfers, std::back_inserter(transfers[process.pid]));
        if (thread.tid == process.pid) main_threads[process.pid] = thread;
        if (waits) std::tie(waiting, waiting_process) = std::pair(thread, &process);
        if (thread.doing == Doing::polling) polling = thread;
        if (!shown || merit(thread) > merit(*shown)) shown = thread;
    }

    // Whether anything but the one that waits could still make a call in a group. What a main thread does
    // behind an unfinished operation cannot end that.
    bool has_other_caller() const {
        if (members.size() > 1) return true;
        if (waiting) return !callers.empty() || waiting->tid != waiting->pid;
        return !std::ranges::includes(members, callers);
    }

    void add_wait(const Surroundings& around) {
        seen.awaits_queue = queued_since && !waiting;
        if (seen.awaits_queue) wait = {*queued_since};
        if (operation) operation->has_one_group = queues == 1;
        if (operation) seen.facts.emplace(*operation, 0ms);
        if (waiting) wait = {waiting->held_since, waiting->counts_as_work};
        if (polling) poll = {polling->held_since, polling->last_polled};
        if (seen.awaits_queue || (waiting && waiting->position.in_group_code())) {
            // A logger or a progress bar makes no calls.
            sleeper.clear();
            library_sleeper.clear();
            may_be_woken |= has_other_caller();
        } else if (waiting && waiting->sleep) {
            const Awaited awaited = around.awaited(*waiting_process, *waiting->sleep);
            may_be_woken |= seen.is_blocked_outside = awaited == Awaited::outside;
            if (awaited == Awaited::local_socket) seen.facts.emplace(fact::AwaitsServer{}, 0ms);
        }
        has_sleeper = wait && !sleeper.empty();
        if (!library_sleeper.empty())
            seen.facts.emplace(
                fact::Restraint{.effect = fact::Restraint::Effect::six_timeouts,
                                .why = "the thread \"" + library_sleeper +
                                       "\" sleeps in a library that could call the program back",
                                .if_call_is_missing = true},
                0ms);
    }

    // `script` is a process whose own line is on its main thread, whatever its pools do.
    void choose_stacks(const Process* script, RankSeen& into) const {
        const bool shows_script =
            script != nullptr && !waiting && !polling && main_threads.contains(script->pid);
        if (!shown) return;
        const ThreadSeen& thread = shows_script ? main_threads.at(script->pid) : *shown;
        const Position& position = thread.position;
        Condition& condition = into.condition;
        if (position.in_mpi() && (position.call.communicates() || thread.doing == Doing::polling))
            condition.call = position.call;
        if (condition.state == RankState::idle) condition.inside = position.inside;
        std::tie(into.shown_pid, into.shown_tid, into.trail) =
            std::tie(thread.pid, thread.tid, position.trail);
        if (waiting && waiting->tid != thread.tid && waiting->pid == thread.pid &&
            (waiting->position.call.is_collective() || waiting->position.call.is_of_group())) {
            condition.second_call = waiting->position.call;
            std::tie(into.second_tid, into.second_trail) = std::tie(waiting->tid, waiting->position.trail);
        }
        // An interpreter's frames would say nothing.
        if (const auto main = main_threads.find(thread.pid);
            main != main_threads.end() && thread.tid != thread.pid && !condition.call.empty() &&
            merit(main->second) > 1 && main->second.doing == Doing::outside &&
            !main->second.position.is_interpreted)
            into.main_trail = main->second.position.trail;
    }
};

RankSeen RankWatch::look(const Look& look, const ProcessTree& tree, const std::vector<Landmark>& known,
                         const Surroundings& around) {
    std::erase_if(programs_, [&](const auto& program) {
        return std::ranges::none_of(tree.processes(), [&](const Process& process) {
            return process.is_examined() && process.image == program.second.image;
        });
    });
    Tally tally;
    tally.topmost = tree.program() != nullptr ? tree.program() : tree.trainer();
    if (around.has_initialized) tally.initialized = tree.program();
    runtime_ = foremost_of(runtime_, around.polls_in.empty() ? around.runtime : tree.trainer()->runtime);
    polls_since_ = around.polls_in.empty() ? std::nullopt : std::optional(polls_since_.value_or(look.now));
    for (const Process& process : tree.processes())
        look_at_process(look, process, known, around,
                        tally.can_pause(process, &process == &tree.processes().front()), tally);
    if (tally.traced) {
        // Its tripwires would take debug registers from the debugger.
        programs_.clear();
        return conclude(look, {.traced = true}, {});
    }
    tally.add_wait(around);
    if (polls_since_) {
        tally.wait = {*polls_since_};
        tally.may_be_woken = true;
        tally.seen.shown_pid = tally.seen.shown_tid = tree.trainer()->pid;
    }
    weigh(look, tree, tally, around);
    inits_.look(look, {latest_child(tree, tally.initialized), around.departed_clients, tally.program_cpu});
    RankSeen seen = conclude(look, tally, std::move(tally.seen));
    tally.choose_stacks(runtime_ != nullptr || tree.program() == nullptr ? tree.trainer() : nullptr, seen);
    explain(look, tree, tally, around, seen);
    runnable_ = std::move(tally.runnable);
    uninterruptible_ = std::move(tally.uninterruptible);
    return seen;
}

RankSeen RankWatch::conclude(const Look& look, const RankSigns& signs, RankSeen seen) {
    seen.at = look.now;
    seen.standing = standing_ = next_standing(standing_, signs, look.now, look.pace.linger);
    seen.condition = {.state = standing_.state, .reason = standing_.reason};
    seen.tripped |= has_tripped();
    seen.is_settled = !signs.unsettled || signs.stopped;
    seen.may_be_woken |= signs.may_be_woken;
    seen.can_connect_out = can_connect_out_;
    seen.runtime = runtime_;
    awaited_queue_ = seen.awaits_queue;
    return seen;
}

void RankWatch::drop_probes() {
    for (auto& [pid, program] : programs_)
        for (auto& [tid, thread] : program.threads) thread.drop_probes();
}

bool RankWatch::has_tripped() const {
    for (const auto& [pid, program] : programs_)
        for (const auto& [tid, thread] : program.threads)
            if (thread.has_tripped()) return true;
    return false;
}

void RankWatch::look_at_process(const Look& look, const Process& process, const std::vector<Landmark>& known,
                                const Surroundings& around, bool can_pause, Tally& tally) {
    if (polls_since_ && &process == tally.topmost && process.stat.state != 'T' && process.stat.state != 't') {
        programs_.erase(process.pid);
        return;
    }
    tally.page_faults += process.stat.page_faults;
    tally.other_cpu += process.stat.reaped_cpu +
                       (process.is_examined() ? proc::Nanos() : look.kernel.process_cpu(process.pid));
    Program* program = process.is_examined() ? &programs_[process.pid] : nullptr;
    if (program != nullptr) list_entry_points(look, process, *program, tally);
    const auto entries = program != nullptr ? entries_of(process, known, tally) : worker::EntryPoints();

    std::map<pid_t, ThreadWatch> watched;
    proc::Nanos work{}, spinning{};
    std::string sleeper, library_sleeper;
    bool has_mpi_alone = false;
    for (const pid_t tid : look.kernel.threads(process.pid)) {
        const auto status = look.kernel.thread_status(process.pid, tid);
        if (!status) continue;
        tally.traced |= status->traced && (can_pause || tally.topmost == nullptr);
        if (tally.traced) return;
        tally.stopped |= status->state == 'T' && can_pause;
        tally.dumping_core |= status->dumping_core;
        tally.in_file_system |= sleeps_on_a_file(look.kernel, process.pid, tid, *status);
        if (status->is_uninterruptible()) note_uninterruptible(look.kernel, process, tid, *status, tally);
        bool works = true;
        // Its probes would take debug registers from the debugger.
        if (program != nullptr && !status->traced) {
            watched.insert(program->threads.extract(tid));
            const bool has_communicated = std::ranges::count(known, tid, &Landmark::tid) > 0;
            const bool is_foremost = (&process == tally.topmost && tid == process.pid) || has_communicated;
            const ThreadSeen thread = watched.try_emplace(tid, process.pid, tid, look.turns)
                                          .first->second.look(look, process, *status, entries, is_foremost);
            tally.add(thread, process);
            if (process.runtime != nullptr) look_at_member(look, process, thread, has_communicated, tally);
            const bool could_call = thread.could_call_mpi && thread.sleeps_outside();
            const bool on_device = could_call && sleeps_on_device(process, thread, around);
            tally.awaits_device |= on_device;
            if (thread.sleeps_on_an_event() || on_device ||
                (could_call && expects_signal(look, process, *status)))
                (thread.could_call_mpi ? sleeper : library_sleeper) =
                    status->name.empty() ? "?" : printable(status->name, 32);
            has_mpi_alone |= thread.doing == Doing::waiting && thread.position.has_mpi_alone;
            works = thread.counts_as_work && !(awaited_queue_ && thread.stays_in_gpu_library);
            (works ? work : spinning) += thread.cpu;
        } else if (tid == process.pid && process.debuggable && status->state == 'S') {
            const auto call = look.kernel.system_call(process.pid, tid);
            tally.awaits_device |= call && around.awaited(process, *call) == Awaited::device;
        }
        if (!works || status->state != 'R') continue;
        // Runnable twice and never asleep in between: it computes, however little of a core it is given.
        const auto before = runnable_.find(tid);
        tally.starved |= before != runnable_.end() && before->second == status->voluntary_switches;
        tally.runnable[tid] = status->voluntary_switches;
    }
    if (program == nullptr) return;

    program->threads = std::move(watched);
    // It may have gained privileges since it was last checked, and before its probes were set.
    const bool may_probe = look.kernel.is_debuggable_by(process.pid, look.user);
    if (!may_probe)
        for (auto& [tid, thread] : program->threads) thread.drop_probes();
    std::erase_if(program->queues,
                  [&](const auto& queue) { return !may_probe || !program->threads.contains(queue.first); });
    tally.seen.may_be_woken |= !sleeper.empty() || !library_sleeper.empty();
    if (!has_mpi_alone && !sleeper.empty()) tally.sleeper = sleeper;
    if (!has_mpi_alone && !library_sleeper.empty()) tally.library_sleeper = library_sleeper;
    // The process's clock also has the threads that came and went between two looks.
    const proc::Nanos whole(program->cpu.growth(look.kernel.process_cpu(process.pid).count()));
    constexpr proc::Nanos reading_error = std::chrono::milliseconds(20);
    tally.work +=
        std::max(work, spinning > proc::Nanos() ? whole - spinning - spinning / 4 - reading_error : whole);
}

void RankWatch::list_entry_points(const Look& look, const Process& process, Program& program, Tally& tally) {
    program.image = process.image;
    const worker::EntryPoints& known = program.entry_points;
    const bool may_have_new_order = known.binds_lazily && known.addresses.size() > Tripwire::per_thread &&
                                    look.now - program.listed_at > look.pace.window / 2;
    if (program.layout != process.layout || may_have_new_order) {
        program.listed_at = look.now;
        if (const auto points = look.reader.entry_points(process)) {
            program.entry_points = *points;
            program.layout = process.layout;
        }
    }
    // A process that is just exiting cannot be read either, and is gone at the next look.
    const bool is_unreadable = program.layout != process.layout;
    if (std::exchange(program.was_unreadable, is_unreadable) && is_unreadable)
        tally.doubt = "its program cannot be read";
    else
        tally.unsettled |= is_unreadable;
    can_connect_out_ |= known.can_connect_out;
    tally.may_be_woken |= known.has_connected_out;
    if (known.sends_nothing && &process == tally.topmost && process.uses_mpi)
        tally.seen.facts.emplace(fact::SendsNothing{}, 0ms);
}

worker::EntryPoints RankWatch::entries_of(const Process& process, const std::vector<Landmark>& known,
                                          const Tally& tally) {
    const Program& program = programs_.at(process.pid);
    worker::EntryPoints entries = program.entry_points;
    std::vector<uint64_t>& addresses = entries.addresses;
    // Where this process was last seen to communicate comes first.
    if (const auto last = std::ranges::find(known, process.pid, &Landmark::pid);
        last != known.end() && addresses.size() > Tripwire::per_thread) {
        std::erase(addresses, last->address);
        addresses.insert(addresses.begin(), last->address);
    }
    if (tally.is_beside_program(process))
        for (const uint64_t init : entries.inits) std::erase(addresses, init);
    if (process.runtime == nullptr || (process.uses_mpi && runtime_ == nullptr)) return entries;
    // Beside a queue, a rank goes on starting operations while none ends.
    for (const uint64_t start :
         program.queues.empty() ? entries.group.starts : entries.group.starts_beside_queue)
        if (std::ranges::count(addresses, start) == 0) addresses.push_back(start);
    return entries;
}

void RankWatch::look_at_member(const Look& look, const Process& process, const ThreadSeen& thread,
                               bool has_communicated, Tally& tally) {
    Program& program = programs_.at(process.pid);
    const worker::GroupProbes& probes = program.entry_points.group;
    const Position& position = thread.position;
    const bool helps = thread.doing == Doing::helping;
    if (position.in_group_code() && (helps || position.in_mpi())) {
        tally.members.insert(process.pid);
        runtime_ = foremost_of(runtime_, runtime_named(position.runtime));
        if (helps && probes.operation_fails != 0 && !position.follows_queue)
            tally.seen.failure_marks.push_back({process.pid, thread.tid, probes.operation_fails});
        if (program.layout == process.layout && !probes.is_known && runtime_ == process.runtime &&
            tally.group_doubt.empty())
            tally.group_doubt = "its " + process.runtime->words.title + " is a release that is not known";
    }
    if (!helps && !position.in_mpi() &&
        (thread.was_in_group || (has_communicated && position.is_interpreted)))
        tally.callers.insert(thread.tid);
    constexpr size_t most_script_threads = 16;
    if (&process == tally.topmost && position.is_interpreted && thread.tid != process.pid &&
        tally.seen.script_threads.size() < most_script_threads)
        tally.seen.script_threads.push_back(thread.tid);
    if (helps && position.serves_group && std::ranges::count(tally.seen.members, process.pid) == 0)
        tally.seen.members.push_back(process.pid);
    if (thread.awaits_gpu_since) tally.awaits_gpu_since = thread.awaits_gpu_since;
    if (!helps || !position.follows_queue) return;

    ++tally.queues;
    const QueueSeen queue = program.queues.try_emplace(thread.tid, thread.tid, look.turns)
                                .first->second.look(look, process, probes);
    if (!queue.doubt.empty()) tally.group_doubt = queue.doubt;
    if (queue.progressed) {
        tally.seen.progressed = tally.seen.tripped = true;
        tally.seen.landmark = Landmark{process.pid, thread.tid, probes.operation_ends};
    }
    if (!queue.waiting_since || tally.queued_since.value_or(forever) <= *queue.waiting_since) return;
    tally.queued_since = queue.waiting_since;
    tally.operation = queue.operation;
    tally.queued_call = queue.operation ? queue.operation->call : call_named(process.runtime->any_operation);
}

// Such sleeps are routine while they are short, so only one that has lasted since the last look is told.
void RankWatch::note_uninterruptible(const Kernel& kernel, const Process& process, pid_t tid,
                                     const proc::ThreadStatus& status, Tally& tally) {
    tally.uninterruptible[tid] = status.voluntary_switches;
    const auto before = uninterruptible_.find(tid);
    if (before == uninterruptible_.end() || before->second != status.voluntary_switches ||
        tally.seen.facts.size() >= most_facts_of_a_rank)
        return;
    const auto call = process.debuggable ? kernel.system_call(process.pid, tid) : std::nullopt;
    fact::Uninterruptible wait;
    if (call && call->descriptor)
        wait = {kernel.link(process.pid, "fd/" + std::to_string(*call->descriptor)),
                kernel.mount_of(process.pid, *call->descriptor)};
    tally.seen.facts.emplace(Fact(wait).printable(), 0ms);
}

// Turns totals into signs: each must stay above a rate for a while.
void RankWatch::weigh(const Look& look, const ProcessTree& tree, Tally& tally, const Surroundings& around) {
    const auto exceeds = [&](Gauge& gauge, uint64_t amount) {
        return gauge.exceeded(static_cast<double>(amount), look.interval, look.pace.window);
    };
    tally.can_run = !tally.runnable.empty();
    tally.computes = exceeds(cpu_gauge_, tally.work.count() + other_cpu_.growth(tally.other_cpu.count())) ||
                     tally.starved || around.own_step_works;
    tally.awaits_device &= !tally.wait && !tally.poll;
    const bool in_init = tally.waiting && tally.waiting->position.call.initializes();
    // A rank in a rendezvous keeps asking the store, whose port is not always known.
    const bool asks_store = polls_since_ || (tally.waiting && tally.waiting->position.call.is_rendezvous());
    const uint64_t tcp_bytes = asks_store ? 0 : around.tcp_bytes;
    using Counts = AdvanceWatch::Counts;
    const bool works_in_call =
        tally.waiting && (tally.waiting->counts_as_work || tally.waiting->position.call.is_on_file());
    const bool is_in_vain = (tally.wait && !works_in_call) || inits_.failing_for(look.now);
    const Counts counts = is_in_vain ? Counts::nothing : tally.poll ? Counts::files : Counts::all;
    const proc::Io totals = advances_.look(look, tree, tally.transfers, tcp_bytes, around.output, counts);
    tally.advances = advances_.advanced();
    const uint64_t io = io_.growth(totals.read + totals.written + totals.fetched);
    tally.does_io = exceeds(io_gauge_, asks_store ? 0 : std::max(io, tcp_bytes));
    // PMI's messages are plain reads and writes.
    const uint64_t transferred = tcp_bytes + (in_init && around.pmi_is_unseen ? io : 0);
    // Starting up is real work, which on a crowded node takes long. It touches new memory, and waiting does
    // not.
    const bool sets_up = exceeds(fault_gauge_, faults_.growth(tally.page_faults)) && in_init;
    tally.data_moves = exceeds(runtime_ != nullptr ? group_transfer_gauge_ : transfer_gauge_,
                               tally.wait || tally.poll ? transferred : 0) ||
                       around.rdma_moves || around.spoke_pmi || sets_up || tally.copies;
}

void RankWatch::explain(const Look& look, const ProcessTree& tree, const Tally& tally,
                        const Surroundings& around, RankSeen& seen) const {
    Condition& condition = seen.condition;
    if (seen.awaits_queue) condition.call = tally.queued_call;
    if (polls_since_) condition.call = around.polls_in;
    const bool awaits_gpu = runtime_ != nullptr && tally.awaits_gpu_since && !tally.wait;
    if (awaits_gpu) seen.facts.emplace(fact::AwaitsGpu{}, look.now - *tally.awaits_gpu_since);
    if (condition.call.empty()) condition.child = deepest_command(look, tree);
    if (condition.reason == Reason::open_ended && !tally.may_be_woken && !tally.inits_again)
        condition.thread = tally.sleeper;
    const bool advances = standing_.last_advance && look.now - *standing_.last_advance <= look.pace.linger;
    if (condition.state == RankState::busy)
        condition.work = tally.starves_in_call               ? Work::starved
                         : advances                          ? Work::new_data
                         : tally.awaits_device || awaits_gpu ? Work::device
                                                             : Work::none;

    condition.doubt = tally.group_doubt.empty() ? tally.doubt : tally.group_doubt;
    if (tree.overflows())
        condition.doubt = "it has too many processes, threads or libraries";
    else if (programs_.empty() && std::ranges::any_of(tree.processes(), &Process::is_closed))
        condition.doubt = "it is not dumpable, or has gained privileges";
    else if (programs_.empty() && around.spoke_to_server && !polls_since_)
        condition.doubt = "it has no shared MPI library";

    if (const auto advance = advances_.advance()) seen.facts.emplace(*advance, 0ms);
    if (tally.polling && !tally.waiting && tally.polling->position.is_interpreted)
        seen.facts.emplace(fact::ScriptPolls{}, 0ms);
    if (tally.inits_again) seen.facts.emplace(fact::InitsAgain{}, 0ms);
    if (const auto age = inits_.failing_for(look.now)) seen.facts.emplace(fact::InitsFail{}, *age);
}

}  // namespace pmix_watch
