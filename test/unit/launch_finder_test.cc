// What is made of a launcher's children, with a shell under the launcher's name.
#include "launchers/launch_finder.h"

#include <sys/wait.h>

#include <filesystem>
#include <thread>

#include "catch.h"

using namespace pmix_watch;
using namespace std::chrono_literals;

TEST_CASE("a rank that was seen before its exec is not the copy in which a daemon works") {
    const std::string name = GENERATE("prted", "hydra_pmi_proxy");
    std::string folder = std::filesystem::current_path() / "launcher-XXXXXX";
    REQUIRE(mkdtemp(folder.data()) != nullptr);
    const std::string program = folder + '/' + name;
    std::filesystem::copy_file("/bin/bash", program);
    int go[2];
    REQUIRE(pipe(go) == 0);
    const pid_t daemon = fork();
    if (daemon == 0) {
        close(go[1]);
        dup2(go[0], STDIN_FILENO);
        _exit(execl(program.c_str(), name.c_str(), "-c", "(read; exec cat); true", nullptr));
    }
    REQUIRE(daemon > 0);
    close(go[0]);
    UniqueFd input(go[1]);

    LaunchFinder finder({getuid(), getgid()}, "");
    const auto once_launchers_are = [&](size_t count) {
        for (int turn = 0; turn < 60'000; ++turn, std::this_thread::sleep_for(1ms))
            for (const FoundLaunch& launch : finder.scan({daemon}).launches)
                if (launch.launchers.size() == count) return launch;
        throw std::runtime_error("the launcher was not found");
    };
    CHECK((once_launchers_are(2).forked_self != nullptr) == (name == "prted"));
    REQUIRE(write(input.get(), "\n", 1) == 1);
    const proc::Reader proc;
    const pid_t rank = proc.children(daemon).at(0);
    while (proc.stat(rank).value().name != "cat") std::this_thread::sleep_for(1ms);
    CHECK(once_launchers_are(1).forked_self == nullptr);

    input.reset();
    CHECK(waitpid(daemon, nullptr, 0) == daemon);
    std::filesystem::remove_all(folder);
}
