// The settings, their durations, and the text helpers beneath them.
#include "settings/settings.h"

#include <csignal>
#include <map>

#include "base/text.h"
#include "catch.h"
#include "dice.h"

using namespace pmix_watch;
using namespace std::chrono_literals;
using Texts = std::vector<std::string>;
using Pairs = std::vector<std::pair<std::string, std::string>>;

namespace {

Settings accepted(const std::string& site, const Texts& user = {}) {
    const ResolvedSettings resolved = resolve_settings(site, user);
    CHECK(resolved.site_errors.empty());
    CHECK(resolved.user_errors.empty());
    return resolved.settings;
}

Settings asked(const std::string& text) {
    return accepted("", {text});
}

std::string complaints(const std::string& text, Source source = Source::user) {
    Settings settings;
    return join(apply_settings(settings, text, source), "\n");
}

}  // namespace

TEST_CASE("a duration may take any of its forms, bare or named") {
    const std::map<std::string, Millis> forms = {{"90", 90s},
                                                 {"90s", 90s},
                                                 {"10m", 10min},
                                                 {"10min", 10min},
                                                 {"1.5h", 90min},
                                                 {".5h", 30min},
                                                 {"1h30m", 90min},
                                                 {"1h 30m", 90min},
                                                 {"1 H 30 Min", 90min},
                                                 {"2.5", 2500ms},
                                                 {"1500ms", 1500ms},
                                                 {"2 days", 48h},
                                                 {"10:30", 630s},
                                                 {"90:00", 90min},
                                                 {"01:30:00", 90min},
                                                 {"1-02:03:04", 26h + 184s},
                                                 {"1-12", 36h},
                                                 {"1-00:30", 1470min},
                                                 {"0.999999999h", 3599999ms}};
    for (const auto& [text, meant] : forms) {
        CAPTURE(text);
        CHECK(parse_duration(text) == meant);
        CHECK(asked(text).timeout == meant);
        CHECK(asked("timeout=" + text + ",idle=5s").timeout == meant);
        CHECK(accepted("busy=" + text + " default=on").busy == meant);
    }
}

TEST_CASE("what is no duration is refused") {
    for (const char* text : {"",      ".",    "m",      "-5",     "+5",
                             "5x",    "1e3",  "0x10",   "1.2.3s", "1h30",
                             "30m1h", "1m1m", "1:",     ":1",     "1:2:3:4",
                             "1-2-3", "1-",   "1.5:00", "nan",    "99999999999999999999"}) {
        CAPTURE(text);
        CHECK_FALSE(parse_duration(text));
    }
}

TEST_CASE("a limit is 1 s to 10 years") {
    CHECK(asked("1000ms").timeout == 1s);
    CHECK(asked("3650d").timeout == longest_duration);
    for (const char* text : {"0", "999ms", "3650d1ms", "idle=0.999", "busy=3651-00", "timeout=never"})
        CHECK_THAT(complaints(text), Contains("1s to 10 years"));
}

TEST_CASE("a printed duration reads back") {
    CHECK(format_duration(90min) == "1h30m");
    CHECK(format_duration(2500ms) == "2.5s");
    CHECK(format_duration(0s) == "0s");
    CHECK(format_duration(forever) == "never");
    Dice dice(1);
    for (int round = 0; round < 1000; ++round) {
        const Millis duration = dice.below(3000) * dice.pick<Millis>({1ms, 1s, 61s, 1h, 86400001ms});
        REQUIRE(parse_duration(format_duration(duration)) == duration);
    }
}

TEST_CASE("case, spaces, quotes and a trailing comma do not matter") {
    const Settings meant = asked("5m,idle=never,busy=2h,action=warn,signal=USR1@30s");
    CHECK(meant.timeout == 5min);
    CHECK(meant.idle == forever);
    CHECK(meant.busy == 2h);
    CHECK_FALSE(meant.kills());
    CHECK(meant.signal == EarlySignal{SIGUSR1, 30s});
    for (const char* text : {"5M,IDLE=Never,Busy=2H,ACTION=WARN,Signal=sigusr1@30S,",
                             " 5 m , idle = never , busy = 2 h , action = warn , signal = USR1 @ 30 s , ",
                             "\"signal=10@0:30 action=warn\tbusy=2:00:00 idle=never timeout='5m'\"\r\n"}) {
        CAPTURE(text);
        CHECK(encode(asked(text)) == encode(meant));
    }
}

