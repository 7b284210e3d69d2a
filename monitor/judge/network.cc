// Causes between the nodes: names, addresses, firewalls and links. None of them blames a rank.
#include <fmt/core.h>

#include "base/hosts.h"
#include "judge/causes.h"
#include "judge/deaths.h"
#include "judge/query.h"

namespace pmix_watch {
namespace {

NodeSet owners_of(const View& step, std::string_view address) {
    NodeSet owners;
    for (auto known = step.facts.lower_bound(fact::HasAddress{std::string(address)});
         known != step.facts.end(); ++known) {
        const auto* own = known->first.as<fact::HasAddress>();
        if (own == nullptr || own->address != address) break;
        owners.insert(known->second.nodes);
    }
    return owners;
}

// The one other node of the launch that has this address.
std::optional<std::string> peer_at(const View& step, std::string_view address, const Members& source) {
    const NodeSet owners = owners_of(step, address);
    if (owners.size() != 1 || source.nodes == owners) return std::nullopt;
    return owners.at(0);
}

// Only ranks and nodes, without the ages that made them witnesses.
Members both_ends(const Members& source, const std::string& target) {
    Members ends{.nodes = source.nodes};
    ends.nodes.insert(target);
    return ends;
}

// Peers of a rank that has died are refused too.
bool died_first(const View& step, const std::string& node) {
    if (const auto death = first_death(step); death && (death->alone || !came_from_outside(death->exit)))
        if (death->who.nodes == NodeSet(node)) return true;
    if (const auto leaver = deserter(step); leaver && leaver->nodes.contains(node)) return true;
    return any_rank(step, is_live) && ranks_where(step, std::not_fn(is_live)).nodes.contains(node);
}

// A call that is abandoned looks like one that failed, but a rank that gives up on one does not exit with 0.
bool callers_left(const View& step, const Members& source) {
    const Members left =
        any_rank(step, is_live) ? ranks_where(step, exited_cleanly) : deserter(step).value_or(Members());
    return source.nodes.without(left.nodes).empty();
}

// The kernel forgets the port of a call that was refused. slurmstepd dials before any rank does.
std::optional<uint16_t> listening_port(const View& step, const std::string& node, uint16_t dialled) {
    const auto holds_up = [](const Condition& rank) {
        return is_absent(rank) || rank.reason == Reason::stopped;
    };
    if (dialled == 0 && any_rank(step, holds_up)) return std::nullopt;
    std::optional<uint16_t> of_a_rank;
    for (const auto& [listener, members] : facts_about<fact::Listens>(step)) {
        if (!members.nodes.contains(node)) continue;
        if (dialled == 0 ? listener.is_slurmstepd : listener.port == dialled) return listener.port;
        if (dialled == 0) of_a_rank = listener.port;
    }
    return of_a_rank;
}

// A call without its port may be any program's, and after a cancel the step's own ports are closed too.
bool may_have_met_a_closed_port(const Case& facts, const fact::ConnectFailed& call) {
    return !call.was_filtered &&
           (call.port == 0 || (facts.situation != Situation::stalled &&
                               verdict_at_end(facts.step, false) == Verdict::cancelled));
}

bool never_wired_up(const Case& facts) {
    if (has_fact<fact::DaemonExit>(facts.step) && has_fact<fact::RanksUnseen>(facts.step)) return true;
    if (facts.situation != Situation::stalled) return false;
    return phase_of(facts.step) <= Phase::wireup && !any_rank(facts.step, [](const Condition& rank) {
               return !is_held(rank) && rank.reason != Reason::unseen;
           });
}

std::optional<std::string> name_fault(const View& step, const fact::Resolves& lookup, const NodeSet& askers) {
    const auto& [name, address] = lookup;
    // Many systems put their own name on loopback, which misleads nobody else.
    const NodeSet others = askers.without(NodeSet(name));
    if (others.empty()) return std::nullopt;
    const std::string who = nodes_text(others);
    if (address.empty()) return fmt::format("On {}, the name {} does not resolve.", who, name);
    if (is_loopback(address))
        return fmt::format("On {}, the name {} resolves to the loopback address {}.", who, name, address);
    const bool addresses_known = witnesses<fact::HasAddress>(step).nodes.contains(name);
    if (addresses_known && !owners_of(step, address).contains(name))
        return fmt::format("On {}, the name {} resolves to {}, which is no address of that node.", who, name,
                           address);
    return std::nullopt;
}

}  // namespace

MaybeCause name_mismatch(const Case& facts) {
    if (!never_wired_up(facts)) return std::nullopt;
    Cause cause{
        .code = Code::name_mismatch,
        .advice =
            "Make /etc/hosts and DNS agree on every node: `getent hosts NAME` must give the node's real "
            "address everywhere, and that address must give the name back.",
        .blames_ranks = false};
    for (const auto& [lookup, askers] : facts_about<fact::Resolves>(facts.step)) {
        const auto fault = name_fault(facts.step, lookup, askers.nodes);
        if (!fault) continue;
        cause.summary = *fault;
        cause.who.nodes = askers.nodes.without(NodeSet(lookup.name));
        for (const auto& [other, members] : facts_about<fact::Resolves>(facts.step))
            if (other.name == lookup.name)
                cause.evidence[other.name + " on " + nodes_text(members.nodes)] =
                    other.address.empty() ? "unknown" : other.address;
        return cause;
    }
    for (const auto& [lookup, askers] : facts_about<fact::ReverseName>(facts.step)) {
        cause.summary =
            fmt::format("On {}, the address {} has the name {}, which does not resolve back to it.",
                        nodes_text(askers.nodes), lookup.address, lookup.name);
        cause.who.nodes = askers.nodes;
        cause.evidence[lookup.address + " on " + nodes_text(askers.nodes)] = lookup.name;
        return cause;
    }
    return std::nullopt;
}

MaybeCause wrong_interface(const Case& facts) {
    // Some transports try every interface and go on with one that works.
    if (any_rank(facts.step, is_absent)) return std::nullopt;
    for (const auto& [dialled, callers] : facts_about<fact::TalksToSelf>(facts.step)) {
        const NodeSet owners = owners_of(facts.step, dialled.address);
        if (owners.size() < 2) continue;
        return Cause{
            Code::wrong_interface,
            {.nodes = owners},
            fmt::format(
                "{} each have the address {} on {}, so MPI on {} dialled its own node in place of a peer.",
                nodes_text(owners), dialled.address, dialled.interface, nodes_text(callers.nodes)),
            fmt::format(
                "Keep MPI off that interface: OMPI_MCA_btl_tcp_if_exclude=lo,{} for Open MPI, or name "
                "the right one in UCX_NET_DEVICES or FI_TCP_IFACE.",
                dialled.interface),
            {{"address", dialled.address}, {"interface", dialled.interface}},
            false};
    }
    return std::nullopt;
}

MaybeCause connect_blocked(const Case& facts) {
    // A rank that crashes as it dials leaves the same trace as one that is refused.
    if (const auto death = first_death(facts.step); death && is_crash(death->exit)) return std::nullopt;
    for (const auto& [attempt, source] : facts_about<fact::ConnectFailed>(facts.step)) {
        const auto target = peer_at(facts.step, attempt.address, source);
        if (!target || died_first(facts.step, *target) || callers_left(facts.step, source)) continue;
        const auto port = listening_port(facts.step, *target, attempt.port);
        if (!port || may_have_met_a_closed_port(facts, attempt)) continue;
        const std::string from = nodes_text(source.nodes.without(NodeSet(*target)));
        return Cause{
            Code::connect_blocked,
            both_ends(source, *target),
            fmt::format("TCP connections from {} to {} ({} port {}) do not get through, though the step "
                        "listens there.",
                        from, *target, attempt.address, *port),
            "MPI and Slurm's PMIx plugin use arbitrary ports between compute nodes. Ask the admins to open "
            "the firewall between them.",
            {{"source", from},
             {"target", *target},
             {"address", attempt.address},
             {"port", std::to_string(*port)}},
            false};
    }
    return std::nullopt;
}

MaybeCause link_stalled(const Case& facts) {
    if (facts.situation != Situation::stalled) return std::nullopt;
    for (const auto& [connection, source] : facts_about<fact::Retransmits>(facts.step)) {
        const auto target = peer_at(facts.step, connection.address, source);
        if (!target) continue;
        return Cause{
            Code::link_stalled,
            both_ends(source, *target),
            fmt::format("{} and {} cannot reach each other: data for {} port {} is sent again and again and "
                        "never acknowledged. No rank is at fault.",
                        nodes_text(source.nodes), *target, connection.address, connection.port),
            "Ask the admins to check the link, the MTU and the firewall between these nodes, and exclude "
            "them meanwhile.",
            {{"source", source.nodes.text()},
             {"target", *target},
             {"address", connection.address},
             {"port", std::to_string(connection.port)}},
            false};
    }
    return std::nullopt;
}

}  // namespace pmix_watch
