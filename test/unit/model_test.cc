// Sets of ranks and nodes, and the codec that carries them.
#include <set>

#include "base/text.h"
#include "catch.h"
#include "dice.h"
#include "steps.h"
#include "wire/events.h"

using namespace pmix_watch;
using Ranges = std::vector<RangeSet::Range>;
using Names = std::vector<std::string>;

namespace {

RangeSet ranks(std::string_view text) {
    return RangeSet::parse(text).value();
}

NodeSet nodes(std::string_view text) {
    return NodeSet::parse(text).value();
}

std::pair<RangeSet, std::set<uint32_t>> random_numbers(Dice& dice) {
    std::pair<RangeSet, std::set<uint32_t>> both;
    for (uint32_t left = dice.below(8); left > 0; --left) {
        const uint32_t first = dice.below(56), last = first + dice.below(8);
        both.first.insert(RangeSet::Range{first, last});
        for (uint32_t number = first; number <= last; ++number) both.second.insert(number);
    }
    return both;
}

bool decodes_as_nodes(const std::string& prefix, int width, const Ranges& numbers) {
    const std::map<std::pair<std::string, int>, Ranges> families = {{{prefix, width}, numbers}};
    return decode<NodeSet>(encode(families)).has_value();
}

}  // namespace

TEST_CASE("rank lists are read in any order and written in one") {
    CHECK(ranks("38-127,0-36").text() == "0-36,38-127");
    CHECK(ranks("3,1,2,2-5,7").text() == "1-5,7");
    CHECK(ranks("").empty());
    for (const char* bad : {",", "1,", "-1", "1-", "2-1", "1-2-3", "a", "1 2", "4294967296"})
        CHECK_FALSE(RangeSet::parse(bad));
}

TEST_CASE("a rank list reaches the highest number") {
    const RangeSet all = ranks("0-4294967294,4294967295");
    CHECK(all.size() == uint64_t{1} << 32);
    CHECK(all.without(ranks("0,4294967295")).text() == "1-4294967294");
    CHECK(decode<RangeSet>(encode(all)) == all);
}

TEST_CASE("a range set agrees with a plain set") {
    for (uint32_t seed = 0; seed < 300; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        const auto [one, plain_one] = random_numbers(dice);
        const auto [other, plain_other] = random_numbers(dice);
        RangeSet both = one;
        both.insert(other);
        const RangeSet rest = one.without(other);
        REQUIRE(one.overlaps(other) == (rest != one));
        for (uint32_t number = 0; number < 64; ++number) {
            REQUIRE(both.contains(number) == (plain_one.contains(number) || plain_other.contains(number)));
            REQUIRE(rest.contains(number) == (plain_one.contains(number) && !plain_other.contains(number)));
        }
        REQUIRE(one.size() == plain_one.size());
        REQUIRE(ranks(both.text()) == both);
        REQUIRE(ranks(rest.text()) == rest);
    }
}

TEST_CASE("host lists are Slurm's") {
    CHECK(nodes("n3,n1,n2").text() == "n[1-3]");
    CHECK(nodes("n[8-11]").names() == Names{"n8", "n9", "n10", "n11"});
    CHECK(nodes("n[08-11]").names() == Names{"n08", "n09", "n10", "n11"});
    CHECK(nodes("r[1-2]n[1,3]").text() == "r1n[1,3],r2n[1,3]");
    CHECK(nodes("n[1-2]-ib").names() == Names{"n1-ib", "n2-ib"});
    CHECK(nodes("n01,n1,n,login").size() == 4);
    CHECK(nodes("n[1-12]").without(nodes("n[2-11],x")).text() == "n[1,12]");
    CHECK(nodes("n[1-12]").overlaps(nodes("n[12-20],x")));
    CHECK_FALSE(nodes("n[1-12]").overlaps(nodes("m1,n01,n13")));
    for (const char* bad : {"n[", "n]", "n[]", "n[2-1]", "n[1-]", "n[[1]]", "a,,b", "a b", "a/b", "n\033"})
        CHECK_FALSE(NodeSet::parse(bad));
}

TEST_CASE("a host list holds 131,072 names of 64 bytes at most") {
    CHECK(nodes("n[1-131072]").size() == NodeSet::most_nodes);
    CHECK_FALSE(NodeSet::parse("n[1-131073]"));
    CHECK_FALSE(NodeSet::parse("a[0-4294967295]b[0-4294967295]"));
    CHECK(NodeSet::parse(std::string(64, 'n')));
    CHECK_FALSE(NodeSet::parse(std::string(65, 'n')));
}

