// Merging and cutting views, and what must hold for the judge whatever the views are.
#include <csignal>

#include "catch.h"
#include "dice.h"
#include "judge/diagnose.h"
#include "judge/query.h"
#include "judge/rule.h"
#include "model/names.h"
#include "steps.h"

using namespace pmix_watch;

namespace {

constexpr uint32_t seeds = 200;
const Settings as_asked{.timeout = 10min, .asked = true};

Condition random_condition(Dice& dice) {
    Condition condition = dice.pick({waiting(), waiting(), waiting("MPI_Barrier"), waiting("MPI_Finalize"),
                                     in_init(), polling(), asleep(), asleep(Stage::unconnected), computing(),
                                     stopped(), exited(0), exited(1), killed_by(SIGSEGV)});
    if (is_live(condition)) condition.stack = {{"solve", "solver.c", dice.below(50), "solver"}};
    return condition;
}

Millis random_age(Dice& dice) {
    return dice.pick<Millis>({30min, 2h, 2h, 9h}) + Millis(dice.below(3));
}

View random_node(Dice& dice, size_t rank) {
    const Condition condition = random_condition(dice);
    View view = node_view(rank, condition, random_age(dice));
    const auto number = static_cast<uint32_t>(rank);
    view.placement[node_of(rank)].insert(number);
    view.add(fact::HasAddress{"10.0.0." + std::to_string(rank), "eth0"}, Members::of_node(node_of(rank)));
    if (dice.one_in(2)) view.add(fact::Version{"mpi", "4.1"}, member(rank, random_age(dice)));
    if (dice.one_in(2)) view.wireup.directories = Millis(dice.below(4));
    if (dice.one_in(2)) view.wireup.first_connect = Millis(dice.below(4));
    if (dice.one_in(2)) view.wireup.last_connect = {Millis(dice.below(4)), node_of(rank)};
    view.connection_parity = dice.below(1000);
    return view;
}

std::vector<View> random_nodes(Dice& dice, size_t count) {
    std::vector<View> views;
    views.reserve(count);
    for (size_t rank = 0; rank < count; ++rank) views.push_back(random_node(dice, rank));
    return views;
}

View merged_in_order(const std::vector<View>& views) {
    View step;
    for (const View& view : views) step.merge(view);
    return step;
}

// Joins any two until one is left, passing each through the codec as a real tree does.
View merged_in_a_random_tree(Dice& dice, std::vector<View> views) {
    while (views.size() > 1) {
        std::swap(views[dice.below(views.size())], views.back());
        const View child = decode<View>(encode(views.back())).value();
        views.pop_back();
        views[dice.below(views.size())].merge(child);
    }
    return views.front();
}

std::map<std::string, uint64_t> counts_by_state_and_call(const View& view) {
    std::map<std::string, uint64_t> counts;
    for (const auto& [condition, members] : view.groups)
        counts[std::string(name(condition.state)) + condition.call.name] += members.count;
    return counts;
}

}  // namespace

TEST_CASE("merging joins equal conditions and keeps the youngest clocks") {
    View step = node_view(0, waiting(), 5min);
    step.merge(node_view(1, asleep(), 3min));
    step.merge(node_view(2, waiting(), 7min));
    REQUIRE(step.groups.size() == 2);
    const Members& waiters = step.groups.at(waiting());
    CHECK(waiters.ranks.text() == "0,2");
    CHECK(waiters.nodes.text() == "n[1,3]");
    CHECK(waiters.count == 2);
    CHECK(waiters.eldest == Members::Eldest{7min, Rank{2}, "n3"});
    CHECK(waiters.second_age == 5min);
    CHECK(step.clocks == Clocks{3min, 3min, 0min});
    CHECK(step.wireup.connected == 3);
}

TEST_CASE("a view grows older on its way, but never past forever") {
    View view = with(node_view(0, waiting(), 5min), fact::Aborted{}, 0, 1min);
    view.clocks.since_busy = forever;
    view.age_by(1min);
    CHECK(view.clocks == Clocks{6min, forever, 6min});
    CHECK(view.groups.at(waiting()).age() == 6min);
    CHECK(witnesses<fact::Aborted>(view).age() == 2min);
}

TEST_CASE("a list of more than 256 ranges is cut, and keeps its count") {
    Members scattered;
    for (size_t index = 0; index < 256; ++index) scattered.merge(member(2 * index));
    CHECK_FALSE(Who::of(scattered).truncated);
    scattered.merge(member(512));
    const Who who = Who::of(scattered);
    CHECK(who.truncated);
    CHECK(who.count == 257);
    CHECK(who.ranks.ends_with(",510"));

    scattered.keep_first_ranges(2);
    scattered.merge(member(1));
    CHECK(scattered.ranks.text() == "0-2");
    CHECK(scattered.count == 258);
    CHECK(scattered.truncated);
}