TEST_CASE("the limits' defaults depend on who asked") {
    CHECK(asked("").timeout == 10min);
    CHECK(asked("").kills());
    CHECK(asked("3m").idle_limit() == 3min);
    CHECK(asked("3m").busy_limit() == 18min);
    CHECK(asked("3m,busy=1m").shortest_limit() == 1min);
    CHECK(accepted("default=on").idle_limit() == forever);
    CHECK(accepted("default=on").busy_limit() == forever);
    CHECK(accepted("default=on idle=2h").idle_limit() == 2h);
}

TEST_CASE("the option beats the variable, which beats the site") {
    const Settings settings = accepted("1m idle=1m busy=1m action=warn", {"2m,idle=2m", "3m"});
    CHECK(settings.timeout == 3min);
    CHECK(settings.idle == 2min);
    CHECK(settings.busy == 1min);
    CHECK_FALSE(settings.kills());
    CHECK(accepted("", {"off", "5m"}).watches("main"));
    CHECK_FALSE(accepted("default=on", {"5m", "OFF"}).watches("main"));
}

TEST_CASE("the site chooses which steps are watched unasked") {
    CHECK_FALSE(accepted("").watches("main"));
    CHECK(accepted("default=on").watches("main"));
    CHECK(accepted("partitions=A,b default=on").watches("A"));
    CHECK(accepted("partitions=A, b").watches("b"));
    CHECK_FALSE(accepted("partitions=A,b default=on").watches("a"));
    CHECK_FALSE(accepted("default=off partitions=A").watches("A"));
    CHECK(accepted("partitions=A", {""}).watches("main"));
}

TEST_CASE("site settings keep their letter case, and are the site's alone") {
    const Settings site = accepted("Report_Dir=/Shared/PW on_stall=/bin/Mail on-stall-user=Ops");
    CHECK(site.report_dir == "/Shared/PW");
    CHECK(site.on_stall == "/bin/Mail");
    CHECK(site.on_stall_user == "Ops");
    for (const char* text :
         {"report_dir=/x", "default=on", "partitions=a", "on_stall=/x", "ON_STALL_USER=root"}) {
        Settings settings = asked("");
        CHECK_THAT(join(apply_settings(settings, text, Source::user), ""), Contains("only plugstack.conf"));
        CHECK(encode(settings) == encode(asked("")));
    }
}

TEST_CASE("help is for the user") {
    CHECK(asked("Help").help);
    CHECK_FALSE(accepted("help").help);
}

