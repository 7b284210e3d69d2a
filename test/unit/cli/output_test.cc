// What the command works out: stack trees, maps, sums and the results of a check.
#include "catch.h"
#include "cli/check/results.h"
#include "cli/show/rank_map.h"
#include "cli/show/stack_tree.h"
#include "cli/summary/tally.h"
#include "runtime/runtimes.h"
#include "samples.h"

using namespace pmix_watch;
using namespace pmix_watch::cli;
using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

namespace {

Group waiting(Who who, const std::string& call, std::vector<Frame> stack) {
    return {std::move(who),
            {.state = RankState::waiting, .call = call_named(call), .stack = std::move(stack)}};
}

Lines unusual_nodes(const std::vector<std::pair<std::string, std::string>>& nodes_and_users) {
    SuspectNodes counts;
    for (const auto& [node, user] : nodes_and_users)
        counts.add(*NodeSet::parse("n[1-8]"), NodeSet(node), user);
    Lines names;
    for (const SuspectNode& node : counts.unusual()) names.push_back(node.name);
    return names;
}

Trial sound_trial() {
    const NodeReport report = {{key::version, PMIX_WATCH_VERSION},
                               {key::surveyed, ""},
                               {"address n1", "10.0.0.1"},
                               {"init", "1"},
                               {"put", "1"},
                               {"fence", "1"},
                               {"get", "1"}};
    return {.nodes = *NodeSet::parse("n[1-2]"),
            .reports = {{"n1", report}, {"n2", report}},
            .step_succeeded = true,
            .record = Record()};
}

Lines failures(const Trial& trial) {
    Lines lines;
    for (const Result& result : judge_trial(trial))
        if (result.grade != Result::Grade::pass)
            lines.push_back(std::string(result.subject) + ' ' + result.text);
    return lines;
}

}  // namespace

TEST_CASE("stacks merge up to where the ranks part ways") {
    const Frame main{"main", "a.c", 9};
    const std::vector<Group> groups = {waiting({"2", 1}, "MPI_Barrier", {{"step", "a.c", 3}, main}),
                                       waiting({"0-1,3", 3}, "MPI_Allreduce", {{"step", "a.c", 5}, main})};
    Lines lines;
    for (const StackLine& line : stack_tree(groups))
        lines.push_back(line.branches + line.text + '|' + line.called_at + '|' + line.ranks);
    CHECK(lines == Lines{"main()||ranks 0-3", "└ step()|a.c:9|", "  ├ waiting in MPI_Barrier|a.c:3|rank 2",
                         "  └ waiting in MPI_Allreduce|a.c:5|ranks 0-1,3"});
}

TEST_CASE("one rank among 100,000 shows on the map, and unlisted ranks stay blank") {
    Record record{.nodes = "n[1-10000]", .rank_count = 100000, .suspects = {"73105", 1, "n7311"}};
    record.groups = {{record.suspects, {RankState::idle}},
                     waiting({"0-89999", 99999, "n[1-9000]", true}, "MPI_Wait", {})};
    const RankMap map = rank_map(record);
    REQUIRE(map.rows.size() == 2);
    for (const TileRow& row : map.rows) {
        REQUIRE(row.tiles.size() == 1000);
        CHECK(row.tiles[731].suspect);
        CHECK(row.tiles[731].group == &record.groups[0]);
        CHECK_FALSE(row.tiles[730].suspect);
        CHECK(row.tiles[899].group == &record.groups[1]);
        CHECK(row.tiles[900].group == nullptr);
    }
    CHECK(map.rows[0].tiles[731].label == "n7311 to n7320");
    CHECK(map.rows[1].tiles[731].label == "73100-73199");
}

TEST_CASE("a job's remaining time is saved once, however many of its steps were killed") {
    Record record = stalled_sample();
    record.time_limit_at = *record.ended_at + 3h;
    Tally tally;
    tally.add(record);
    *record.ended_at += 1h;
    tally.add(record);
    record.time_limit_at.reset();
    tally.add(record);
    CHECK(tally.saved_node_seconds() == 2 * 3 * 3600);
    CHECK(tally.kills_without_time_limit == 1);
    CHECK(tally.stalls_by_cause.at("rank_absent").killed == 3);
}

TEST_CASE("a warn-only trial tells right kills from wrong ones") {
    Record record = stalled_sample();
    record.action = ActionTaken::warned;
    record.settings["idle"] = "10m";
    record.stall->duration = 70min;
    Tally tally;
    tally.add(record);
    record.past_stalls = {*std::exchange(record.stall, std::nullopt)};
    tally.add(record);
    record.past_stalls[0].limit_reached = false;
    tally.add(record);
    CHECK(tally.spared.steps == 2);
    CHECK(tally.spared.recovered == 1);
    CHECK(tally.spared.node_seconds == 2 * 3600);
    CHECK(tally.saved_node_seconds() == 0);
}

TEST_CASE("a node is unusual only across users, and beyond chance") {
    CHECK(unusual_nodes({{"n3", "a"}, {"n3", "b"}, {"n3", "c"}, {"n3", "a"}, {"n5", "b"}}) == Lines{"n3"});
    std::vector<std::pair<std::string, std::string>> cases(50, {"n3", "a"});
    CHECK(unusual_nodes(cases).empty());
    for (size_t index = 0; index < cases.size(); ++index)
        cases[index] = {"n" + std::to_string(index % 8 + 1), std::to_string(index)};
    CHECK(unusual_nodes(cases).empty());
}

TEST_CASE("a check fails the right line, and names the node") {
    Trial trial = sound_trial();
    CHECK(failures(trial).empty());
    SECTION("another version") {
        trial.reports["n2"][key::version] = "0.0.1";
        CHECK(failures(trial) == Lines{"plugin n2: version 0.0.1, but this command is " PMIX_WATCH_VERSION});
    }
    SECTION("a kernel facility") {
        trial.record->findings = {
            {.code = "not_observable", .who = {.nodes = "n2"}, .evidence = {{"perf", "denied"}}}};
        CHECK(failures(trial) == Lines{"kernel n2: perf: denied"});
    }
    SECTION("a silent node") {
        trial.reports.erase("n2");
        trial.srun_errors = "srun: error: execve(): No such file\n";
        CHECK(failures(trial) ==
              Lines{"launch n2: the probe did not answer: srun: error: execve(): No such file"});
    }
}
