// The record as JSON, and groups in words.
#include <csignal>
#include <nlohmann/json.hpp>

#include "catch.h"
#include "record/describe.h"
#include "record/paths.h"
#include "record/writer.h"
#include "steps.h"

using namespace pmix_watch;
using Json = nlohmann::json;

namespace {

Json written(const Record& record) {
    return Json::parse(record_json(record));
}

Group group_at(const Who& who, Condition condition, const Frame& frame) {
    condition.stack = {frame};
    return {who, condition};
}

Record stalled() {
    const Who sleeper{"37", 1, "n2"}, others{"0-36,38-127", 127, "n[1-4]"};
    return {.id = {4711, "0"},
            .verdict = Verdict::stalled,
            .action = ActionTaken::killed,
            .stall = Stall{StallKind::idle, Phase::run, 600400ms, true},
            .suspects = sleeper,
            .groups = {group_at(sleeper, asleep(), {"wait_for_licence", "licence.c", 40, "solver", 0x12ab}),
                       group_at(others, waiting(), {"main", "solver.c", 212})},
            .findings = {{"rank_absent", Severity::error, sleeper, "Summary.", {}, "Advice."}}};
}

}  // namespace

TEST_CASE("a record has the released names") {
    const Json json = written(stalled());
    CHECK(json["schema_version"] == 1);
    CHECK(json["job_id"] == 4711);
    CHECK(json["step_id"] == "0");
    CHECK(json["verdict"] == "stalled");
    CHECK(json["action"] == "killed");
    CHECK(json["stall"] ==
          R"({"kind": "idle", "phase": "run", "seconds": 600.4, "limit_reached": true})"_json);
    CHECK(json["suspects"] == R"({"ranks": "37", "count": 1, "nodes": "n2"})"_json);
    CHECK(json["groups"][0]["call"].is_null());
    CHECK(json["groups"][0]["stack"] == R"([{"function": "wait_for_licence", "file": "licence.c", "line": 40,
                                             "module": "solver", "offset": "0x12ab", "build_id": null}])"_json);
    CHECK(json["groups"][1]["state"] == "waiting");
    CHECK(json["groups"][1]["call"] == "MPI_Allreduce");
    CHECK(json["findings"] == R"([{"code": "rank_absent", "severity": "error", "ranks": "37", "count": 1,
                                   "nodes": "n2", "summary": "Summary.", "evidence": {}, "advice": "Advice."}])"_json);
}

TEST_CASE("what is absent is null or empty, and a cut list is marked") {
    const Json json = written(
        {.suspects = {"1,3", 900, "n1", true}, .exits = {{{"0", 1, "n1"}, {Exit::Kind::signal, SIGSEGV}}}});
    for (const char* key : {"stall", "ended_at", "array_job_id", "time_limit_at"})
        CHECK(json.at(key).is_null());
    CHECK(json["groups"] == Json::array());
    CHECK(json["versions"] == Json::object());
    CHECK(json["suspects"]["truncated"] == true);
    CHECK(json["exits"] == R"([{"ranks": "0", "count": 1, "nodes": "n1", "signal": 11}])"_json);
}

TEST_CASE("a record is valid JSON whatever bytes a name holds") {
    std::string every_byte;
    for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
    Record record = stalled();
    record.job_name = "a\xff\"\n\xe2\x82";
    record.command = record.groups[0].condition.stack[0].function = every_byte;
    record.findings[0].evidence[every_byte] = record.versions[every_byte] = every_byte;
    const Json json = written(record);
    CHECK(json["job_name"] == "a\ufffd\"\n\ufffd");
    CHECK(json["command"].get<std::string>().starts_with(every_byte.substr(0, 128)));
}

TEST_CASE("times are in UTC, to the millisecond") {
    CHECK(utc_text(WallTime(1709210096007ms)) == "2024-02-29T12:34:56.007Z");
}

TEST_CASE("records are named by job, step, launch and run") {
    CHECK(record_file_name({4711, "0"}) == "4711.0.json");
    CHECK(record_file_name({4711, "batch", 2}) == "4711.batch.2.json");
    CHECK(earlier_file_name({4711, "0"}, 1) == "4711.0.run1.json");
}

TEST_CASE("an array's task has the id that squeue shows") {
    Record record = stalled();
    CHECK(record.step_name() == "4711.0");
    record.array = {4700, 11};
    CHECK(record.step_name() == "4700_11.0");
}

TEST_CASE("groups line up as a table") {
    CHECK(group_table(stalled().groups) ==
          std::vector<std::string>{"rank 37            n2      asleep in wait_for_licence()  licence.c:40",
                                   "ranks 0-36,38-127  n[1-4]  waiting in MPI_Allreduce      solver.c:212"});
}

TEST_CASE("a description claims no more than was seen") {
    CHECK(describe_function({.module = "solver", .offset = 0x12ab}) == "solver+0x12ab");
    CHECK(describe_condition(killed_by(SIGSEGV)) == "killed by SIGSEGV");
    CHECK(describe_condition(unreadable(computing())) == "busy (it is not dumpable)");
    CHECK(describe_condition(asleep(Stage::finalized)) == "asleep after finalizing");
    Condition dozing = computing();
    dozing.blocked_on = "waiting for a timer";
    CHECK(describe_condition(dozing) == "busy at times, and now asleep, waiting for a timer");
    CHECK(describe_ranks({"1,3", 900, "n1", true}) == "900 ranks 1,3,...");
}
