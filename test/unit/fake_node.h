// A node for the observer: a small /proc in a folder, a clock that the test moves, and threads that do as
// told.
#pragma once

#include <fmt/core.h>
#include <sys/resource.h>

#include <filesystem>
#include <fstream>

#include "base/scheduler.h"
#include "observe/node_watch.h"
#include "runtime/runtimes.h"

namespace pmix_watch {

class FakeNode final : public Kernel {
public:
    static constexpr uint64_t call_site = 0x1100, after_call = 0x1105, own_code = 0x1200, allreduce = 0x5100;

    // A rank with one thread.
    struct Thread {
        enum class Doing : uint8_t { looping, spinning_in_mpi, computing, asleep };
        Doing doing = Doing::looping;
        bool stopped = false;
        bool traced = false;
        bool is_anothers = false;
        bool exits = false;
        char sleep_state = 'S';
        std::string call = "-1";  // in which it sleeps
        proc::Nanos cpu{};
        uint64_t calls = 0;
        uint64_t page_faults = 1;
        uint64_t sleeps = 0;
        int share_of_core = 100;  // in percent, while it runs

        bool runs() const { return doing != Doing::asleep && !stopped; }
    };

    FakeNode() : Kernel(new_folder()) {}
    ~FakeNode() override { std::filesystem::remove_all(path("")); }

    Thread& add_rank(Thread::Doing doing) {
        const auto pid = static_cast<pid_t>(100 + threads.size());
        roster.ranks.push_back({static_cast<Rank>(threads.size()), pid});
        roster.ranks.back().pmi = {std::make_shared<UniqueFd>(), now_};
        put("/proc/self/fdinfo/-1", "tfd: 3");  // it still has its PMI socket
        roster.rank_count = roster.ranks.size();
        threads[pid].doing = doing;
        write_files(pid);
        return threads[pid];
    }

    void put(const std::string& file, const std::string& text) const {
        const bool fails = file.ends_with('/' + failing_file);
        const std::pair content(text, fails);
        if (std::exchange(written_[file], content) == content) return;
        std::filesystem::create_directories(std::filesystem::path(path(file)).parent_path());
        // Some file systems flush a file that is emptied and written again.
        std::filesystem::remove(path(file));
        // Nothing is mapped at address 0, so reading this gives EIO.
        if (fails) return std::filesystem::create_symlink("/proc/self/mem", path(file));
        std::ofstream(path(file)) << text;
    }

    // Lets time pass, with the looks that the watch asks for.
    View run(Millis time) {
        for (const Instant end = now_ + time; now_ < end;)
            sleep(std::min(with_watch([&](NodeWatch& watch) { return watch.look(roster, false); }).next_look,
                           elapsed(now_, end)));
        return with_watch([&](NodeWatch& watch) { return watch.survey(roster, false); });
    }

    template <class Look>
    std::invoke_result_t<Look, NodeWatch&> with_watch(Look look) {
        if (!watch_) {
            const Identity user{getuid(), 1};
            commons_.emplace(*this, user,
                             [this](worker::Job) { return std::make_unique<FakeWorker>(*this); });
            watch_.emplace(*commons_, LaunchSetup{user, settings, Launcher::srun, now_, 1, name});
        }
        rlimit usual{};
        getrlimit(RLIMIT_NOFILE, &usual);
        const rlimit none{0, usual.rlim_max};
        if (has_no_descriptors) setrlimit(RLIMIT_NOFILE, &none);
        auto seen = look(*watch_);
        setrlimit(RLIMIT_NOFILE, &usual);
        return seen;
    }

    Instant now() const override { return now_; }
    void sleep(Millis time) override {
        now_ += time;
        each_moment();
        for (auto& [pid, thread] : threads) {
            if (thread.runs()) thread.cpu += proc::Nanos(time) * thread.share_of_core / 100;
            if (thread.runs() && thread.doing == Thread::Doing::looping) ++thread.calls;
            write_files(pid);
        }
    }

    Settings settings{.timeout = std::chrono::seconds(8), .asked = true};
    std::string name = "n1";
    Roster roster;
    std::map<pid_t, Thread> threads;
    std::optional<std::vector<TcpSocket>> sockets{std::in_place};
    std::vector<QueuePair> pairs;
    std::vector<fact::Blind> lacks;
    std::string more_maps;
    std::string mpi_call = "MPI_Allreduce";
    Callback each_moment = [] {};
    bool refuses_breakpoints = false;
    int breakpoint_error = ENOSPC;
    bool refuses_samplers = false;
    bool has_no_descriptors = false;
    std::string failing_file;  // its name, in /proc
    bool worker_fails = false;
    size_t samplers_started = 0;

private:
    struct FakeTripwire final : Tripwire {
        explicit FakeTripwire(const Thread& watched) : thread(watched), calls(watched.calls) {}
        bool fired() const override { return thread.calls != calls; }
        const Thread& thread;
        uint64_t calls;
    };

