#include "judging.h"

#include <csignal>

#include "judge/diagnose.h"
#include "judge/rule.h"
#include "judge/spawned.h"
#include "record/describe.h"
#include "target.h"

namespace pmix_watch {

void judge_in_every_way(View step) {
    step.age_by(1s);
    step.merge(node_view(0, waiting(), 1h));
    account_for_unseen_ranks(step);
    const Ruling ruling = rule(step, {.asked = true});
    expect(ruling.due != Due::kill || step.missing.empty(), "doubt never kills");
    outcome_of(step, {}, false);
    for (const Situation situation :
         {Situation::going_well, Situation::stalled, Situation::failed, Situation::cancelled})
        diagnose(step, {Launcher::srun, "pmix", "22.05.8", true}, situation);
    std::vector<Group> groups;
    for (const auto& [condition, members] : step.groups) groups.push_back({Who::of(members), condition});
    group_table(groups);
    step.cut_to(256);
}

std::vector<Fact> sample_facts() {
    return {fact::HasAddress{"10.0.0.2", "eth0"},
            fact::ConnectFailed{"10.0.0.2", 5000},
            fact::Listens{5000},
            fact::Resolves{"n1", "127.0.1.1"},
            fact::Library{"libmpi.so", "/lib/libmpi.so", "aa11"},
            fact::MpiLibrary{"MPICH", "/lib/libmpich.so.12"},
            fact::DirOwner{"/var/spool/pmix.1.0", "root", 0700},
            fact::DaemonExit{"orted", Exit{Exit::Kind::signal, SIGSEGV}},
            fact::Rendezvous{4, "localhost", 29500},
            fact::Unfinished{call_named("all_reduce"), 11},
            fact::RanksUnseen{}};
}

std::vector<View> sample_views() {
    Condition sleeper = asleep();
    sleeper.stack = {{"wait_for_licence", "licence.c", 40, "solver"}};
    View troubled = step_of({in_init(), killed_by(SIGSEGV)});
    for (const Fact& fact : sample_facts()) troubled = with(troubled, fact, 1);
    return {step_of({waiting(), sleeper}), step_of({waiting("MPI_Barrier"), waiting(), exited(0)}), troubled,
            with(with(step_of({waiting("init_process_group"), sleeper}), fact::Trains{}, 0),
                 fact::Rendezvous{4, "n1", 1}, 0)};
}

}  // namespace pmix_watch
