// What the rule makes of a training job, and how its operations are read.
#include "catch.h"
#include "judge/diagnose.h"
#include "judge/rule.h"
#include "judge/stall_course.h"
#include "linux/arch/aarch64.h"
#include "linux/arch/x86_64.h"
#include "steps.h"

using namespace pmix_watch;
using namespace std::chrono_literals;

namespace {

View deadlocked_trainers(uint32_t world_size, const char* call = "all_reduce") {
    const Condition waits{.state = RankState::waiting, .stage = Stage::connected, .call = call_named(call)};
    View step{.nodes = NodeSet("n1"), .rank_count = 2, .clocks = {1h, 1h, 1h}};
    for (const Rank rank : {Rank{0}, Rank{1}}) {
        step.add(waits, Members::of_rank(rank, "n1", 1h));
        step.add(fact::Rendezvous{world_size}, Members::of_rank(rank, "n1"));
    }
    return step;
}

}  // namespace

TEST_CASE("a group with members outside the launch is at most idle") {
    CHECK(rule(deadlocked_trainers(2), {}).due == Due::kill);
    CHECK(rule(deadlocked_trainers(4), {}).due == Due::warning);
}

TEST_CASE("a training job on GPUs is killed only with nccl=kill") {
    View step = deadlocked_trainers(2);
    step.add(fact::Restraint{Effect::untrusted}, Members::of_node("n1"));
    const Settings settings{.kills_on_gpus = GENERATE(false, true)};
    CHECK(StallCourse(settings).report(step, rule(step, settings)) ==
          (settings.kills_on_gpus ? ActionTaken::killed : ActionTaken::warned));
}

TEST_CASE("a rank that leaves is the suspect, though those that lose it may be gone first") {
    const Millis age = GENERATE(1s, 3s, 60s);
    View step = node_view(2, exited(0, Stage::connected), age);
    for (const size_t rank : {0, 1}) step.merge(node_view(rank, exited(1, Stage::connected), 2s));
    CHECK(outcome_of(with(step, fact::Trains{}), {}, false).diagnosis.suspects.ranks.text() == "2");
}

TEST_CASE("a rank that was done long before is not the suspect where only one other fails by itself") {
    View step = node_view(2, exited(0, Stage::connected), 60s);
    step.merge(node_view(0, exited(1, Stage::connected), 2s));
    step.merge(node_view(1, killed_by(SIGTERM), 1s));
    CHECK(outcome_of(with(step, fact::Trains{}), {}, false).diagnosis.suspects.ranks.text() == "0");
}

TEST_CASE("of two trainers the one that left is the suspect, if the other's operation has failed") {
    View step = node_view(1, exited(0, Stage::connected), 2s);
    step.merge(node_view(0, exited(1, Stage::connected), 1s));
    CHECK(outcome_of(with(with(step, fact::Trains{}), fact::OperationFailed{}), {}, false)
              .diagnosis.suspects.ranks.text() == "1");
}

TEST_CASE("ranks that cannot be read are not called done") {
    const View step =
        step_of({asleep(), {.stage = Stage::connected, .doubt = "its stack cannot be unwound"}});
    for (const View& view : {step, with(step, fact::Trains{})})
        CHECK_THAT(diagnose(view, {}, Situation::stalled).findings.at(0).summary,
                   Contains("other ranks cannot be read"));
}

TEST_CASE("a program without sends is not told to check them") {
    const View step = step_of({waiting("MPI_Wait"), waiting("MPI_Wait")});
    const auto advice = [](const View& view) {
        return diagnose(view, {}, Situation::stalled).findings.at(0).advice;
    };
    CHECK_THAT(advice(step), Contains("send"));
    CHECK_THAT(advice(with(with(step, fact::SendsNothing{}, 0), fact::SendsNothing{}, 1)), !Contains("send"));
}

TEST_CASE("of two trainers the one that failed is the suspect, and the advice names the one that left") {
    View step = node_view(1, exited(0, Stage::connected), 2s);
    step.merge(node_view(0, exited(1, Stage::connected), 1s));
    const Diagnosis diagnosis = outcome_of(with(step, fact::Trains{}), {}, false).diagnosis;
    CHECK(diagnosis.suspects.ranks.text() == "0");
    CHECK_THAT(diagnosis.findings.at(0).advice, Contains("rank 1, which exited with code 0"));
}

TEST_CASE(
    "while trainers wait, one that left is the suspect before one that fails later or is still on its way") {
    const auto suspects = [](const Condition& third, Millis age) {
        View step = node_view(0, waiting("init_process_group"), 1min);
        step.merge(node_view(1, exited(0, Stage::connected), 30s));
        step.merge(node_view(2, third, age));
        return diagnose(with(step, fact::Trains{}), {}, Situation::stalled).suspects.ranks.text();
    };
    CHECK(suspects(exited(1, Stage::connected), 10s) == "1");
    CHECK(suspects(computing(Stage::unconnected), 10s) == "1");
    CHECK(suspects(exited(1, Stage::connected), 50s) == "2");
    CHECK(suspects(killed_by(SIGSEGV), 10s) == "2");
}

TEST_CASE("a getter shows where its member lies") {
    using namespace std::string_view_literals;
    CHECK(arch::x86_64::member_read_by("\x0f\xb6\x47\x7c\xc3") == 0x7c);
    CHECK(arch::x86_64::member_read_by("\xf3\x0f\x1e\xfa\x48\x8b\x87\x48\x01\0\0\xc3"sv) == 0x148);
    CHECK_FALSE(arch::x86_64::member_read_by("\x48\x8b\x47\x08\x48\x8b\x00\xc3"sv));
    CHECK(arch::aarch64::member_read_by("\x00\xa4\x40\xf9\xc0\x03\x5f\xd6"sv) == 0x148);
    CHECK(arch::aarch64::member_read_by("\x00\xf0\x41\x39\xc0\x03\x5f\xd6"sv) == 0x7c);
}

TEST_CASE("ranks that all join their group get time to dial the store again") {
    const View step = deadlocked_trainers(2, "init_process_group");
    CHECK(rule(step, {.timeout = 2s}).limit == 12s);
    CHECK(rule(step, {.timeout = 1min}).limit == 2min);
    CHECK(rule(step, {}).limit == 10min);
    CHECK(rule(step_of({waiting("init_process_group"), waiting("all_reduce")}), {.timeout = 2s}).limit ==
          12s);
}