TEST_CASE("a node set keeps every name, however it is padded") {
    for (uint32_t seed = 0; seed < 300; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        NodeSet set;
        std::set<std::string> plain;
        for (int count = 0; count < 12; ++count) {
            std::string name = dice.pick({"n", "n0", "n00", "gpu-", "r1n", "n123456789"});
            if (!dice.one_in(8)) name += std::to_string(dice.pick({0U, 8U, 98U}) + dice.below(4));
            set.insert(name);
            plain.insert(name);
        }
        const Names names = set.names();
        REQUIRE(std::set(names.begin(), names.end()) == plain);
        REQUIRE(nodes(set.text()) == set);
        REQUIRE(decode<NodeSet>(encode(set)) == set);
        for (size_t index = 0; index < names.size(); ++index) {
            REQUIRE(set.at(index) == names[index]);
            REQUIRE(set.index_of(names[index]) == index);
        }
    }
}

TEST_CASE("an event comes out as it went in") {
    const StepStarted sent{.at = Instant(123456789ns),
                           .user = {1000, 100, {4, 24}},
                           .settings = {.idle = forever, .signal = EarlySignal{10, 30s}},
                           .job = UINT32_MAX,
                           .array = std::pair(7U, 0U),
                           .stepd = -1,
                           .command = {"", std::string("a\0\xff", 3)},
                           .variables = {{"A", "1"}, {"B", ""}}};
    const auto received = std::get<StepStarted>(decode<Event>(encode(Event(sent))).value());
    CHECK(received.at == sent.at);
    CHECK(received.user.groups == sent.user.groups);
    CHECK(received.settings.idle == forever);
    CHECK_FALSE(received.settings.busy);
    CHECK(received.settings.signal == sent.settings.signal);
    CHECK(received.job == UINT32_MAX);
    CHECK(received.array == sent.array);
    CHECK(received.stepd == -1);
    CHECK(received.command == sent.command);
    CHECK(received.variables == sent.variables);
}

TEST_CASE("a message that is cut short or runs on is refused") {
    const View step = with(step_of({waiting(), asleep(), exited(1)}), fact::NoSpace{"/tmp", 0});
    const std::string bytes = encode(step);
    CHECK(decode<View>(bytes) == step);
    CHECK_FALSE(decode<View>(bytes + '\0'));
    for (size_t size = 0; size < bytes.size(); ++size) REQUIRE_FALSE(decode<View>(bytes.substr(0, size)));
}

TEST_CASE("a message that lies about sizes or kinds is refused") {
    CHECK(decode<std::string>("\3abc") == "abc");
    CHECK_FALSE(decode<std::string>("\4abc"));
    CHECK_FALSE(decode<Names>(encode(UINT64_MAX)));
    CHECK(decode<uint64_t>(encode(UINT64_MAX)) == UINT64_MAX);
    CHECK_FALSE(decode<uint64_t>(std::string(10, '\x80') + '\0'));
    CHECK_FALSE(decode<Event>(encode(std::variant_size_v<Event>)));
}

TEST_CASE("a duration that could overflow is refused") {
    for (const int64_t sign : {1, -1}) {
        CHECK(decode<Millis>(encode(sign * codec::most_ticks)));
        CHECK_FALSE(decode<Millis>(encode(sign * (codec::most_ticks + 1))));
    }
}

TEST_CASE("a set that breaks its invariants is refused") {
    CHECK(decode<RangeSet>(encode(Ranges{{1, 2}, {4, 4}})) == ranks("1-2,4"));
    for (const Ranges& bad : {Ranges{{2, 1}}, Ranges{{4, 4}, {1, 2}}, Ranges{{1, 2}, {3, 4}}})
        CHECK_FALSE(decode<RangeSet>(encode(bad)));

    CHECK(decodes_as_nodes("n", 6, {{1, 131072}}));
    CHECK_FALSE(decodes_as_nodes("n", 6, {{1, 131073}}));
    CHECK_FALSE(decodes_as_nodes("n", 1, {}));
    CHECK_FALSE(decodes_as_nodes("n", 1, {{9, 10}}));
    CHECK_FALSE(decodes_as_nodes("n", 0, {{0, 1}}));
    CHECK_FALSE(decodes_as_nodes("n", -1, {{1, 1}}));
    CHECK_FALSE(decodes_as_nodes("n", 10, {{1, 1}}));
    CHECK_FALSE(decodes_as_nodes("\033", 1, {{1, 1}}));
}
