// How a process ended, told to one that is not its parent; and what follows where that was missed.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include "catch.h"
#include "judge/diagnose.h"
#include "linux/epoll_entry.h"
#include "linux/exit_watch.h"
#include "linux/proc.h"
#include "steps.h"

using namespace pmix_watch;

namespace {

// The child does as told once it is watched, and stays unreaped until its end was seen.
Exit end_of(const std::function<void()>& ending) {
    int go[2];
    REQUIRE(pipe(go) == 0);
    const pid_t child = fork();
    if (child == 0) {
        close(go[1]);
        if (char byte = 0; read(go[0], &byte, 1) == 0) ending();
        _exit(99);
    }
    const ExitWatch watch(child);
    CHECK_FALSE(watch.has_ended());
    close(go[0]);
    close(go[1]);
    pollfd ended{watch.fd(), POLLIN, 0};
    CHECK(poll(&ended, 1, 60'000) == 1);
    waitpid(child, nullptr, 0);
    return watch.exit();
}

const Condition lost{.state = RankState::gone, .stage = Stage::connected, .exit = Exit{}};

}  // namespace

TEST_CASE("an exit code and a signal are both seen") {
    CHECK(end_of([] { _exit(0); }) == Exit{Exit::Kind::code, 0});
    CHECK(end_of([] { _exit(3); }) == Exit{Exit::Kind::code, 3});
    CHECK(end_of([] { kill(getpid(), SIGKILL); }) == Exit{Exit::Kind::signal, SIGKILL});
}

TEST_CASE("a descriptor that is no longer waited for gives no event, though a copy of it is still open") {
    const UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
    epoll_event event{};
    UniqueFd copy;
    {
        const UniqueFd ready(eventfd(1, EFD_CLOEXEC));
        const EpollEntry entry(epoll.get(), ready.get(), {EPOLLIN, {nullptr}});
        copy = UniqueFd(dup(ready.get()));
        REQUIRE(epoll_wait(epoll.get(), &event, 1, 0) == 1);
    }
    CHECK(epoll_wait(epoll.get(), &event, 1, 0) == 0);
}

TEST_CASE("a signal that was fatal dooms a process, and one that stopped it does not") {
    CHECK(proc::Stat{.name = {}, .state = 'R', .wait_status = SIGTERM}.is_doomed());
    CHECK_FALSE(proc::Stat{.name = {}, .state = 'R'}.is_doomed());
    CHECK_FALSE(proc::Stat{.name = {}, .state = 'T', .wait_status = SIGSTOP}.is_doomed());
    CHECK_FALSE(proc::Stat{.name = {}, .state = 't', .wait_status = SIGTRAP}.is_doomed());
}

TEST_CASE("a process that is gone has no watch and no status") {
    const ExitWatch watch(INT_MAX);
    CHECK(watch.fd() < 0);
    CHECK(watch.exit() == Exit{});
}

TEST_CASE("a death whose status was not seen is healthy only if its mpirun succeeded") {
    const View step = step_of({exited(0), lost});
    CHECK(outcome_of(step, {}, false).verdict == Verdict::unknown);
    CHECK(outcome_of(with(step, fact::LauncherSucceeded{}), {}, false).verdict == Verdict::healthy);
    CHECK(outcome_of(with(step_of({exited(0)}), fact::RanksUnseen{}), {}, false).verdict == Verdict::unknown);
}

TEST_CASE("a rank whose status was not seen is the suspect if it died first and its mpirun failed") {
    const auto suspects = [](Millis age_of_lost, const Condition& other) {
        View step = node_view(0, other, 2s);
        step.merge(node_view(1, lost, age_of_lost));
        const fact::LauncherExit failure{{"mpirun", {Exit::Kind::code, 139}}};
        return outcome_of(with(step, failure), {}, false).diagnosis.suspects.ranks.text();
    };
    CHECK(suspects(3s, killed_by(SIGTERM)) == "1");
    CHECK(suspects(3s, killed_by(SIGSEGV)) == "0");
    CHECK(suspects(1s, killed_by(SIGKILL)) == "0");
}

TEST_CASE("a rank whose status was not seen is the suspect if a proxy struck the rest right after it") {
    const auto suspects = [](Millis age_of_lost) {
        View step = node_view(0, killed_by(SIGKILL), 2s);
        step.merge(node_view(1, lost, age_of_lost));
        return outcome_of(step, {}, false).diagnosis.suspects.ranks.text();
    };
    CHECK(suspects(2s) == "1");
    CHECK(suspects(2010ms) == "1");
    CHECK(suspects(1990ms) == "0");
    CHECK(suspects(1min) == "0");
}

TEST_CASE("an mpirun that reports a crash has failed, though no rank's status was seen") {
    const auto outcome = [](Millis age_of_second) {
        View step = node_view(0, lost, 2s);
        step.merge(node_view(1, lost, age_of_second));
        const fact::LauncherExit failure{{"mpirun", {Exit::Kind::code, 139}}};
        return outcome_of(with(with(step, failure), fact::RanksLeftBehind{}), {}, false);
    };
    CHECK(outcome(2010ms).verdict == Verdict::failed);
    CHECK(outcome(2010ms).diagnosis.suspects.ranks.text() == "1");
    CHECK(outcome(2s).verdict == Verdict::failed);
    CHECK(outcome(2s).diagnosis.suspects.ranks.text() != "0");
}