TEST_CASE("merging depends neither on order nor on the tree's shape") {
    for (uint32_t seed = 0; seed < seeds; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        std::vector<View> views = random_nodes(dice, 1 + dice.below(12));
        for (uint32_t left = dice.below(3); left > 0; --left)
            views.push_back({.missing = NodeSet(node_of(20 + dice.below(3))), .stacks_cut = dice.one_in(2)});
        REQUIRE(merged_in_a_random_tree(dice, views) == merged_in_order(views));
    }
}

TEST_CASE("no view with a progressing, paused, missing or unreadable member yields a kill") {
    uint32_t kills_prevented = 0;
    for (uint32_t seed = 0; seed < seeds; ++seed) {
        Dice dice(seed);
        const std::vector<View> views = random_nodes(dice, 1 + dice.below(6));
        Settings settings = as_asked;
        if (dice.one_in(2)) settings.idle = settings.busy = 1s;
        if (rule(merged_in_order(views), settings).due == Due::kill) ++kills_prevented;

        const size_t last = views.size();
        const std::map<std::string, View> members = {
            {"progressing", node_view(last, progressing(), random_age(dice))},
            {"just progressed", node_view(last, random_condition(dice), 999ms)},
            {"traced", node_view(last, paused(Reason::traced), random_age(dice))},
            {"suspended", node_view(last, paused(Reason::suspended), random_age(dice))},
            {"unreadable", node_view(last, unreadable(random_condition(dice)), random_age(dice))},
            {"missing", View{.missing = NodeSet(node_of(last))}},
            {"uncounted", View{.rank_count = last + 1}}};
        for (const auto& [kind, view] : members) {
            const std::string& which = kind;
            CAPTURE(seed, which);
            std::vector<View> all = views;
            all.push_back(view);
            View step = merged_in_a_random_tree(dice, all);
            REQUIRE(rule(step, settings).due != Due::kill);
            step.cut_to(0);
            REQUIRE(rule(step, settings).due != Due::kill);
        }
    }
    CHECK(kills_prevented > seeds / 2);
}

TEST_CASE("nothing falls due before the time that a ruling says to wait") {
    for (uint32_t seed = 0; seed < seeds; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        const std::vector<Condition> ranks = {waiting(), random_condition(dice), random_condition(dice)};
        const Millis age = std::chrono::seconds(dice.below(4000));
        const Ruling now = rule(step_of(ranks, age), as_asked);
        REQUIRE(rule(step_of(ranks, age + now.recheck - 1ms), as_asked).stall->limit_reached ==
                now.stall->limit_reached);
    }
}

TEST_CASE("cutting keeps states, counts, the ruling and the suspects") {
    for (uint32_t seed = 0; seed < seeds / 4; ++seed) {
        CAPTURE(seed);
        Dice dice(seed);
        const View whole = merged_in_order(random_nodes(dice, 2 + dice.below(80)));
        const size_t bytes = 1500 + dice.below(3000);
        View cut = whole;
        cut.cut_to(bytes);
        REQUIRE(encode(cut).size() <= bytes);
        REQUIRE(counts_by_state_and_call(cut) == counts_by_state_and_call(whole));
        REQUIRE(cut.clocks == whole.clocks);
        REQUIRE(encode(rule(cut, as_asked).stall) == encode(rule(whole, as_asked).stall));

        const Members before = diagnose(whole, {}, Situation::stalled).suspects;
        const Members after = diagnose(cut, {}, Situation::stalled).suspects;
        REQUIRE(after.count == before.count);
        REQUIRE(after.ranks.without(before.ranks).empty());
        REQUIRE((after.truncated || after.ranks == before.ranks));
    }
}

TEST_CASE("a view is cut only if it is too large, and the suspect's stack goes last") {
    Condition sleeper = asleep();
    sleeper.stack = {{"wait_for_licence", "licence.c", 40}};
    std::vector<Condition> ranks(2000, waiting());
    for (uint32_t rank = 0; rank < ranks.size(); ++rank)
        ranks[rank].stack = {{"solve", "solver.c", rank % 97}};
    ranks[1999] = sleeper;
    View whole = step_of(ranks);
    whole.placement["n1"].insert(0);

    View cut = whole;
    cut.cut_to(encode(whole).size());
    CHECK(cut == whole);
    cut.cut_to(encode(whole).size() - 1);
    CHECK(cut.placement.empty());
    CHECK(cut.groups == whole.groups);
    cut.cut_to(1000);
    CHECK(encode(cut).size() <= 1000);
    CHECK(cut.stacks_cut);
    CHECK(cut.groups.at(sleeper).ranks.text() == "1999");
}
