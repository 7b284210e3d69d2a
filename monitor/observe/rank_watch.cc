#include "observe/rank_watch.h"

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "runtime/mpi/calls.h"
#include "runtime/mpi/libraries.h"
#include "runtime/torch/calls.h"

namespace pmix_watch {

using Doing = ThreadWatch::Doing;

struct RankWatch::Tally : RankSigns {
    proc::Nanos work{};         // by the threads of MPI processes, since the last look
    proc::Nanos other_cpu{};    // a total: other processes, and children that have been reaped
    proc::Nanos program_cpu{};  // by the threads of `initialized`, since the last look
    AdvanceWatch::Transfers transfers;
    uint64_t page_faults = 0;
    std::map<pid_t, uint64_t> runnable, uninterruptible;
    std::string sleeper;  // its name
    std::string unreadable;
    bool starved = false;
    std::string doubt;
    const ThreadWatch* waiting = nullptr;
    const Process* waiting_process = nullptr;
    const ThreadWatch* polling = nullptr;
    bool waits_in_torch = false;
    bool copies = false;
    bool inits_again = false;
    const Process* topmost = nullptr;      // that uses MPI, or else PyTorch
    const Process* initialized = nullptr;  // the rank's program, once it has started MPI
    std::map<pid_t, const ThreadWatch*> main_threads;

    // The thread whose stack says most about the rank.
    const ThreadWatch* shown = nullptr;
    pid_t shown_pid = 0;
    int shown_merit = -1;

