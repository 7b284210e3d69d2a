// Surveys and the end of a launch, over a channel that loses, doubles and delays.
#include "catch.h"
#include "simulated_step.h"
#include "steps.h"

using namespace pmix_watch;

namespace {

using Health = SimulatedStep::Health;

View one_waiting_rank(size_t node) {
    return node_view(node, waiting(), 1h);
}

View surveyed_by(SimulatedStep& step, size_t lead) {
    std::optional<View> whole;
    step.nodes[lead].member.survey({.patience = patience_with_nodes},
                                   [&](View view) { whole = std::move(view); });
    step.run([&] { return whole.has_value(); });
    REQUIRE(whole);
    return whole.value_or(View());
}

size_t messages_of(const SimulatedStep& step) {
    size_t count = 0;
    for (const auto& node : step.nodes) count += node.sent;
    return count;
}

void check_each_node_counts_once(const View& whole, size_t count) {
    CHECK_FALSE(whole.nodes.overlaps(whole.missing));
    CHECK(whole.nodes.size() + whole.missing.size() == count);
    CHECK(whole.wireup.connected == whole.nodes.size());
}

void end_all_ranks(SimulatedStep& step, Dice& dice) {
    for (size_t index = 0; index < step.nodes.size(); ++index)
        step.nodes[index].after(Millis(dice.below(300)), [&step, index] {
            step.nodes[index].member.finish(node_view(index, exited(0), 0ms));
        });
    step.is_over = true;
    step.run();
}

}  // namespace

TEST_CASE("a survey takes two messages a node") {
    const size_t count = GENERATE(1, 2, 17, 18, 300);
    SimulatedStep step(count, {}, one_waiting_rank);
    const View whole = surveyed_by(step, 0);

    CHECK(whole == step_of(std::vector(count, waiting())));
    CHECK(messages_of(step) == 2 * (count - 1));
}

TEST_CASE("whatever the channel does, each node is either counted once or missing") {
    const uint32_t seed = GENERATE(range(0U, 20U));
    SimulatedStep step(60, {.percent_lost = 5, .percent_doubled = 20, .percent_late = 10}, one_waiting_rank,
                       seed);

    for (int survey = 0; survey < 8; ++survey) check_each_node_counts_once(surveyed_by(step, 0), 60);
}

TEST_CASE("a node that does not answer hides those below it from one survey at most") {
    SimulatedStep step(300, {}, one_waiting_rank);
    step.nodes[1].health = GENERATE(Health::monitor_dead, Health::slurmd_silent);

    check_each_node_counts_once(surveyed_by(step, 0), 300);
    CHECK(surveyed_by(step, 0).missing.text() == "n2");
    step.nodes[1].health = Health::well;
    CHECK(surveyed_by(step, 0).missing.empty());
}

TEST_CASE("whatever the channel does, a command is obeyed at most once, and by all that are not named") {
    const uint32_t seed = GENERATE(range(0U, 20U));
    SimulatedStep step(60, {.percent_lost = 5, .percent_doubled = 20, .percent_late = 10}, one_waiting_rank,
                       seed);
    step.nodes[1].health = Health::monitor_dead;
    Receipt receipt;
    step.nodes[0].member.command({.patience = patience_with_nodes},
                                 [&](const Receipt& whole) { receipt = whole; });
    step.run();
    CHECK(receipt.missing.contains("n2"));
    CHECK(receipt.missing.size() < 59);
    for (size_t node = 0; node < 60; ++node) {
        CHECK(step.nodes[node].obeyed <= 1);
        CHECK((step.nodes[node].obeyed == 1 || receipt.missing.contains(node_of(node))));
    }
}

TEST_CASE("a deputy leads only when those before it are dead") {
    SimulatedStep step(40, {}, one_waiting_rank);
    const bool top_is_dead = GENERATE(false, true);
    if (top_is_dead) step.nodes[0].health = Health::monitor_dead;
    for (const size_t deputy : {1, 2}) step.nodes[deputy].member.challenge([] {});
    step.run();

    CHECK(step.nodes[1].member.leads() == top_is_dead);
    CHECK_FALSE(step.nodes[2].member.leads());
    if (top_is_dead) CHECK(surveyed_by(step, 1).missing.text() == "n1");
}

TEST_CASE("the end of a launch takes one message a node") {
    const size_t count = GENERATE(1, 2, 18, 300);
    SimulatedStep step(count, {}, one_waiting_rank);
    Dice dice(1);
    end_all_ranks(step, dice);

    REQUIRE(step.conclusions.size() == 1);
    CHECK(step.conclusions[0].nodes.size() == count);
    CHECK(messages_of(step) == count - 1);
}

TEST_CASE("whichever monitors have died, one survivor writes the record") {
    const uint32_t seed = GENERATE(range(0U, 60U), 147U, 460U);
    CAPTURE(seed);
    Dice dice(seed);
    const size_t count = 4 + dice.below(seed % 10 == 0 ? 400 : 60);
    SimulatedStep step(count, {.percent_doubled = 20}, one_waiting_rank, seed);
    NodeSet dead;
    for (const size_t index : {dice.below(2), dice.below(4), dice.below(count)}) {
        step.nodes[index].health = Health::monitor_dead;
        dead.insert(node_of(index));
    }
    end_all_ranks(step, dice);

    REQUIRE(step.conclusions.size() == 1);
    check_each_node_counts_once(step.conclusions[0], count);
    CHECK(step.conclusions[0].missing.text() == dead.text());
}
