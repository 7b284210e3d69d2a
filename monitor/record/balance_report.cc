#include "record/balance_report.h"

#include <fmt/core.h>

#include <cmath>

#include "judge/causes.h"
#include "judge/slowness.h"
#include "model/names.h"
#include "record/describe.h"

namespace pmix_watch {
namespace {

using Why = Slowness::Cause;

Fraction fraction(double share) {
    return {static_cast<uint32_t>(std::lround(1000 * std::clamp(share, 0.0, 1.0)))};
}

std::string percent(double share) {
    return fmt::format("{:.0f}%", 100 * share);
}

// Beside ranks that hardly work at all, the ratio is mostly chance.
std::string how_much_longer(const Slowness& slow) {
    constexpr double most = 5;
    return slow.longer > most ? "over " + percent(most) : percent(slow.longer);
}

std::vector<WaitingShare> shares_of(const balance::Level& level) {
    std::vector<WaitingShare> shares;
    shares.reserve(level.least.size());
    for (const balance::Unit& unit : level.least)
        shares.push_back({Who::of(unit.who, 8), unit.counts.samples, fraction(unit.counts.waiting_share())});
    return shares;
}

std::string cause_text(const Slowness& slow) {
    const std::string nodes = nodes_text(slow.who.nodes);
    const char* subject = agreeing(slow.who, "this rank", "these ranks");
    switch (slow.cause) {
        case Why::more_work:
            return fmt::format("Nothing else competes for {}'s cores, so {} {} to have more work.", nodes,
                               subject, agreeing(slow.who, "seems", "seem"));
        case Why::sleep: return "The extra time is spent asleep, as in a wait for input.";
        case Why::competitor:
            return fmt::format("Other processes take {}'s cores, so {} {} queued for {} of the time.", nodes,
                               subject, agreeing(slow.who, "is", "are"), percent(slow.queued));
        case Why::own_ranks:
            return fmt::format(
                "The step's own threads share cores on {}, so {} {} queued for {} of the time. Check the "
                "binding.",
                nodes, subject, agreeing(slow.who, "is", "are"), percent(slow.queued));
        case Why::steal:
            return fmt::format("The hypervisor takes {} of the time of {}'s cores.", percent(slow.stolen),
                               nodes);
        default: return "The samples do not tell whether that is more work or a lack of cores.";
    }
}

Members peers_of(const Slowness& slow, const View& step, uint64_t rank_count) {
    Members peers{
        RangeSet(0, static_cast<uint32_t>(std::max<uint64_t>(rank_count, 1) - 1)).without(slow.who.ranks),
        {},
        rank_count - std::min(rank_count, slow.who.count),
        slow.who.truncated};
    NodeSet wholly_slow;
    for (const balance::Unit& node : step.balance.nodes.least)
        if (node.who.ranks.without(slow.who.ranks).empty()) wholly_slow.insert(node.who.nodes);
    peers.nodes = step.balance.nodes.least.empty() ? step.nodes : step.nodes.without(wholly_slow);
    if (slow.who.truncated) peers.ranks = {};
    return peers;
}

std::vector<std::string> table_of(const Slowness& slow, const View& step, uint64_t rank_count) {
    const auto row = [](const Members& members, double waiting, const std::string& doing,
                        const Frame& frame) {
        const Who who = Who::of(members, 8);
        return Row{
            who.ranks.empty() ? count_of(members) : describe_ranks(who), printable(who.nodes, 40),
            fmt::format("{:5} {:>3}   {}", agreeing(members, "waits", "wait"), percent(waiting), doing),
            describe_line(frame)};
    };
    std::string work = fmt::format("{} {} longer",
                                   slow.cause == Why::sleep ? agreeing(slow.who, "takes", "take")
                                                            : agreeing(slow.who, "computes", "compute"),
                                   how_much_longer(slow));
    if (slow.place) work += ", mostly in " + describe_function(*slow.place);
    const balance::Sites& waits = step.balance.waits;
    const auto most = std::ranges::max_element(waits, {}, [](const auto& one) { return one.second; });
    const balance::Site wait = most != waits.end() ? most->first : balance::Site();
    return aligned({row(slow.who, slow.waiting, work, slow.place.value_or(Frame())),
                    row(peers_of(slow, step, rank_count), slow.others_waiting,
                        wait.call.empty() ? "" : "in " + wait.call, wait.frame)});
}

Finding finding_of(const Slowness& slow, Code code, const std::string& summary, const std::string& advice) {
    Finding finding{std::string(name(code)),
                    Severity::info,
                    Who::of(slow.who),
                    summary,
                    {{"longer", how_much_longer(slow)},
                     {"waiting", percent(slow.waiting)},
                     {"others_waiting", percent(slow.others_waiting)},
                     {"queued", percent(slow.queued)}},
                    advice};
    if (slow.place) finding.evidence["function"] = describe_function(*slow.place);
    if (slow.place && !slow.place->file.empty()) finding.evidence["line"] = describe_line(*slow.place);
    return finding;
}

}  // namespace

void describe_balance_in(Record& record, const View& step) {
    const balance::Counts& all = step.balance.all;
    if (all.samples == 0) return;
    Assessment found = assess(step.balance);
    if (record.stall) found = {found.lost, std::nullopt, "the step has stalled, so its ranks wait for that"};
    BalanceReport& report = record.balance.emplace(BalanceReport{all.samples,
                                                                 fraction(all.waiting_share()),
                                                                 fraction(found.lost),
                                                                 found.cannot_tell,
                                                                 {},
                                                                 shares_of(step.balance.ranks),
                                                                 shares_of(step.balance.nodes)});
    const std::string waits =
        fmt::format("The ranks wait for {} of their time.", percent(all.waiting_share()));
    if (!found.cannot_tell.empty()) {
        report.message = {fmt::format("Cannot tell whether step {} has a slow rank: {}.", record.step_name(),
                                      found.cannot_tell),
                          waits};
        return;
    }
    if (!found.slow) {
        const bool only_nodes = all.samples / all.ranks < 100;
        report.message = {fmt::format("No {} of step {} is seen to be slower than the others.",
                                      only_nodes ? "node" : "rank", record.step_name()),
                          waits};
        return;
    }

    const Slowness& slow = *found.slow;
    const std::string summary =
        fmt::format("Step {} loses about {} of its time waiting for {}.", record.step_name(),
                    percent(found.lost), lower_case(ranks_subject(slow.who)));
    report.message = {summary};
    for (const std::string& row : table_of(slow, step, record.rank_count))
        report.message.push_back("  " + row);
    report.message.push_back(cause_text(slow));
    record.findings.push_back(finding_of(slow, Code::slow_rank, summary, cause_text(slow)));
    if (slow.is_the_nodes())
        record.findings.push_back(finding_of(
            slow, Code::slow_node, cause_text(slow),
            "Tell the admins, and leave " + nodes_text(slow.who.nodes) + " out with --exclude meanwhile."));
}

bool names_slowness(const Record& record) {
    return std::ranges::any_of(record.findings,
                               [](const Finding& one) { return is_any_of(one, {Code::slow_rank}); });
}

}  // namespace pmix_watch
