// A worker's replies, which the job's user may control.
#include "base/text.h"
#include "judging.h"
#include "target.h"
#include "wire/requests.h"

namespace pmix_watch {
namespace {

using Reply =
    std::variant<worker::FactList, worker::Describe::Reply, worker::Locate::Reply, worker::EntryPoints,
                 worker::Written, worker::Outcome, worker::Membership, fact::Unfinished>;

View view_with(const Reply& reply) {
    View step = step_of({in_init(), exited(1, Stage::unconnected)});
    if (const auto* facts = std::get_if<worker::FactList>(&reply))
        for (const Fact& fact : *facts) step.add(fact, member(encode(fact).size() % 2));
    if (const auto* sources = std::get_if<worker::Describe::Reply>(&reply)) {
        Condition sleeper{.state = RankState::idle};
        for (const worker::Source& source : *sources) sleeper.stack.push_back(source.frame);
        step.add(sleeper, member(2));
    }
    if (const auto* membership = std::get_if<worker::Membership>(&reply)) {
        step = with(step_of({waiting("init_process_group")}), fact::Trains{}, 0);
        step.add(membership->rendezvous, member(0));
    }
    if (const auto* operation = std::get_if<fact::Unfinished>(&reply))
        step = with(with(step_of({waiting("all_reduce"), asleep()}), fact::Trains{}, 0), *operation, 0);
    if (const auto* positions = std::get_if<worker::Locate::Reply>(&reply))
        for (const Position& position : *positions) step.add(waiting(position.call.name), member(2));
    return step;
}

}  // namespace

void fuzz(std::string_view input) {
    if (const auto reply = decode<Reply>(input)) judge_in_every_way(view_with(*reply));
}

std::vector<std::string> seeds() {
    const std::vector<Fact> facts = sample_facts();
    return {encode(Reply(worker::FactList(facts.begin(), facts.end()))),
            encode(Reply(worker::Describe::Reply{{{"main", "solver.c", 212, "solver", 0x12ab, "aa11"}}})),
            encode(Reply(worker::Locate::Reply{{.place = Place::in_call, .call = call_named("MPI_Recv")}})),
            encode(Reply(worker::EntryPoints{{0x1000, 0x2000}})),
            encode(Reply(worker::Written{"/a", ""})),
            encode(Reply(worker::Membership{1, {4, "localhost", 29500}})),
            encode(Reply(fact::Unfinished{call_named("all_reduce"), 7}))};
}

}  // namespace pmix_watch
