// What the command takes in: ids, times and records.
#include <nlohmann/json.hpp>

#include "calls.h"
#include "catch.h"
#include "cli/base/times.h"
#include "cli/records/selection.h"
#include "record/writer.h"
#include "samples.h"

using namespace pmix_watch;
using namespace pmix_watch::cli;
using Pair = std::pair<std::string, std::string>;

namespace {

std::string replaced(std::string text, const std::string& old_text, const std::string& new_text) {
    return text.replace(text.find(old_text), old_text.size(), new_text);
}

Record parse(const std::string& bytes) {
    return parse_record(as_utf8(bytes), Detail::everything);
}

}  // namespace

TEST_CASE("ids are taken as Slurm prints them") {
    for (const auto& [typed, meant] : std::vector<Pair>{{"4711", "4711"},
                                                        {" 4711.0 ", "4711.0"},
                                                        {"4711.BATCH", "4711.batch"},
                                                        {"4711.batch.2", "4711.batch.2"},
                                                        {"4711_3.0", "4711_3.0"},
                                                        {"4711_[1-9%2]", "4711_[1-9]"},
                                                        {"4711+1.0", "4711+1.0"},
                                                        {"4711.0+1", "4711.0"}})
        CHECK(JobSpec::parse(typed).value().text() == meant);
    for (const char* bad :
         {"", "0", "x", "-1", "4711.", "4711_", "4711_[]", "4711+", "4711.../x", "4711.0.0.0", "4294967296"})
        CHECK_FALSE(JobSpec::parse(bad));
}

TEST_CASE("an array task answers to its own id and to the array's") {
    const Record task{.id = {4714, "0"}, .array = std::pair(4711U, 3U)};
    for (const char* id : {"4714", "4714.0", "4711", "4711_3", "4711_3.0", "4711_[1-5]"})
        CHECK(JobSpec::parse(id)->matches(task));
    for (const char* id : {"4711_2", "4711.0", "4714.1", "4714_3", "471"})
        CHECK_FALSE(JobSpec::parse(id)->matches(task));
    CHECK(sacct_id(task) == "4711_3.0");
    CHECK(sacct_raw_id(task) == "4714.0");
}

TEST_CASE("times are sacct's, in the local zone") {
    setenv("TZ", "CET-1", 1);
    tzset();
    const WallTime now = parse_timestamp("2026-03-15T09:30:00.250Z").value();
    for (const auto& [typed, meant] : std::vector<Pair>{{"2026-01-31", "2026-01-31T00:00:00"},
                                                        {"2026-01-31T12:05", "2026-01-31T12:05:00"},
                                                        {"2026-01-31 12:05:09", "2026-01-31T12:05:09"},
                                                        {"2026-01-31T12:00:00Z", "2026-01-31T13:00:00"},
                                                        {"2026-01-31T12:00:00-05:00", "2026-01-31T18:00:00"},
                                                        {"01/31", "2026-01-31T00:00:00"},
                                                        {"01/31/25-08:00", "2025-01-31T08:00:00"},
                                                        {"01/31/2025", "2025-01-31T00:00:00"},
                                                        {"0131", "2026-01-31T00:00:00"},
                                                        {"013125", "2025-01-31T00:00:00"},
                                                        {"20250131", "2025-01-31T00:00:00"},
                                                        {"8:15", "2026-03-15T08:15:00"},
                                                        {"10:15", "2026-03-15T10:15:00"},
                                                        {"8:15 PM", "2026-03-15T20:15:00"},
                                                        {"Today", "2026-03-15T00:00:00"},
                                                        {"yesterday", "2026-03-14T00:00:00"},
                                                        {"now", "2026-03-15T10:30:00"},
                                                        {"now-2weeks", "2026-03-01T10:30:00"},
                                                        {"now+90", "2026-03-15T10:31:30"}}) {
        CAPTURE(typed);
        CHECK(local_text(parse_time(typed, now).value_or(WallTime())) == meant);
    }
    for (const char* bad :
         {"", "-", "t", "soon", "2026-02-30", "31/01", "25:00", "now-", "now7d", "30", "123", "2026"}) {
        CAPTURE(bad);
        CHECK_FALSE(parse_time(bad, now));
    }
}