    // A pool may start such processes for ever, so it is no progress when one enters or leaves MPI_Init.
    bool is_beside_program(const Process& process) const {
        return initialized != nullptr && initialized != &process;
    }
};

namespace {

constexpr size_t most_facts_of_a_rank = 4;

int merit(const ThreadWatch& thread) {
    if (thread.doing() == Doing::waiting || thread.doing() == Doing::polling) return 4;
    if (thread.doing() == Doing::helping || thread.position().trail.empty()) return 0;
    // A thread that only waits for its siblings is not the one to look at.
    if (thread.position().place == Place::openmp || contains(thread.position().inside, "join")) return 1;
    return thread.position().place == Place::resting ? 2 : 3;
}

// A driver's library may wait for its device on a futex or a timer.
bool sleeps_on_device(const Process& process, const ThreadWatch& thread, const Surroundings& around) {
    if (!thread.sleep()) return false;
    const Awaited awaited = around.awaited(process, *thread.sleep());
    const bool in_driver =
        thread.position().in_gpu_library || (thread.position().in_driver && around.has_device);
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

// Where this process was last seen to communicate comes first.
std::vector<uint64_t> likeliest_first(pid_t pid, const std::vector<Landmark>& known,
                                      const std::vector<uint64_t>& imported) {
    std::vector<uint64_t> addresses;
    for (const Landmark& landmark : known)
        if (landmark.pid == pid && addresses.empty() && imported.size() > Tripwire::per_thread)
            addresses.push_back(landmark.address);
    for (const uint64_t address : imported)
        if (addresses.empty() || addresses.front() != address) addresses.push_back(address);
    return addresses;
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

void RankWatch::look(const Look& look, const ProcessTree& tree, const std::vector<Landmark>& known,
                     const Surroundings& around) {
    progressed_ = false;
    landmark_.reset();
    facts_.clear();
    has_sleeping_thread_ = false;
    std::erase_if(programs_, [&](const auto& program) {
        return std::none_of(tree.processes().begin(), tree.processes().end(), [&](const Process& process) {
            return process.is_examined() && process.image == program.second.image;
        });
    });
    Tally tally;
    tally.topmost = tree.program() != nullptr ? tree.program() : tree.trainer();
    if (around.has_initialized) tally.initialized = tree.program();
    training_.begin_look();
    for (const Process& process : tree.processes()) look_at_process(look, process, known, around, tally);
    // A traced process's threads are gone, and the tally may point at them.
    if (tally.traced) return stand_back(look);
    tally_training(look, tree, tally);
    const Awaited awaited = tally.waiting != nullptr && !tally.waits_in_torch && tally.waiting->sleep()
                                ? around.awaited(*tally.waiting_process, *tally.waiting->sleep())
                                : Awaited::unknown;
    is_blocked_outside_ = awaited == Awaited::outside;
    if (awaited == Awaited::local_socket) facts_.emplace_back(fact::AwaitsServer{});
    tally.may_be_woken |= is_blocked_outside_;
    weigh(look, tree, tally, around);
    inits_.look(look, {latest_child(tree, tally.initialized), around.departed_clients, tally.program_cpu});
    conclude(look, tally);
    explain(look, tree, tally, around);
    runnable_ = std::move(tally.runnable);
    uninterruptible_ = std::move(tally.uninterruptible);
}

void RankWatch::conclude(const Look& look, const RankSigns& signs) {
    signs_ = signs;
    standing_ = next_standing(standing_, signs_, look.now, look.pace.linger);
    looked_at_ = look.now;
    condition_ = {.state = standing_.state, .reason = standing_.reason};
}

// Its tripwires would take debug registers from the debugger.
void RankWatch::stand_back(const Look& look) {
    conclude(look, {.traced = true});
    is_blocked_outside_ = awaits_nccl_ = false;
    training_ = {};
    programs_.clear();
}

void RankWatch::drop_probes() {
    for (auto& [pid, program] : programs_)
        for (auto& [tid, thread] : program.threads) thread.drop_probes();
}

void RankWatch::look_at_process(const Look& look, const Process& process, const std::vector<Landmark>& known,
                                const Surroundings& around, Tally& tally) {
    tally.page_faults += process.stat.page_faults;
    tally.other_cpu += process.stat.reaped_cpu +
                       (process.is_examined() ? proc::Nanos() : look.kernel.process_cpu(process.pid));

    Program* program = process.is_examined() ? &programs_[process.pid] : nullptr;
    std::vector<uint64_t> entry_points;
    if (program != nullptr) {
        program->image = process.image;
        list_entry_points(look, process, *program, tally);
        entry_points = likeliest_first(process.pid, known, program->entry_points.addresses);
        if (tally.is_beside_program(process))
            for (const uint64_t init : program->entry_points.inits) std::erase(entry_points, init);
        training_.add_entry_points(look, process, entry_points);
    }

    std::map<pid_t, ThreadWatch> watched;
    proc::Nanos work{}, spinning{};
    std::string sleeper, library_sleeper;
    bool has_mpi_alone = false;
    for (const pid_t tid : look.kernel.threads(process.pid)) {
        const auto status = look.kernel.thread_status(process.pid, tid);
        if (!status) continue;
        tally.traced |= status->traced;
        if (tally.traced) return;
        tally.stopped |= status->state == 'T';
        tally.dumping_core |= status->dumping_core;
        tally.in_file_system |= sleeps_on_a_file(look.kernel, process.pid, tid, *status);

        if (status->is_uninterruptible()) note_uninterruptible(look.kernel, process, tid, *status, tally);
        bool works = true;
        if (program != nullptr) {
            watched.insert(program->threads.extract(tid));
            ThreadWatch& thread = watched.try_emplace(tid, process.pid, tid, look.turns).first->second;
            const bool has_communicated = std::ranges::count(known, tid, &Landmark::tid) > 0;
            const bool is_foremost = (&process == tally.topmost && tid == process.pid) || has_communicated;
            thread.look(look, process, *status, entry_points, is_foremost);
            tally_thread(thread, process, tally);
            tally.in_file_system |= thread.slept_on_a_file();
            training_.note_thread(look, process, thread, has_communicated);
            std::ranges::copy(thread.transfers(), std::back_inserter(tally.transfers[process.pid]));
            const bool could_call = thread.could_call_mpi() && thread.sleeps_outside();
            const bool on_device = could_call && sleeps_on_device(process, thread, around);
            tally.awaits_device |= on_device;
            if (thread.sleeps_on_an_event() || on_device ||
                (could_call && expects_signal(look, process, *status)))
                (thread.could_call_mpi() ? sleeper : library_sleeper) =
                    status->name.empty() ? "?" : printable(status->name, 32);
            has_mpi_alone |= thread.doing() == Doing::waiting && thread.position().has_mpi_alone;
            works = thread.counts_as_work() && !(awaits_nccl_ && thread.stays_in_gpu_library());
            (works ? work : spinning) += thread.cpu_used();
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
    if (!look.kernel.is_debuggable_by(process.pid, look.user))
        for (auto& [tid, thread] : program->threads) thread.drop_probes();
    has_sleeping_thread_ |= !sleeper.empty() || !library_sleeper.empty();
    if (!has_mpi_alone && !sleeper.empty()) tally.sleeper = sleeper;
    if (!has_mpi_alone && !library_sleeper.empty()) facts_.emplace_back(fact::LibraryThread{library_sleeper});
    // The process's clock also has the threads that came and went between two looks.
    const proc::Nanos whole(program->cpu.growth(look.kernel.process_cpu(process.pid).count()));
    constexpr proc::Nanos reading_error = std::chrono::milliseconds(20);
    tally.work +=
        std::max(work, spinning > proc::Nanos() ? whole - spinning - spinning / 4 - reading_error : whole);
}

void RankWatch::list_entry_points(const Look& look, const Process& process, Program& program, Tally& tally) {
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
    tally.unreadable = known.unreadable;
    can_connect_out_ |= known.can_connect_out;
    tally.may_be_woken |= known.has_connected_out;
}

// Such sleeps are routine while they are short, so only one that has lasted since the last look is told.
void RankWatch::note_uninterruptible(const Kernel& kernel, const Process& process, pid_t tid,
                                     const proc::ThreadStatus& status, Tally& tally) {
    tally.uninterruptible[tid] = status.voluntary_switches;
    const auto before = uninterruptible_.find(tid);
    if (before == uninterruptible_.end() || before->second != status.voluntary_switches ||
        facts_.size() >= most_facts_of_a_rank)
        return;
    const auto call = process.debuggable ? kernel.system_call(process.pid, tid) : std::nullopt;
    fact::Uninterruptible wait;
    if (call && call->descriptor)
        wait = {kernel.link(process.pid, "fd/" + std::to_string(*call->descriptor)),
                kernel.mount_of(process.pid, *call->descriptor)};
    facts_.push_back(Fact(wait).printable());
}

void RankWatch::tally_thread(const ThreadWatch& thread, const Process& process, Tally& tally) {
    const bool is_beside_program = tally.is_beside_program(process);
    if (!is_beside_program || !thread.only_initialized()) {
        progressed_ |= thread.progressed();
        if (thread.landmark()) landmark_ = thread.landmark();
    }
    if (tally.initialized == &process) tally.program_cpu += thread.cpu_used();
    tally.inits_again |= is_beside_program && thread.doing() == Doing::waiting &&
                         !thread.position().in_torch && initializes(thread.position().call);
    if (!thread.doubt().empty()) tally.doubt = thread.doubt();
    tally.unsettled |= thread.doing() == Doing::unsettled;
    tally.may_be_woken |= thread.may_be_woken_from_outside();
    tally.copies |= thread.copies();
    tally.starves_in_call |= thread.starves();
    if (thread.tid() == process.pid) tally.main_threads[process.pid] = &thread;
    if (thread.doing() == Doing::waiting) {
        tally.waiting = &thread;
        tally.waiting_process = &process;
    }
    if (thread.doing() == Doing::polling) tally.polling = &thread;
    if (merit(thread) <= tally.shown_merit) return;
    tally.shown = &thread;
    tally.shown_pid = process.pid;
    tally.shown_merit = merit(thread);
}

void RankWatch::tally_training(const Look& look, const ProcessTree& tree, Tally& tally) {
    training_.end_look(look, tree);
    progressed_ |= training_.completion().has_value();
    if (training_.completion()) landmark_ = training_.completion();
    if (!training_.doubt().empty()) tally.doubt = training_.doubt();

    const WatchdogWatch* unfinished = training_.unfinished();
    awaits_nccl_ = unfinished != nullptr && tally.waiting == nullptr;
    if (awaits_nccl_) tally.wait = {unfinished->waiting_since().value_or(look.now)};
    if (awaits_nccl_ && unfinished->operation()) facts_.emplace_back(*unfinished->operation());

    tally.waits_in_torch = awaits_nccl_ || (tally.waiting != nullptr && tally.waiting->position().in_torch);
    if (tally.waits_in_torch) {
        // A logger or a progress bar makes no calls.
        tally.sleeper.clear();
        std::erase_if(facts_, [](const Fact& fact) { return fact.as<fact::LibraryThread>() != nullptr; });
        tally.may_be_woken |= training_.has_other_caller(tally.waiting_process, tally.waiting);
    }
    // A script's own line is on its main thread, whatever its pools do.
    const Process* trainer = is_in_torch() || tree.program() == nullptr ? tree.trainer() : nullptr;
    if (trainer == nullptr || tally.waiting != nullptr || tally.polling != nullptr ||
        !tally.main_threads.contains(trainer->pid))
        return;
    tally.shown = tally.main_threads[trainer->pid];
    tally.shown_pid = trainer->pid;
}

bool RankWatch::has_tripped() const {
    for (const auto& [pid, program] : programs_)
        for (const auto& [tid, thread] : program.threads)
            if (thread.has_tripped()) return true;
    return training_.completion().has_value();
}

// Turns totals into signs: each must stay above a rate for a while.
void RankWatch::weigh(const Look& look, const ProcessTree& tree, Tally& tally, const Surroundings& around) {
    const auto exceeds = [&](Gauge& gauge, uint64_t amount) {
        return gauge.exceeded(static_cast<double>(amount), look.interval, look.pace.window);
    };
    if (tally.waiting != nullptr) tally.wait = {tally.waiting->held_since(), tally.waiting->counts_as_work()};
    if (tally.polling != nullptr) tally.poll = {tally.polling->held_since(), tally.polling->last_polled()};
    tally.has_sleeper = tally.wait && !tally.sleeper.empty();
    tally.can_run = !tally.runnable.empty();
    tally.computes = exceeds(cpu_gauge_, tally.work.count() + other_cpu_.growth(tally.other_cpu.count())) ||
                     tally.starved || around.own_step_works;
    tally.awaits_device &= !tally.wait && !tally.poll;
    const bool in_init = tally.waiting != nullptr && initializes(tally.waiting->position().call);
    // A rank in a rendezvous keeps asking the store, whose port is not always known.
    const bool asks_store = tally.waiting != nullptr && torch::is_rendezvous(tally.waiting->position().call);
    const uint64_t tcp_bytes = asks_store ? 0 : around.tcp_bytes;
    using Counts = AdvanceWatch::Counts;
    const bool works_in_call = tally.waiting != nullptr && (tally.waiting->counts_as_work() ||
                                                            is_file_call(tally.waiting->position().call));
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
    tally.data_moves = exceeds(transfer_gauge_, tally.wait || tally.poll ? transferred : 0) ||
                       around.rdma_moves || around.spoke_pmi || sets_up || tally.copies;
}

void RankWatch::explain(const Look& look, const ProcessTree& tree, const Tally& tally,
                        const Surroundings& around) {
    if (condition_.reason == Reason::open_ended && !tally.may_be_woken && !tally.inits_again)
        condition_.thread = tally.sleeper;
    const bool advances = standing_.last_advance && look.now - *standing_.last_advance <= look.pace.linger;
    if (condition_.state == RankState::busy)
        condition_.work = tally.starves_in_call ? Work::starved
                          : advances            ? Work::new_data
                          : tally.awaits_device ? Work::device
                                                : Work::none;
    if (const auto advance = advances_.advance()) facts_.emplace_back(*advance);
    condition_.doubt = tally.doubt;
    if (contains(tally.doubt, "unwound") && !tally.unreadable.empty())
        condition_.doubt += ", since " + tally.unreadable;
    if (tree.overflows())
        condition_.doubt = "it has too many processes, threads or libraries";
    else if (programs_.empty() && std::ranges::any_of(tree.processes(), &Process::is_closed))
        condition_.doubt = "it is not dumpable, or has gained privileges";
    else if (programs_.empty() && around.spoke_to_server)
        condition_.doubt = "it has no shared MPI library";

    if (tally.polling != nullptr && tally.waiting == nullptr && tally.polling->position().is_interpreted)
        facts_.emplace_back(fact::ScriptPolls{});
    if (tally.inits_again) facts_.emplace_back(fact::InitsAgain{});

    shown_trail_.clear();
    main_trail_.clear();
    if (tally.shown != nullptr) {
        const Position& position = tally.shown->position();
        const bool counts = kind_of(position.call) == CallKind::communicating || tally.shown == tally.polling;
        if (position.in_mpi() && counts) condition_.call = position.call;
        if (condition_.state == RankState::idle) condition_.inside = position.inside;
        shown_pid_ = tally.shown_pid;
        shown_tid_ = tally.shown->tid();
        shown_trail_ = position.trail;
        // An interpreter's frames would say nothing.
        if (const auto main = tally.main_threads.find(shown_pid_);
            main != tally.main_threads.end() && main->second != tally.shown && !condition_.call.empty() &&
            merit(*main->second) > 1 && main->second->doing() == Doing::outside &&
            !main->second->position().is_interpreted)
            main_trail_ = main->second->position().trail;
    }
    if (awaits_nccl_) {
        const auto& operation = training_.unfinished()->operation();
        condition_.call = operation ? operation->call : torch::work_wait;
    }
    if (condition_.call.empty()) condition_.child = deepest_command(look, tree);
}

void RankWatch::add_facts(Rank rank, const std::string& node, View& view) const {
    for (const Fact& fact : facts_) view.add(fact, Members::of_rank(rank, node));
    if (const auto age = inits_.failing_for(looked_at_))
        view.add(fact::InitsFail{}, Members::of_rank(rank, node, *age));
}

void RankWatch::add_stacks(FrameReader& reader, const ProcessTree& tree, Condition& condition) const {
    for (const Process& process : tree.processes()) {
        if (process.pid != shown_pid_) continue;
        condition.stack = reader.describe(process, shown_trail_);
        condition.main_stack = reader.describe(process, main_trail_);
    }
}

}  // namespace pmix_watch