TEST_CASE("an error names the setting and the accepted forms") {
    const std::string forms(duration_forms);
    CHECK_THAT(complaints("10x"), Contains("timeout=\"10x\"") && Contains(forms));
    CHECK_THAT(complaints("idle=soon"), Contains("idle=\"soon\"") && Contains("never") && Contains(forms));
    CHECK_THAT(complaints("timeuot=5m"),
               Contains("\"timeuot\"") && Contains("timeout=") && !Contains("on_stall"));
    for (const auto& [text, words] : Pairs{{"action=stop", "record, warn, kill, fail or requeue"},
                                           {"signal=USR1", "SIG@DURATION"},
                                           {"signal=FOO@1s", "SIG@DURATION"},
                                           {"signal=0@1s", "SIG@DURATION"},
                                           {"signal=65@1s", "SIG@DURATION"},
                                           {"busy=", "busy=\"\""},
                                           {"=5m", "unknown setting"},
                                           {"idle=1h 30", "idle=\"1h 30\""},
                                           {"1,5h", "timeout=\"1,5h\""},
                                           {"timeout=1,000", "timeout=\"1,000\""},
                                           {"report_dir=here", "absolute path"},
                                           {"default=maybe", "on or off"},
                                           {"\033[2J", R"("\x1b[2J")"}})
        CHECK_THAT(complaints(text, Source::site), Contains(words));
}

TEST_CASE("a site's bad setting turns killing off, whatever the user says, and leaves the rest") {
    const ResolvedSettings resolved = resolve_settings("report_dir=/r idle=soon default=on", {"action=kill"});
    CHECK(resolved.site_errors.size() == 1);
    CHECK(resolved.user_errors.empty());
    CHECK_FALSE(resolved.settings.kills());
    CHECK(resolved.settings.report_dir == "/r");
    CHECK(resolved.settings.on_by_default);
}

TEST_CASE("settings may take 4,096 bytes") {
    const std::string longest = std::string(4094, ' ') + "5m";
    CHECK(asked(longest).timeout == 5min);
    CHECK_THAT(complaints(' ' + longest), Contains("longer than 4096 bytes"));
}

TEST_CASE("every signal's name reads back") {
    CHECK(signal_name(SIGSEGV) == "SIGSEGV");
    for (int number = 1; number < NSIG; ++number) CHECK(parse_signal(signal_name(number)) == number);
}

TEST_CASE("printable text has no control characters and is valid UTF-8") {
    for (const auto& [bytes, shown] : Pairs{{"plain é 計算 🙂", "plain é 計算 🙂"},
                                            {"\033[2J\n\x7f", R"(\x1b[2J\x0a\x7f)"},
                                            {std::string(1, '\0'), R"(\x00)"},
                                            {"\xc2\x9b", R"(\xc2\x9b)"},
                                            {"\xe2\x80\xa8", R"(\xe2\x80\xa8)"},
                                            {"\xc0\xaf", R"(\xc0\xaf)"},
                                            {"\xe0\x80\xaf", R"(\xe0\x80\xaf)"},
                                            {"\xed\xa0\x80", R"(\xed\xa0\x80)"},
                                            {"\xf4\x90\x80\x80", R"(\xf4\x90\x80\x80)"},
                                            {"\xe2\x82", R"(\xe2\x82)"}})
        CHECK(printable(bytes) == shown);
}

TEST_CASE("printable text is cut between characters") {
    const std::string longest(256, 'x');
    CHECK(printable(longest) == longest);
    CHECK(printable(longest + 'x') == longest + "...");
    CHECK(printable("ééé", 3) == "éé...");
}

TEST_CASE("text is taken apart") {
    using Views = std::vector<std::string_view>;
    CHECK(split("a,,b,", ',') == Views{"a", "", "b", ""});
    CHECK(words(" a\t b\r\n") == Views{"a", "b"});
    CHECK(unquoted(" 'a b' ") == "a b");
    CHECK(unquoted("'a\"") == "'a\"");
    CHECK(base_name("/lib/libc.so") == "libc.so");
    CHECK(base_name("libc.so") == "libc.so");
    for (const char* word : {"one", "two", "twofold", "all_three"}) CHECK(has_word("one two* *three", word));
    for (const char* word : {"", "on", "ones", "threes"}) CHECK_FALSE(has_word("one two* *three", word));
    CHECK(parse_number<uint8_t>("255") == 255);
    for (const char* text : {"256", "-1", "1 ", ""}) CHECK_FALSE(parse_number<uint8_t>(text));
}

TEST_CASE("trace alone keeps the limits of a site that already watches the step") {
    const auto asked = [](std::string_view site, const std::vector<std::string>& layers,
                          std::string_view partition = "") {
        const Settings settings = resolve_settings(site, layers, partition).settings;
        CHECK(settings.trace);
        CHECK(settings.watches(partition));
        return settings.asked;
    };
    CHECK_FALSE(asked("default=on", {"trace"}));
    CHECK_FALSE(asked("partitions=gpu", {"Trace=on,", "trace"}, "gpu"));
    CHECK(asked("partitions=gpu", {"trace"}, "cpu"));
    CHECK(asked("", {"trace"}));
    CHECK(asked("default=on", {"trace,5m"}));
    CHECK(asked("default=on", {"trace", ""}));
}

TEST_CASE("the option for some settings gives the same limits") {
    for (const char* site :
         {"default=on", "default=on timeout=5m busy=2h outside=1-00:00:00 signal=USR1@30s trace"}) {
        const Settings before = resolve_settings(site, {}).settings;
        const std::string option = option_for(before);
        const ResolvedSettings after = resolve_settings("", {option.substr(option.find('=') + 1)});
        CHECK(after.user_errors.empty());
        CHECK(after.settings.idle_limit() == before.idle_limit());
        CHECK(option_for(after.settings) == option);
    }
}
