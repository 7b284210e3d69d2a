// Causes in the program itself: a rank does not do what the others wait for.
#include <fmt/core.h>

#include "base/text.h"
#include "judge/causes.h"
#include "judge/query.h"

namespace pmix_watch {
namespace {

bool moves_data(const Condition& rank) {
    return (rank.reason == Reason::data_moves || rank.reason == Reason::file_system) && !rank.call.empty();
}

bool waits_in_a_call(const Condition& rank) {
    return is_held(rank) || rank.reason == Reason::other_thread;
}

std::map<Call, Members> held_by_call(const View& step) {
    std::map<Call, Members> calls;
    for (const auto& [condition, members] : step.groups)
        if (waits_in_a_call(condition)) calls[condition.call].merge(members);
    return calls;
}

std::pair<Call, Members> largest(const std::map<Call, Members>& calls) {
    return *std::max_element(calls.begin(), calls.end(), [](const auto& one, const auto& other) {
        return one.second.count < other.second.count;
    });
}

std::string awaited_in(const Call& call) {
    if (call.takes_window_lock()) return "for a window's lock, or for its target";
    const bool is_message = call.family == Call::Family::mpi && !call.is_one_sided() && !call.is_on_file() &&
                            !call.is_collective();
    return is_message ? "for a message that does not come" : "in " + call.name;
}

std::string advice_on_deadlock(const View& step, const std::map<Call, Members>& calls, bool all_wait) {
    if (any_rank(step, [](const Condition& rank) { return !rank.main_stack.empty(); }))
        return "Look at what the main thread waits for. If that is meant to take this long, raise idle=.";
    if (any_rank(step, [](const Condition& rank) {
            return rank.state == RankState::polling && rank.call.is_one_sided();
        }))
        return "Check that some rank writes the value that is polled for.";
    const auto any_call = [&](const std::function<bool(const Call&)>& test) {
        return std::ranges::any_of(calls, [&](const auto& held) { return test(held.first); });
    };
    if (any_call(&Call::takes_window_lock))
        return "Look for a rank that holds a lock on the same window while it waits in another call.";
    if (any_call(&Call::is_one_sided))
        return "Check that every rank opens and closes the window's epochs in the same order.";
    if (any_call(
            [](const Call& call) { return call.family == Call::Family::shmem && !call.is_collective(); }))
        return "Check that some PE writes the value or releases the lock that is waited for.";
    if (any_call([](const Call& call) {
            return !call.is_collective() && !call.initializes() && !call.finalizes() && !call.is_on_file();
        }))
        return witnesses<fact::SendsNothing>(step).count >= step.rank_count
                   ? "Check that all ranks start the same operations in the same order, the nonblocking ones "
                     "too."
                   : "Check that every receive has a matching send, that no cycle of blocking sends can "
                     "form, and "
                     "that all ranks order their collectives alike.";
    if (any_call(&Call::is_on_file))
        return "Check the file system, and that all ranks make the same calls on the same file.";
    if (!all_wait) return "Look at the ranks that are not seen to wait.";
    if (calls.size() > 1) return "Check that all ranks make the same collective calls in the same order.";
    return "Every rank has come to the call, so none is missing from it. Check that they pass the same "
           "communicator, root and sizes. If they do, suspect the network or the MPI library.";
}

// Ranks in one collective call that most of them have reached from one place, and these from elsewhere.
MaybeCause same_call_elsewhere(const View& step, const Call& call) {
    std::map<std::vector<Frame>, Members> places;
    for (const auto& [rank, members] : step.groups)
        if (is_held(rank) && !rank.stack.empty()) places[rank.stack].merge(members);
    if (places.size() < 2 || step.stacks_cut) return std::nullopt;
    const auto usual = std::max_element(places.begin(), places.end(), [](const auto& one, const auto& other) {
        return one.second.count < other.second.count;
    });
    Members odd;
    for (const auto& [place, members] : places)
        if (place != usual->first) odd.merge(members);
    if (odd.count >= usual->second.count) return std::nullopt;
    return Cause{
        Code::collective_mismatch, odd,
        fmt::format("{} called {} from another place than the other {} ranks.", ranks_subject(odd), call.name,
                    usual->second.count),
        "Look at how it came there: an error or a branch may have taken it past a call that the others make.",
        calls_as_evidence(step)};
}

}  // namespace

std::string who_waits(const View& step) {
    const auto calls = held_by_call(step);
    if (calls.empty()) return "";
    const auto [call, members] = largest(calls);
    return fmt::format(", and {} in {}", count_of(members, "rank waits", "ranks wait"), call.name);
}

std::map<std::string, std::string> calls_as_evidence(const View& step) {
    std::map<std::string, std::string> evidence;
    for (const auto& [call, members] : held_by_call(step)) evidence[call.name] = Who::of(members, 16).ranks;
    return evidence;
}

MaybeCause rank_late(const Case& facts) {
    for (auto [server, who] : facts_about<fact::Late>(facts.step)) {
        const Millis lateness = who.age() - facts.step.wireup.first_connect.value_or(who.age());
        if (lateness <= server.patience || !who.eldest) continue;
        if (who.count >= facts.step.rank_count) who = Members::of_rank(who.eldest->rank, who.eldest->node);
        return Cause{
            Code::rank_not_connected,
            who,
            fmt::format(
                "{} on {} had not called MPI_Init {} after the first rank, when Slurm's PMIx gave up.",
                ranks_subject(who), nodes_text(who.nodes), format_duration(server.patience)),
            "Look at what that rank does before MPI_Init, such as loading files. If that is meant to take so "
            "long, set SLURM_PMIX_TIMEOUT to more seconds.",
            {{"pmix_timeout", format_duration(server.patience)}}};
    }
    return std::nullopt;
}

MaybeCause task_not_started(const Case& facts) {
    const Members who = witnesses<fact::TasksPending>(facts.step);
    if (who.empty()) return std::nullopt;
    return Cause{
        Code::rank_not_connected,
        who,
        fmt::format("Slurm has not started its tasks on {}{}.", nodes_text(who.nodes), who_waits(facts.step)),
        "Ask the admins what slurmstepd waits for there: a task prolog, a plugin or a file system.",
        calls_as_evidence(facts.step),
        false};
}

MaybeCause rank_stopped(const Case& facts) {
    const Members who =
        ranks_where(facts.step, [](const Condition& rank) { return rank.reason == Reason::stopped; });
    if (who.empty()) return std::nullopt;
    return Cause{
        Code::rank_stopped, who,
        fmt::format("{} on {} {} stopped by a signal{}.", ranks_subject(who), nodes_text(who.nodes),
                    agreeing(who, "is", "are"), who_waits(facts.step)),
        "SIGCONT lets a stopped rank go on. Find what sent it SIGSTOP, or whether it reads from a terminal.",
        calls_as_evidence(facts.step)};
}

MaybeCause rank_not_connected(const Case& facts) {
    if (phase_of(facts.step) > Phase::wireup) return std::nullopt;
    // A rank that has left can never connect, which says more than one that is merely late.
    if (any_rank(facts.step, std::not_fn(is_live))) return rank_left(facts);
    const Members who = ranks_where(facts.step, [](const Condition& rank) {
        return is_outside(rank) && rank.stage == Stage::unconnected && rank.doubt.empty();
    });
    if (who.empty()) return std::nullopt;
    Cause cause{
        Code::rank_not_connected, who,
        fmt::format("{} on {} never connected to the launcher{}.", ranks_subject(who), nodes_text(who.nodes),
                    who_waits(facts.step)),
        "No rank gets past MPI_Init until all have called it. The stack shows what this one does instead; "
        "if that is meant to take long, raise idle= or busy=.",
        calls_as_evidence(facts.step)};
    cause.evidence["connected"] = fmt::format("{} of {}", facts.step.wireup.connected, facts.step.rank_count);
    return cause;
}

MaybeCause exit_hang(const Case& facts) {
    if (phase_of(facts.step) != Phase::exit) return std::nullopt;
    const Members who = ranks_where(facts.step, is_live);
    if (who.empty()) return std::nullopt;
    return Cause{
        Code::exit_hang,
        who,
        fmt::format("Every rank has finalized, but {} on {} never exited.", lower_case(ranks_subject(who)),
                    nodes_text(who.nodes)),
        "The MPI part is done. Look at what follows MPI_Finalize: exit handlers, threads that are joined, "
        "and the rest of a wrapper script.",
        {{"ranks_exited",
          std::to_string(facts.step.rank_count - std::min(facts.step.rank_count, who.count))}}};
}

MaybeCause all_asleep(const Case& facts) {
    const Members who = ranks_where(facts.step, is_absent);
    if (!all_sleep(facts.step) || who.count < ranks_accounted_for(facts.step) ||
        who.count < facts.step.rank_count)
        return std::nullopt;
    return Cause{Code::rank_absent,
                 who,
                 who.count == 1 ? "Every process is asleep."
                                : "Every rank is asleep and none waits for another, so none is singled out.",
                 "Look at what they sleep on. If it is the same for all, suspect that storage or server.",
                 {},
                 who.count == 1};
}

MaybeCause rank_absent(const Case& facts) {
    Members who = ranks_where(facts.step, is_absent);
    View rest = facts.step;
    if (who.empty()) {
        const auto works_too = [](const Condition& rank) { return rank.reason == Reason::other_thread; };
        who = ranks_where(facts.step, works_too);
        std::erase_if(rest.groups, [&](const auto& group) { return works_too(group.first); });
    }
    if (who.empty()) return std::nullopt;

    Cause cause{Code::rank_absent, who, "",
                "The stack shows what the rank does instead. If that is meant to take this long, raise idle= "
                "or busy=.",
                calls_as_evidence(facts.step)};
    if (const auto calls = held_by_call(rest); !calls.empty()) {
        const auto [call, waiters] = largest(calls);
        const std::string waiting = count_of(waiters, "rank waits", "ranks wait");
        cause.summary =
            call.is_collective() || call.finalizes() || call.initializes()
                ? fmt::format("{} never reached the {} that {} in.", ranks_subject(who), call.name, waiting)
                : fmt::format("{} {} not communicating, while {} in {}.", ranks_subject(who),
                              agreeing(who, "is", "are"), waiting, call.name);
    } else if (const Members working = ranks_where(rest, moves_data); working.count > 0) {
        cause.summary =
            fmt::format("{} {} not communicating, while {} data.", ranks_subject(who),
                        agreeing(who, "is", "are"), count_of(working, "rank moves", "ranks move"));
    } else if (any_rank(rest, [](const Condition& rank) { return !rank.doubt.empty(); }) ||
               !rest.missing.empty()) {
        cause.summary = fmt::format("{} {} not communicating, and other ranks cannot be read.",
                                    ranks_subject(who), agreeing(who, "is", "are"));
    } else if (who.count < facts.step.rank_count) {
        cause.summary = fmt::format("{} never {}, and the other ranks are done.", ranks_subject(who),
                                    has_fact<fact::OwnPmi>(facts.step) ? "exited" : "reached MPI_Finalize");
    } else {
        cause.summary = "Every rank is outside MPI and none communicates, so none is singled out.";
        cause.advice = "The stacks show what the ranks do instead.";
        cause.blames_ranks = who.count == 1;
    }
    return cause;
}

MaybeCause rank_at_work(const Case& facts) {
    const Members who = ranks_where(facts.step, moves_data);
    for (const auto& [rank, members] : facts.step.groups) {
        if (!moves_data(rank) || !any_rank(facts.step, is_held)) continue;
        const char* work = !rank.call.is_on_file() ? agreeing(who, "moves data", "move data")
                           : rank.call.object == Call::Object::read_file ? agreeing(who, "reads", "read")
                           : rank.call.object == Call::Object::written_file
                               ? agreeing(who, "writes", "write")
                               : agreeing(who, "uses the file", "use the file");
        return Cause{Code::rank_absent, who,
                     fmt::format("{} still {} in {}{}.", ranks_subject(who), work, rank.call.name,
                                 who_waits(facts.step)),
                     "The call is slow, and not stuck. If it is meant to take this long, raise busy=.",
                     calls_as_evidence(facts.step)};
    }
    return std::nullopt;
}

MaybeCause rank_starved(const Case& facts) {
    const Members who =
        ranks_where(facts.step, [](const Condition& rank) { return rank.work == Work::starved; });
    if (who.empty() || any_rank(facts.step, is_absent)) return std::nullopt;
    return Cause{Code::rank_absent, who,
                 fmt::format("{} on {} {} next to no time on a core{}.", ranks_subject(who),
                             nodes_text(who.nodes), agreeing(who, "gets", "get"), who_waits(facts.step)),
                 "Look at what else runs on those cores, and at how the ranks are bound to them.",
                 calls_as_evidence(facts.step)};
}

MaybeCause left_too_early(const View& step, const ConditionTest& leaves, const std::string& deed,
                          const std::string& advice) {
    View rest = step;
    std::erase_if(rest.groups, [&](const auto& group) { return leaves(group.first); });
    const Members who = ranks_where(step, leaves);
    if (who.empty() || !any_rank(rest, is_held)) return std::nullopt;
    return Cause{
        Code::early_finalize, who,
        fmt::format("{} on {} {}{}.", ranks_subject(who), nodes_text(who.nodes), deed, who_waits(rest)),
        advice, calls_as_evidence(step)};
}

MaybeCause early_finalize(const Case& facts) {
    const auto is_finalizing = [](const Condition& rank) {
        return is_live(rank) &&
               (rank.call.finalizes() || (rank.stage == Stage::finalized && rank.call.empty()));
    };
    return left_too_early(
        facts.step, is_finalizing, "went on to MPI_Finalize",
        "Look for an early return, or for a traceback in the job's output: Python finalizes after an "
        "exception unless it is run with -m mpi4py. Use MPI_Abort where one rank gives up.");
}

MaybeCause collective_mismatch(const Case& facts) {
    auto calls = held_by_call(facts.step);
    if (calls.empty() ||
        !std::ranges::all_of(calls, [](const auto& held) { return held.first.is_collective(); }))
        return std::nullopt;
    if (calls.size() == 1) return same_call_elsewhere(facts.step, calls.begin()->first);
    const auto [usual, majority] = largest(calls);
    calls.erase(usual);
    Members odd;
    for (const auto& [call, members] : calls) odd.merge(members);
    const auto [other, others] = largest(calls);

    Cause cause{
        Code::collective_mismatch,
        odd,
        fmt::format("{} called {} where {} called {}", ranks_subject(others), other.name, count_of(majority),
                    usual.name),
        "Every rank of a communicator must make the same collective calls in the same order. Compare the "
        "branches that lead to the lines above.",
        calls_as_evidence(facts.step),
        majority.count > odd.count};
    cause.summary += cause.blames_ranks ? "." : "; neither side is a majority, so no rank is singled out.";
    if (!cause.blames_ranks) cause.who.merge(majority);
    return cause;
}

MaybeCause deadlock(const Case& facts) {
    const auto calls = held_by_call(facts.step);
    if (calls.empty()) return std::nullopt;
    const auto [call, most] = largest(calls);
    Cause cause{Code::deadlock, ranks_where(facts.step, is_held), "", "", calls_as_evidence(facts.step),
                false};
    const bool all_wait =
        cause.who.count >= std::max(ranks_accounted_for(facts.step), facts.step.rank_count) &&
        facts.step.missing.empty();
    cause.advice = advice_on_deadlock(facts.step, calls, all_wait);
    const Members apart = ranks_where(
        facts.step, [usual = call](const Condition& rank) { return is_held(rank) && rank.call != usual; });
    // A collective waits for whoever is not in it.
    if (call.is_collective() && apart.count > 0 && apart.count < most.count) {
        cause.who = apart;
        cause.blames_ranks = true;
        auto others = calls;
        others.erase(call);
        cause.summary = fmt::format("{} {} {}{}.", ranks_subject(apart), agreeing(apart, "waits", "wait"),
                                    awaited_in(largest(others).first), who_waits(facts.step));
    } else if (!all_wait) {
        cause.summary = fmt::format("{} in {}; what is known does not single out a rank that they wait for.",
                                    count_of(most, "rank waits", "ranks wait"), call.name);
    } else if (!any_rank(facts.step, [](const Condition& rank) { return rank.main_stack.empty(); })) {
        cause.summary = "In every rank one thread waits in MPI, and the main thread is outside it.";
    } else if (apart.count == 0 && call.is_collective()) {
        cause.summary = fmt::format(
            "Every rank is in {}, which does not end; the evidence singles out no rank.", call.name);
    } else {
        cause.summary =
            fmt::format("Every rank waits for another, {} of them in {}; the evidence singles out no rank.",
                        most.count, call.name);
    }
    return cause;
}

}  // namespace pmix_watch
