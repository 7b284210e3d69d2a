// What is made of a launcher's children, with shells under the launchers' names.
#include "launchers/launch_finder.h"

#include <sys/wait.h>

#include <filesystem>
#include <thread>

#include "catch.h"

using namespace pmix_watch;
using namespace std::chrono_literals;

namespace {

void wait_until(const std::function<bool()>& holds) {
    for (int turn = 0; !holds(); ++turn, std::this_thread::sleep_for(1ms))
        if (turn == 60'000) throw std::runtime_error("it did not come to pass");
}

// A shell in a folder that holds copies of it under the given names. It ends with its input.
class Shell {
public:
    Shell(const std::vector<std::string>& copies, const std::string& program, const char* script) {
        REQUIRE(mkdtemp(folder_.data()) != nullptr);
        for (const std::string& name : copies) std::filesystem::copy_file("/bin/bash", folder_ + '/' + name);
        int ends[2];
        REQUIRE(pipe(ends) == 0);
        pid = fork();
        if (pid == 0) {
            close(ends[1]);
            dup2(ends[0], STDIN_FILENO);
            _exit(chdir(folder_.c_str()) != 0 || execl(program.c_str(), "sh", "-c", script, nullptr) != 0);
        }
        REQUIRE(pid > 0);
        close(ends[0]);
        input_ = UniqueFd(ends[1]);
    }

    ~Shell() {
        input_.reset();
        waitpid(pid, nullptr, 0);
        std::error_code ignored;
        std::filesystem::remove_all(folder_, ignored);
    }

    void go_on() const { REQUIRE(write(input_.get(), "\n", 1) == 1); }

    FoundLaunch launch_once(const std::function<bool(const FoundLaunch&)>& holds) {
        std::vector<FoundLaunch> launches;
        wait_until([&] {
            launches = finder_.scan({pid}).launches;
            return launches.size() == 1 && holds(launches.front());
        });
        return launches.front();
    }

    // Without a pause, so as to meet it in the middle of its exec.
    FoundLaunch first_sight() {
        for (const Instant end = Clock::now() + 1min; Clock::now() < end;)
            if (const auto launches = finder_.scan({pid}).launches; !launches.empty())
                return launches.front();
        throw std::runtime_error("no launcher was found");
    }

    pid_t pid = 0;

private:
    std::string folder_ = std::filesystem::current_path() / "launcher-XXXXXX";
    UniqueFd input_;
    LaunchFinder finder_{{getuid(), getgid()}, ""};
};

}  // namespace

TEST_CASE("a rank that was seen before its exec is not the copy in which a daemon works") {
    const std::string name = GENERATE("prted", "hydra_pmi_proxy");
    Shell daemon({name}, name, "(read; exec cat); true");
    const auto once_launchers_are = [&](size_t count) {
        return daemon.launch_once(
            [=](const FoundLaunch& launch) { return launch.launchers.size() == count; });
    };
    CHECK((once_launchers_are(2).forked_self != nullptr) == (name == "prted"));

    daemon.go_on();
    const proc::Reader proc;
    const pid_t rank = proc.children(daemon.pid).at(0);
    wait_until([&] { return proc.stat(rank).value_or(proc::Stat()).name == "cat"; });
    CHECK(once_launchers_are(1).forked_self == nullptr);
}

TEST_CASE("a launcher has its settings when it is first seen") {
    for (int round = 0; round < 30; ++round) {
        Shell launcher({"orterun"}, "/bin/bash", "SLURM_PMIX_WATCH=off exec ./orterun -c read");
        CHECK(launcher.first_sight().settings_text == "off");
    }
}

TEST_CASE("a launcher that is recognized after its daemon gets the daemon's ranks") {
    // Only the shell reads the input. The rank lasts as long as the shell holds the pipe to it.
    Shell shell(
        {"hydra_pmi_proxy", "mpiexec.hydra"}, "/bin/bash",
        "exec 3> >(exec ./hydra_pmi_proxy -c 'PMI_RANK=0 cat; true'); read; exec ./mpiexec.hydra -c read");
    const FoundLaunch early =
        shell.launch_once([](const FoundLaunch& launch) { return !launch.new_ranks.empty(); });
    REQUIRE(early.root != shell.pid);

    shell.go_on();
    const auto is_whole = [&](const FoundLaunch& launch) { return launch.root == shell.pid; };
    const FoundLaunch whole = shell.launch_once(is_whole);
    CHECK(whole.launchers == std::vector{shell.pid, early.root});
    REQUIRE(whole.new_ranks.size() == 1);
    CHECK(whole.new_ranks.front().entry.pid == early.new_ranks.front().entry.pid);
    CHECK(shell.launch_once(is_whole).new_ranks.empty());
}

TEST_CASE("a launcher's children that are caught exiting raise no doubt") {
    Shell launcher({"mpiexec.hydra"}, "mpiexec.hydra", "until read -t 0; do /bin/true; done");
    const auto any = [](const FoundLaunch&) { return true; };
    int doubts = 0;
    for (int scan = 0; scan < 3000; ++scan) doubts += launcher.launch_once(any).unwatched.empty() ? 0 : 1;
    CHECK(doubts == 0);
}
