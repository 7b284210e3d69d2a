#include "cli/show/balance_map.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/show/html.h"
#include "cli/show/story.h"
#include "model/names.h"

namespace pmix_watch::cli {
namespace {

constexpr size_t most_rows = 64;
constexpr size_t most_shares = 512;

uint32_t first_rank(const WaitingShare& share) {
    const RangeSet ranks = RangeSet::parse(share.who.ranks).value_or(RangeSet());
    return ranks.empty() ? 0 : ranks.ranges().front().first;
}

class Painter {
public:
    explicit Painter(const Record& record) {
        for (const auto* shares : {&record.balance->ranks, &record.balance->nodes})
            for (const WaitingShare& share : *shares) most_ = std::max(most_, share.waiting.thousandths);
        for (const Finding& finding : record.findings)
            if (is_any_of(finding, {Code::slow_rank}))
                slow_ = RangeSet::parse(finding.who.ranks).value_or(RangeSet());
    }

    // Small differences must not look large, so the scale starts at 0.
    std::string colour(uint32_t thousandths) const {
        return fmt::format("background:hsl(203,75%,{}%)", 97 - 47 * thousandths / most_);
    }

    std::string tile(const WaitingShare& share, const std::string& label) const {
        const RangeSet ranks = RangeSet::parse(share.who.ranks).value_or(RangeSet());
        const unsigned percent = (share.waiting.thousandths + 5) / 10;
        return fmt::format("<i class=\"share{}\" style=\"{}\" title=\"{}\">{}<br><b>{}%</b></i>",
                           !ranks.empty() && ranks.without(slow_).empty() ? " suspect" : "",
                           colour(share.waiting.thousandths),
                           escaped(fmt::format("{}: waiting in {}% of {} samples", describe_who(share.who),
                                               percent, share.samples)),
                           escaped(printable(label, 32)), percent);
    }

    std::string legend() const {
        return fmt::format(
            "<p class=legend><span><i style=\"{}\"></i> never waits</span> <span><i style=\"{}\"></i> waits "
            "for {}% of its time</span> {}</p>",
            colour(0), colour(most_), (most_ + 5) / 10,
            slow_.empty() ? "" : "<span><i class=suspect></i> slow: the others wait for it</span>");
    }

private:
    uint32_t most_ = 200;
    RangeSet slow_;
};

}  // namespace

std::string balance_html(const Record& record) {
    if (!record.balance) return {};
    const auto in_order = [](std::vector<WaitingShare> shares) {
        shares.resize(std::min(shares.size(), most_shares));
        std::ranges::stable_sort(shares, {}, first_rank);
        return shares;
    };
    const auto nodes = in_order(record.balance->nodes), ranks = in_order(record.balance->ranks);
    const Painter painter(record);
    const bool has_rows = !ranks.empty() && nodes.size() <= most_rows;
    std::string map;
    for (const WaitingShare& node : nodes) {
        const std::string own = painter.tile(node, node.who.nodes);
        std::string of_ranks;
        for (const WaitingShare& rank : ranks)
            if (has_rows && rank.who.nodes == node.who.nodes) of_ranks += painter.tile(rank, rank.who.ranks);
        map += has_rows ? fmt::format("<tr><th>{}<td><div class=tiles>{}</div>\n", own, of_ranks) : own;
    }
    const bool is_cut = nodes.size() < record.node_count || (has_rows && ranks.size() < record.rank_count);
    return "<div class=scroll>" + element("pre", join(record.balance->message, "\n")) + "</div>" +
           (has_rows ? "<table>" + map + "</table>" : "<div class=tiles>" + map + "</div>") +
           painter.legend() +
           (is_cut ? "<p>Only those that wait least, and have enough samples, are shown.</p>" : "");
}

}  // namespace pmix_watch::cli
