#include "cli/show/text_report.h"

#include <fmt/core.h>

#include "cli/base/times.h"
#include "cli/show/stack_tree.h"
#include "cli/show/story.h"
#include "model/names.h"
#include "record/describe.h"

namespace pmix_watch::cli {
namespace {

std::string titled(std::string_view title, const std::string& body) {
    return body.empty() ? "" : '\n' + painted(title, Colour::bold) + '\n' + body;
}

std::string indented(const std::vector<std::string>& lines) {
    return lines.empty() ? "" : "  " + join(lines, "\n  ") + '\n';
}

std::string stacks_text(const Record& record) {
    std::vector<TableRow> rows;
    for (const StackLine& line : stack_tree(record.groups))
        rows.push_back(
            {line.branches + line.text, line.called_at.empty() ? "" : "at " + line.called_at, line.ranks});
    return table(rows);
}

std::string timeline_text(const Record& record) {
    std::vector<TableRow> rows;
    for (const Event& event : timeline(record)) rows.push_back({rounded_text(event.since_start), event.text});
    return table(rows);
}

std::string finding_text(const Finding& finding, bool with_summary) {
    const std::string who = describe_who(finding.who);
    std::string text =
        fmt::format("  {} ({}){}{}\n", finding.code, name(finding.severity), who.empty() ? "" : ": ", who);
    if (with_summary) text += "    " + finding.summary + '\n';
    for (const auto& [key, value] : finding.evidence) text += "    " + describe_evidence(key, value) + '\n';
    return finding.advice.empty() ? text : text + "    " + painted(finding.advice, Colour::bold) + '\n';
}

}  // namespace

std::string diagnosis_text(const Record& record) {
    std::string text = painted(headline(record), verdict_colour(record.verdict)) + '\n';
    if (!record.findings.empty() && !is_any_of(record.findings.front(), {Code::slow_rank}))
        text += painted(record.findings.front().summary, Colour::bold) + '\n';
    if (const std::string suspects = describe_suspects(record); !suspects.empty())
        text += "Suspects: " + suspects + '\n';
    for (const std::string& caveat : caveats(record)) text += caveat + '\n';
    if (record.balance) text += titled("Balance", indented(record.balance->message));
    return text + titled("Ranks", indented(group_table(record.groups))) +
           titled("Stacks", stacks_text(record));
}

std::string advice_text(const Record& record) {
    std::string text;
    for (const Finding& finding : record.findings) text += finding_text(finding, !text.empty());
    return titled("Findings and advice", text);
}

std::string full_text(const StoredRecord& stored, const Accounting& accounting) {
    const Record& record = stored.record;
    std::vector<TableRow> facts = launch_facts(record, accounting);
    facts.push_back({"Record", printable(stored.path, 4096)});
    return diagnosis_text(record) + titled("Timeline", timeline_text(record)) + advice_text(record) +
           titled("Details", table(facts));
}

}  // namespace pmix_watch::cli
