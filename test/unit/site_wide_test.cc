// Policies, warnings, and what becomes of a job.
#include "catch.h"
#include "programs/worker/spare_nodes.h"
#include "record/job_plan.h"
#include "record/warnings.h"

using namespace pmix_watch;
using namespace std::chrono_literals;

namespace {

ResolvedSettings under_policy(std::string_view text, const std::vector<std::string>& option = {}) {
    const PolicyKeys job = {{"partition", "gpu"}, {"qos", "long"}, {"account", "physics"}, {"user", "alice"}};
    return resolve_settings("5m idle=1h", option, "gpu", parse_policy(text, "/p").for_job(job));
}

}  // namespace

TEST_CASE("a policy means the same however it is typed") {
    const std::string text =
        GENERATE("partition=gpu qos=long timeout=30m idle=2h",
                 "\xef\xbb\xbfPARTITION=GPU QOS=Long Timeout=30M IDLE=2H\r\n",
                 "# GPUs\n\n\t partition = cpu, gpu \t qos= long timeout =30m idle = 2h# dear\n",
                 "# GPUs\rpartition=gpu timeout=30m\r\ridle=2h\r", "partitions=gpu,timeout=30m,idle=2h,",
                 "account=\"physics\" 30m idle=9h\nuser=bob idle=never\nuser=alice idle=2h");
    const ResolvedSettings resolved = under_policy(text);
    CAPTURE(text);
    CHECK(resolved.site_errors.empty());
    CHECK(resolved.settings.timeout == 30min);
    CHECK(resolved.settings.idle == 2h);
    CHECK_FALSE(resolved.settings.asked);
    CHECK(under_policy(text, {"idle=3h"}).settings.idle == 3h);
}

TEST_CASE("a bad policy line is named, and turns killing off for every job") {
    const std::string line = GENERATE("user=bob idel=2h", "user=bob", "user= idle=2h", "qos=x trace",
                                      "report_dir=/x", "comment=yes", "kills=off");
    const ResolvedSettings resolved = under_policy("idle=2h\n" + line, {"action=requeue"});
    CAPTURE(line);
    REQUIRE_FALSE(resolved.site_errors.empty());
    CHECK(resolved.site_errors[0].starts_with("/p line 2: "));
    CHECK(resolved.settings.action == OnStall::warn);
    CHECK(under_policy("action=record\n" + line).settings.action == OnStall::record);
}

TEST_CASE("a policy is printed with its units, and with the same line numbers for any line end") {
    const std::string end = GENERATE("\n", "\r\n", "\r");
    const Policy policy =
        parse_policy(end + end + "30 idle=never busy=1:30:00 signal=USR1@90 requeues=3", "/p");
    CHECK(policy.lines.at(0).number == 3);
    CHECK(policy.lines.at(0).text() == "timeout=30s idle=never busy=1h30m signal=USR1@1m30s requeues=3");
}

TEST_CASE("a policy can switch watching on or off, and a user cannot set what is the site's") {
    CHECK(under_policy("partition=gpu on").settings.watches("gpu"));
    CHECK_FALSE(under_policy("default=on\nqos=long off").settings.watches("gpu"));
    CHECK(under_policy("off", {""}).settings.watches("gpu"));
    for (const char* text : {"policy=/p", "keep=trouble", "comment=admin", "help_url=https://x", "kills=on"})
        CHECK(under_policy("", {text}).user_errors.size() == 1);
}

TEST_CASE(
    "a stall is told if its place is new, it reaches its limit, or it lasts far longer than the others") {
    Record record{
        .stall = Stall(), .past_stalls = {Stall{.duration = 12s}}, .message = {"headline", "table"}};
    const Ruling usual{
        .stall = Stall(), .stalled_for = 10s, .clock = 10s, .limit = 1min, .due = Due::warning};
    Warnings warnings;
    const auto is_told = [&](const std::string& suspects, const Ruling& ruling) {
        record.suspects.ranks = suspects;
        const bool told = warnings.to_say(record, ruling) == record.message;
        CHECK(warnings.on_passing(record).size() == (told ? 1 : 0));
        return told;
    };
    CHECK(is_told("1", usual));
    for (int stall = 0; stall < 200; ++stall) CHECK_FALSE(is_told("1", usual));
    CHECK(is_told("2", usual));
    CHECK(is_told("1", {.stalled_for = 10s, .clock = 10s, .limit = 10s, .due = Due::kill}));

    unsigned told = 0;
    for (int place = 3; place < 1000; ++place) told += is_told(std::to_string(place), usual) ? 1 : 0;
    CHECK(told + 3 == Warnings::most_for_a_launch);

    Ruling lasting = usual;
    CHECK(warnings.to_say(record, lasting).empty());
    CHECK_FALSE(warnings.is_overdue(lasting));
    lasting.stalled_for = 25s;
    CHECK(warnings.is_overdue(lasting));
    CHECK(warnings.to_say(record, lasting) == record.message);
}

TEST_CASE("a comment is added to once for each run, unless it is JSON") {
    CHECK(appended_comment("", "why", 0) == "pmix-watch run 1: why");
    CHECK(appended_comment("pmix-watch run 1: why", "again", 1) ==
          "pmix-watch run 1: why; pmix-watch run 2: again");
    CHECK(appended_comment("[urgent] mine", "why", 0) == "[urgent] mine; pmix-watch run 1: why");
    CHECK_FALSE(appended_comment("x; pmix-watch run 1: why", "again", 0));
    CHECK_FALSE(appended_comment(" {\"a\": 1}\n", "why", 0));
}

TEST_CASE("a node is excluded only where another can stand in for it") {
    worker::Inventory inventory{
        {{8, 64, "gpu:4", "", NodeSet::listed("n[1-2]")}, {8, 64, "gpu:4", "", NodeSet("n3")}},
        NodeSet::listed("n[1-3]"),
        {{"main", NodeSet::listed("n[1-3]")}}};
    slurm::Component job{.partition = "main", .nodes = "n[1-2]"};
    const auto excluded = [&](const char* to_avoid) {
        return worker::replaceable_nodes({.components = {job}}, NodeSet::listed(to_avoid), inventory).text();
    };
    CHECK(excluded("n2,n9") == "n2");
    CHECK(excluded("n[1-2]").empty());
    switch (GENERATE(range(0, 8))) {
        case 0: inventory.kinds[1].gres.clear(); break;
        case 1: inventory.available = NodeSet::listed("n[1-2]"); break;
        case 2: inventory.kinds[1].memory = 32; break;
        case 3: job.excluded_nodes = "n3"; break;
        case 4: job.required_nodes = "n2"; break;
        case 5: job.is_contiguous = true; break;
        case 6: inventory.partitions["main"] = NodeSet::listed("n[1-2]"); break;
        default: job.has_reservation = true;
    }
    CHECK(excluded("n2").empty());
}
