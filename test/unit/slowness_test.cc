// What is made of samples. They are drawn here, from shares that real runs have shown.
#include "judge/slowness.h"

#include <fmt/core.h>

#include <functional>
#include <iostream>
#include <random>

#include "catch.h"
#include "record/balance_report.h"
#include "record/reader.h"
#include "record/writer.h"
#include "wire/messages.h"

using namespace pmix_watch;

namespace {

struct Shape {
    uint32_t nodes = 1, per_node = 4;
    uint64_t samples =
        1200;  // of each rank in a minute on demand; if 0, then `of_node` are spread over its ranks
    uint64_t of_node = 0;
    std::function<double(uint32_t)> waiting;  // by rank
    bool is_synchronous = true;
    std::function<void(uint32_t, balance::Unit&)> amend = [](uint32_t, balance::Unit&) {};
};

// Of a job that spends a fifth of its time in communication, until some of its ranks compute longer.
std::function<double(uint32_t)> held_up_by(uint32_t first, uint32_t count, double longer) {
    return [=](uint32_t rank) {
        return 1 - 0.8 * (rank >= first && rank < first + count ? 1 + longer : 1) / (1 + 0.8 * longer);
    };
}

// Each rank of a node then stands for all of them, which is the worst case for independence.
balance::Balance of_node(const Shape& shape, uint32_t index, std::mt19937& random) {
    const NodeSet here("n" + std::to_string(index + 1));
    const uint32_t first = index * shape.per_node, drawn = shape.samples > 0 ? shape.per_node : 1;
    const uint64_t samples = shape.samples > 0 ? shape.samples : shape.of_node;
    balance::Balance result;
    balance::Unit node{.who = {RangeSet(first, first + shape.per_node - 1), here, shape.per_node}};
    for (uint32_t rank = first; rank < first + drawn; ++rank) {
        const uint64_t waiting = std::binomial_distribution<uint64_t>(samples, shape.waiting(rank))(random);
        balance::Unit unit{
            {RangeSet(rank, rank), here, 1},
            {shape.per_node / drawn, samples, samples, waiting, shape.is_synchronous ? waiting : 0}};
        shape.amend(rank, unit);
        node.counts.add(unit.counts);
        node.foreign = std::max(node.foreign, unit.foreign);
        if (shape.samples > 0) result.ranks.add(std::move(unit));
    }
    node.counts.rounds = samples;
    result.ranks.keep(balance::Level::most_listed);
    result.all = node.counts;
    result.nodes.add(std::move(node));
    return result;
}

// Merged as the monitors' tree does it.
balance::Balance sampled(const Shape& shape, std::mt19937& random, uint32_t top = 0) {
    balance::Balance result = of_node(shape, top, random);
    for (uint32_t child = 16 * top + 1; child <= 16 * top + 16 && child < shape.nodes; ++child)
        result.merge(sampled(shape, random, child));
    return result;
}

int count_of(int jobs, const Shape& shape, const std::function<bool(const Assessment&)>& holds) {
    std::mt19937 random(Catch::rngSeed());
    int count = 0;
    for (int job = 0; job < jobs; ++job) count += holds(assess(sampled(shape, random))) ? 1 : 0;
    return count;
}

auto names(const std::string& ranks) {
    return [=](const Assessment& found) { return found.slow && found.slow->who.ranks.text() == ranks; };
}

bool accuses(const Assessment& found) {
    return found.slow.has_value();
}

bool is_near_30_percent(const Assessment& found) {
    return found.slow && std::abs(found.slow->longer - 0.3) <= 0.05;
}

auto has_cause(Slowness::Cause cause) {
    return [=](const Assessment& found) { return found.slow && found.slow->cause == cause; };
}

}  // namespace

TEST_CASE("one rank that is 30% slow is named alone, and one within the tolerance is not") {
    const Shape slow{.nodes = 2, .waiting = held_up_by(5, 1, 0.3)};
    CHECK(count_of(200, slow, names("5")) >= 194);
    CHECK(count_of(200, slow, is_near_30_percent) >= 180);
    CHECK(count_of(200, {.waiting = held_up_by(1, 1, 0.04)}, accuses) == 0);
}

TEST_CASE("a node stands for its ranks, also where each has too few samples") {
    CHECK(count_of(50, {.nodes = 2, .waiting = held_up_by(4, 4, 0.5)}, names("4-7")) == 50);
    CHECK(count_of(
              50,
              {.nodes = 8, .per_node = 128, .samples = 0, .of_node = 240, .waiting = held_up_by(128, 128, 1)},
              names("128-255")) == 50);
}

