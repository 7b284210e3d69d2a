#include <fmt/core.h>

#include "cli/show/html.h"
#include "cli/summary/tally.h"
#include "record/writer.h"

namespace pmix_watch::cli {
namespace {

constexpr int64_t most_bars = 92;

struct Period {
    std::string start;
    Tally::Share sums;
};

struct Periods {
    int64_t days_each = 1;
    std::vector<Period> all;
};

Periods periods_of(const Tally& tally) {
    const auto first = tally.days.begin()->first;
    const int64_t span = (tally.days.rbegin()->first - first).count();
    Periods periods{span / most_bars + 1};
    for (int64_t day = 0; day <= span; day += periods.days_each)
        periods.all.push_back({utc_text(first + std::chrono::days(day)).substr(0, 10)});
    for (const auto& [day, share] : tally.days) {
        Tally::Share& sums = periods.all[(day - first).count() / periods.days_each].sums;
        sums.stalled += share.stalled;
        sums.killed += share.killed;
        sums.saved_node_seconds += share.saved_node_seconds;
    }
    return periods;
}

struct Bar {
    double whole = 0;
    double lower = 0;  // a part of that
    std::string label;
};

std::string chart(const Periods& periods, Bar (*bar_of)(const Tally::Share&), std::string_view colour) {
    Bar highest = bar_of({});
    for (const Period& period : periods.all)
        if (const Bar bar = bar_of(period.sums); bar.whole > highest.whole) highest = bar;
    const double scale = highest.whole > 0 ? 100 / highest.whole : 0;
    std::string html = "<div class=chart>\n";
    for (const Period& period : periods.all) {
        const Bar bar = bar_of(period.sums);
        html += fmt::format(
            "<div title=\"{}: {}\"><i class=waiting style=\"height:{:.1f}%\"></i><i class={} "
            "style=\"height:{:.1f}%\"></i></div>\n",
            period.start, bar.label, (bar.whole - bar.lower) * scale, colour, bar.lower * scale);
    }
    return html + "</div>" +
           element("p", fmt::format(
                            "One bar for {}, from {} to {} in UTC. The highest is {}.",
                            periods.days_each == 1 ? "each day" : fmt::format("{} days", periods.days_each),
                            periods.all.front().start, periods.all.back().start, highest.label));
}

Bar stalls_bar(const Tally::Share& sums) {
    return {static_cast<double>(std::max(sums.stalled, sums.killed)), static_cast<double>(sums.killed),
            fmt::format("{} stalled, {} killed", sums.stalled, sums.killed)};
}

Bar saving_bar(const Tally::Share& sums) {
    return {sums.saved_node_seconds, sums.saved_node_seconds,
            node_hours(sums.saved_node_seconds) + " node-hours"};
}

std::string numbers_html(const Table& rows, bool has_header = true) {
    std::string html;
    for (const TableRow& row : rows) {
        html += "<tr>";
        for (const std::string& cell : row)
            html += element(has_header && &row == rows.data() ? "th" : "td", cell);
        html += '\n';
    }
    return table_of("numbers", html);
}

}  // namespace

std::string summary_page(const Tally& tally, const std::string& title) {
    std::string html =
        page_start("summary") + "<header class=healthy>" + element("h1", title) + "</header>\n";
    if (tally.days.empty()) return html + "</html>\n";
    const Periods periods = periods_of(tally);
    const Table nodes = unusual_nodes(tally);
    return html + section("Effect", numbers_html(effects(tally), false)) +
           section("Steps that stalled", chart(periods, stalls_bar, "idle") +
                                             "<p class=legend><span><i class=idle></i> killed</span> "
                                             "<span><i class=waiting></i> not killed</span></p>") +
           section("Node-hours saved", chart(periods, saving_bar, "busy")) +
           section("Commonest causes",
                   numbers_html(stall_causes(tally)) + numbers_html(failure_causes(tally))) +
           section("Suspect nodes", nodes.empty() ? element("p", "No node is a suspect unusually often.")
                                                  : numbers_html(nodes)) +
           section("Slow nodes", numbers_html(slow_nodes(tally))) +
           section("Shares", numbers_html(share_rows(tally))) + "</html>\n";
}

}  // namespace pmix_watch::cli