TEST_CASE("the samples of format 1 still read") {
    const Record record = stalled_sample();
    CHECK(record.verdict == Verdict::stalled);
    CHECK(record.action == ActionTaken::killed);
    CHECK(record.suspects.ranks == "3");
    CHECK(record.findings.at(0).code == "rank_absent");
    CHECK(record.groups.at(0).condition.stack.at(0).function == "wait_for_licence");
    CHECK(record.groups.at(1).condition.call == "MPI_Allreduce");
    CHECK(parse(sample_json("healthy")).verdict == Verdict::healthy);
}

TEST_CASE("a record of the release that first requeued jobs reads whole") {
    const std::string text = sample_json("requeued");
    const Record record = parse(text);
    CHECK(record.job_action == JobAction::requeued);
    CHECK(nlohmann::json::parse(record_json(record)) == nlohmann::json::parse(text));
}

TEST_CASE("the reader keeps all that the writer wrote") {
    Record record = stalled_sample();
    record.array.emplace(7, 0);
    record.since_progress = Millis(1500);
    record.past_stalls = {{StallKind::busy, Phase::wireup, Millis(2001), true}};
    record.past_stall_count = 3;
    record.suspects.truncated = record.stacks_cut = true;
    record.groups[0].condition.exit = Exit{Exit::Kind::signal, 11};
    CHECK(record_json(parse(record_json(record))) == record_json(record));
}

TEST_CASE("a record reads the same however it was saved") {
    const std::string json = sample_json();
    std::string utf16 = "\xff\xfe";
    for (const char letter : json) utf16 += {letter, '\0'};
    for (const std::string& saved :
         {"\xef\xbb\xbf" + json, utf16, json + "\r\n\r\n",
          replaced(json, "\"rank_count\": 4", "\"later\": [{}], \"rank_count\": 0.4e1")})
        CHECK(record_json(parse(saved)) == record_json(parse(json)));
}

TEST_CASE("a bad record says what is wrong") {
    const std::string json = sample_json();
    const auto with = [&](const std::string& value) {
        return replaced(json, "{", "{\"later\": " + value + ',');
    };
    const auto nested = [&](size_t depth) { return with(std::string(depth, '[') + std::string(depth, ']')); };
    CHECK_NOTHROW(parse(nested(deepest_record - 1)));
    for (const auto& [bytes, cause] : std::vector<Pair>{
             {"", "empty"},
             {"[1]", "not a pmix-watch record"},
             {json.substr(0, 500), "damaged: parse error at line"},
             {json + json, "damaged"},
             {json + '\0', "NUL"},
             {with("1e999"), "damaged"},
             {nested(deepest_record), "nested more than 16"},
             {std::string(1000000, '['), "nested more than 16"},
             {replaced(json, "\"schema_version\": 1", "\"schema_version\": 2"), "newer format 2"},
             {replaced(json, "\"rank_count\": 4", "\"rank_count\": -4"), "\"rank_count\" is not a number"},
             {replaced(json, "\"verdict\": \"stalled\"", "\"verdict\": \"fine\""),
              "\"verdict\" is not one of"},
             {replaced(json, "\"started_at\"", "\"begun_at\""), "\"started_at\" is missing"}})
        CHECK_THROWS_WITH(parse(bytes), Contains(cause));
}

TEST_CASE("no control character leaves the reader") {
    Record record = stalled_sample();
    record.job_name = "a\033[2J\n\u009b\u202eé";
    const std::string json = record_json(record);
    CHECK(parse(json).job_name == R"(a\x1b[2J\x0a\xc2\x9b\xe2\x80\xaeé)");
    CHECK_THAT(ascii_json(json), Contains(R"(a\u001b[2J\n\u009b\u202e\u00e9)"));
}