    struct FakeSampler final : Sampler {
        explicit FakeSampler(const Thread& watched) : thread(watched) {}
        std::vector<Snapshot> take() override {
            if (!thread.runs()) return {};
            Snapshot snapshot;
            snapshot.registers[program_counter] =
                thread.doing == Thread::Doing::computing ? own_code : allreduce;
            return {snapshot};
        }
        const Thread& thread;
    };

    class FakeWorker final : public Worker {
    public:
        explicit FakeWorker(const FakeNode& node) : node_(node) {}
        bool is_running() const override { return true; }
        void stop() override {}
        unsigned generation() const override { return 0; }

    private:
        std::vector<Position> reply(const worker::Locate& request) const {
            std::vector<Position> positions;
            positions.reserve(request.snapshots.size());
            for (const Snapshot& snapshot : request.snapshots)
                positions.push_back(
                    snapshot.registers.at(program_counter) == allreduce
                        ? Position{Place::in_call, call_named(node_.mpi_call), after_call, 0x7000, call_site,
                                   true}
                        : Position{.place = Place::application, .exact = true, .trail = {own_code}});
            return positions;
        }
        static worker::EntryPoints reply(const worker::ListEntryPoints& /*request*/) { return {{allreduce}}; }
        static worker::Describe::Reply reply(const worker::Describe& /*request*/) {
            return {{{"solve", "solver.c", 40}}};
        }
        template <class Request>
        static typename Request::Reply reply(const Request& /*request*/) {
            return {};
        }

        std::optional<std::string> round_trip(const std::string& bytes, int /*fd*/,
                                              Millis /*patience*/) override {
            const auto request = decode<worker::Request>(bytes);
            if (node_.worker_fails || !request) return std::nullopt;
            return std::visit([&](const auto& asked) { return encode(reply(asked)); }, *request);
        }

        const FakeNode& node_;
    };

    static std::string new_folder() {
        std::string name = std::filesystem::temp_directory_path() / "pmix-watch-node-XXXXXX";
        if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
        return name;
    }

    void write_files(pid_t pid) const {
        const Thread& thread = threads.at(pid);
        const char state = thread.stopped ? 'T' : thread.runs() ? 'R' : thread.sleep_state;
        const std::string process = fmt::format("/proc/{}/", pid),
                          task = fmt::format("{}task/{}/", process, pid);
        const std::string status = fmt::format(
            "Name:\tsolver\nState:\t{0}\nTracerPid:\t{1}\nUid:\t{2} {2} {2} {2}\nGid:\t1 1 1 1\n"
            "voluntary_ctxt_switches:\t{3}\n",
            state, thread.traced ? 1 : 0, thread.is_anothers ? getuid() + 1 : getuid(), thread.sleeps);
        const uint64_t flags = thread.exits ? 4 : 0;
        std::string stat = fmt::format("{} (solver) {}", pid, state);
        for (int column = 4; column <= 52; ++column)
            stat += fmt::format(" {}", column == 10 ? thread.page_faults : column == 9 ? flags : 1);
        put(process + "stat", stat);
        put(process + "status", status);
        put(process + "mem", "");
        put(process + "io", "");
        put(process + "map_files/1000-2000", "");
        put(process + "maps",
            "1000-2000 r-xp 0 fe:01 7 /solver\n5000-6000 r-xp 0 fe:01 8 /lib/libmpi.so.40\n" + more_maps);
        put(task + "status", status);
        put(task + "schedstat", fmt::format("{} 0 0", thread.cpu.count()));
        put(task + "syscall",
            thread.runs() ? "running" : fmt::format("{} 0x7000 {:#x}", thread.call, own_code));
    }

    proc::Nanos process_cpu(pid_t pid) const override { return threads.at(pid).cpu; }
    std::unique_ptr<Tripwire> arm_tripwire(pid_t tid, uint64_t address) override {
        errno = breakpoint_error;
        if (refuses_breakpoints) return nullptr;
        auto wire = std::make_unique<FakeTripwire>(threads.at(tid));
        wire->address = address;
        return wire;
    }
    std::unique_ptr<Sampler> start_sampler(pid_t tid, proc::Nanos /*period*/, int /*samples*/) override {
        errno = ENOMEM;
        if (refuses_samplers) return nullptr;
        ++samplers_started;
        return std::make_unique<FakeSampler>(threads.at(tid));
    }
    std::optional<std::vector<TcpSocket>> tcp_sockets(const SocketChoice& /*choice*/) const override {
        return sockets;
    }
    bool read_again(const std::vector<TcpSocket*>& /*sockets*/) const override { return false; }
    ClosedSockets closed_sockets() const override { return {}; }
    uint64_t unreachable_notices() const override { return 0; }
    std::vector<QueuePair> queue_pairs() const override { return pairs; }
    std::optional<uint64_t> verbs_bytes_by_netlink() const override { return std::nullopt; }
    std::vector<fact::Blind> missing_facilities(pid_t /*other*/) override { return lacks; }

    mutable std::map<std::string, std::optional<std::pair<std::string, bool>>> written_;
    Instant now_ = Instant() + std::chrono::hours(1);
    std::optional<Commons> commons_;
    std::optional<NodeWatch> watch_;
};

}  // namespace pmix_watch