TEST_CASE("a master, a buffered pipeline and too few samples get no answer") {
    const auto shares = [](const std::vector<double>& all) {
        return [all](uint32_t rank) { return all[rank]; };
    };
    for (const auto& [shape, words] : std::vector<std::pair<Shape, std::string>>{
             {{.waiting = shares({0.99, 0.12, 0.11, 0.14}), .is_synchronous = false}, "task farm"},
             {{.waiting = shares({0.01, 0.02, 0.4, 0.4}), .is_synchronous = false}, "pipeline"},
             {{.samples = 25, .waiting = held_up_by(1, 1, 0.1)}, "too few samples"},
             {{.waiting = shares({0, 0, 0, 0})}, "seen to wait"}})
        CHECK(count_of(20, shape, [&why = words](const Assessment& found) {
                  return !found.slow && contains(found.cannot_tell, why);
              }) == 20);
    CHECK(count_of(200, {.waiting = shares({0.04, 0.06, 0.06, 0.27}), .is_synchronous = false}, accuses) ==
          0);
}

TEST_CASE("a node is blamed only for a measured cause") {
    const auto cause_is = [](Slowness::Cause cause, uint64_t queued, uint64_t foreign, uint64_t stolen = 0) {
        const auto amend = [=](uint32_t rank, balance::Unit& unit) {
            if (rank == 1)
                std::tie(unit.counts.queued, unit.foreign, unit.counts.stolen) =
                    std::tuple(queued, foreign, stolen);
        };
        return count_of(20, {.waiting = held_up_by(1, 1, 1), .amend = amend}, has_cause(cause)) == 20;
    };
    CHECK(cause_is(Slowness::Cause::more_work, 10, 500));
    CHECK(cause_is(Slowness::Cause::competitor, 500, 500));
    CHECK(cause_is(Slowness::Cause::own_ranks, 500, 20));
    CHECK(cause_is(Slowness::Cause::steal, 0, 0, 500));
    CHECK(cause_is(Slowness::Cause::unknown, 200, 500));

    const auto overloaded = [](uint32_t rank, balance::Unit& unit) {
        unit.counts.queued = rank == 1 ? 550 : 400;
    };
    CHECK(count_of(20, {.waiting = held_up_by(1, 1, 1), .amend = overloaded}, accuses) == 0);
}

TEST_CASE("the samples of 10,000 nodes make a small view and record, which is read as it was written") {
    std::mt19937 random(1);
    View step{.balance = sampled({.nodes = 10'000,
                                  .per_node = 128,
                                  .samples = 0,
                                  .of_node = 1200,
                                  .waiting = held_up_by(128 * 7310, 128, 0.5)},
                                 random)};
    CHECK(encode(step).size() < largest_view / 2);

    Record record{.id = {1, "0"}, .user = "alice", .node_count = 10'000, .rank_count = 1'280'000};
    describe_balance_in(record, step);
    CHECK(record.findings.at(0).who.nodes == "n7311");
    const std::string json = record_json(record);
    CHECK(json.size() < 64 << 10);
    CHECK(record_json(parse_record(json, Detail::everything)) == json);
}

// test/soak/run slow runs this one.
TEST_CASE("the rates of naming, and of false accusations", "[.campaign]") {
    const auto row = [](const std::string& what, int count, int jobs) {
        std::cout << fmt::format("drawn: {}: {} of {}\n", what, count, jobs);
        return static_cast<double>(count) / jobs;
    };
    for (const Shape& shape :
         {Shape{}, Shape{.nodes = 4, .per_node = 32}, Shape{.nodes = 2, .per_node = 128, .samples = 600}}) {
        Shape slow = shape;
        slow.waiting = held_up_by(1, 1, 0.3);
        const std::string ranks = fmt::format("one of {} ranks 30% slow, ", shape.nodes * shape.per_node);
        CHECK(row(ranks + "named alone", count_of(1000, slow, names("1")), 1000) >= 0.97);
        CHECK(row(ranks + "within 5 points", count_of(1000, slow, is_near_30_percent), 1000) >= 0.95);
    }
    for (const auto& [longer, seconds] : {std::pair(1.0, 120U), {0.3, 600U}}) {
        const Shape shape{.nodes = 16,
                          .per_node = 128,
                          .samples = 0,
                          .of_node = seconds,
                          .waiting = held_up_by(0, 128, longer)};
        CHECK(row(fmt::format("one of 16 nodes {}% slow, named after {} s", 100 * longer, seconds),
                  count_of(1000, shape, names("0-127")), 1000) >= 0.97);
    }
    const Shape healthy{
        .nodes = 10'000, .per_node = 128, .samples = 0, .of_node = 600, .waiting = held_up_by(0, 0, 0)};
    CHECK(row("10,000 healthy nodes, accused", count_of(1000, healthy, accuses), 1000) <= 0.001);
}
