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
                 "partitions=gpu,timeout=30m,idle=2h,",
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
                                      "report_dir=/x", "comment=yes");
    const ResolvedSettings resolved = under_policy("idle=2h\n" + line, {"action=requeue"});
    CAPTURE(line);
    REQUIRE_FALSE(resolved.site_errors.empty());
    CHECK(resolved.site_errors[0].starts_with("/p line 2: "));
    CHECK(resolved.settings.action == OnStall::warn);
    CHECK(under_policy("action=record\n" + line).settings.action == OnStall::record);
}

TEST_CASE("a policy can switch watching on or off, and a user cannot set what is the site's") {
    CHECK(under_policy("partition=gpu on").settings.watches("gpu"));
    CHECK_FALSE(under_policy("default=on\nqos=long off").settings.watches("gpu"));
    CHECK(under_policy("off", {""}).settings.watches("gpu"));
    for (const char* text : {"policy=/p", "keep=trouble", "comment=admin", "help_url=https://x"})
        CHECK(under_policy("", {text}).user_errors.size() == 1);
}

TEST_CASE("a step is warned ten times at most, and in full only of what is new") {
    Record record{
        .stall = Stall(), .past_stalls = {Stall{.duration = 12s}}, .message = {"headline", "table"}};
    Warnings warnings;
    std::vector<size_t> lengths;
    for (int stall = 0; stall < 12; ++stall) {
        record.suspects.ranks = stall < 3 ? "1" : "2";
        lengths.push_back(warnings.to_say(record).size());
        CHECK(warnings.on_passing(record).size() == (stall < 10 ? 1 : 0));
    }
    CHECK(lengths == std::vector<size_t>{2, 1, 1, 2, 1, 1, 1, 1, 1, 2, 0, 0});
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
    std::vector<slurm::Node> nodes = {
        {"n1", 8, 64, "gpu:4", "", true}, {"n2", 8, 64, "gpu:4", "", true}, {"n3", 8, 64, "gpu:4", "", true}};
    slurm::Component job{.nodes = "n[1-2]"};
    const auto excluded = [&](const char* to_avoid) {
        NodeSet spare("n3");
        return worker::replaceable_nodes(job, NodeSet::parse(to_avoid).value(), nodes, spare).text();
    };
    CHECK(excluded("n2,n9") == "n2");
    CHECK(excluded("n[1-2]").empty());
    switch (GENERATE(range(0, 6))) {
        case 0: nodes[2].gres.clear(); break;
        case 1: nodes[2].is_usable = false; break;
        case 2: nodes[2].memory = 32; break;
        case 3: job.excluded_nodes = "n3"; break;
        case 4: job.required_nodes = "n2"; break;
        default: job.has_reservation = true;
    }
    CHECK(excluded("n2").empty());
}
