#include "cli/show/page.h"

#include <fmt/core.h>

#include <set>

#include "cli/base/times.h"
#include "cli/show/balance_map.h"
#include "cli/show/html.h"
#include "cli/show/rank_map.h"
#include "cli/show/stack_tree.h"
#include "cli/show/story.h"
#include "model/names.h"
#include "record/describe.h"

namespace pmix_watch::cli {
namespace {

constexpr size_t most_labelled_tiles = 256;

std::string_view state_of(const Group* group) {
    return group != nullptr ? name(group->condition.state) : "unlisted";
}

std::string swatch(std::string_view state) {
    return fmt::format("<i class={}></i> ", state);
}

std::string tiles_html(const std::vector<Tile>& tiles, bool labelled) {
    std::string html = labelled ? "<div class=\"tiles labelled\">" : "<div class=tiles>";
    for (const Tile& tile : tiles) {
        const std::string doing =
            tile.group != nullptr ? describe_condition(tile.group->condition) : "not listed";
        html += fmt::format(
            "<i class=\"{}{}\" title=\"{}\">{}</i>", state_of(tile.group), tile.suspect ? " suspect" : "",
            escaped(tile.label + ": " + printable(doing, 120)), labelled ? escaped(tile.label) : "");
    }
    return html + "</div>\n";
}

std::string legend_html(const RankMap& map) {
    std::set<std::string_view> states;
    for (const TileRow& row : map.rows)
        for (const Tile& tile : row.tiles) {
            states.insert(state_of(tile.group));
            if (tile.suspect) states.insert("suspect");
        }
    std::string html = "<p class=legend>";
    for (const std::string_view state : states)
        html += fmt::format("<span>{}{}</span> ", swatch(state), state);
    return html + "Point at a tile for its details.</p>";
}

std::string map_html(const Record& record) {
    if (record.groups.empty()) return {};
    const RankMap map = rank_map(record);
    const bool labelled = record.rank_count <= most_labelled_tiles;
    std::string html;
    for (const TileRow& row : map.rows)
        html += map.by_node ? "<tr>" + element("th", row.title) + "<td>" + tiles_html(row.tiles, labelled)
                            : element("h3", row.title) + tiles_html(row.tiles, labelled);
    return (map.by_node ? "<table>" + html + "</table>" : html) + legend_html(map);
}

std::string groups_html(const Record& record) {
    std::string rows;
    for (const Group& group : record.groups) {
        const std::vector<Frame>& stack = group.condition.stack;
        rows += "<tr><td>" + swatch(state_of(&group)) + escaped(describe_who(group.who)) +
                element("td", describe_condition(group.condition)) +
                element("td", stack.empty() ? "" : describe_line(stack.front())) + '\n';
    }
    return table_of("groups", rows);
}

std::string stacks_html(const Record& record) {
    std::string rows;
    for (const StackLine& line : stack_tree(record.groups))
        rows += "<tr><td>" + line.branches +
                (line.leaf != nullptr ? swatch(state_of(line.leaf)) + element("b", line.text)
                                      : escaped(line.text)) +
                element("td", line.called_at.empty() ? "" : "at " + line.called_at) +
                element("td", line.ranks) + '\n';
    return table_of("tree", rows);
}

// Each bar runs from the event before to its own.
std::string timeline_html(const Record& record) {
    const std::vector<Event> events = timeline(record);
    const auto percent = [&](Millis time) {
        return 99 * time / std::max(events.back().since_start, Millis(1));
    };
    std::string rows;
    Event before{};
    for (const Event& event : events) {
        rows +=
            fmt::format("<tr>{}{}<td><div class=\"bar{}\" style=\"margin-left:{}%;width:{}%\"></div>\n",
                        element("td", rounded_text(event.since_start)), element("td", event.text),
                        event.is_trouble && before.is_trouble ? " trouble" : "", percent(before.since_start),
                        percent(event.since_start) - percent(before.since_start));
        before = event;
    }
    return table_of("timeline", rows);
}

std::string findings_html(const Record& record) {
    std::string html;
    for (const Finding& finding : record.findings) {
        html += element("h3", fmt::format("{} ({}) {}", finding.code, name(finding.severity),
                                          describe_who(finding.who))) +
                element("p", finding.summary);
        for (const auto& [key, value] : finding.evidence)
            html += element("div", describe_evidence(key, value));
        html += "<p>" + element("b", finding.advice) + "</p>\n";
    }
    return html;
}

std::string header_html(const Record& record) {
    std::string html =
        fmt::format("<header class={}>", name(record.verdict)) + element("h1", headline(record));
    if (!record.findings.empty()) html += element("p", record.findings.front().summary);
    if (const std::string suspects = describe_suspects(record); !suspects.empty())
        html += "<p><b>Suspects:</b> " + escaped(suspects) + "</p>";
    for (const std::string& caveat : caveats(record)) html += element("p", caveat);
    return html + "</header>\n";
}

std::string facts_html(const Record& record, const Accounting& accounting) {
    std::string rows;
    for (const TableRow& fact : launch_facts(record, accounting))
        rows += "<tr>" + element("th", fact[0]) + element("td", fact[1]) + '\n';
    return table_of("facts", rows);
}

}  // namespace

std::string html_page(const std::vector<const Record*>& records, const Accounting& accounting) {
    std::string html = page_start(records.front()->step_name());
    for (const Record* record : records)
        html += "<article>\n" + header_html(*record) + section("Ranks", groups_html(*record)) +
                section("Map", map_html(*record)) + section("Balance", balance_html(*record)) +
                section("Stacks", stacks_html(*record)) + section("Timeline", timeline_html(*record)) +
                section("Findings and advice", findings_html(*record)) +
                section("Details", facts_html(*record, accounting)) + "</article>\n";
    return html + "</html>\n";
}

}  // namespace pmix_watch::cli
