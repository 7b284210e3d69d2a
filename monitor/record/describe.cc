#include "record/describe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "judge/query.h"

namespace pmix_watch {
namespace {

constexpr size_t widest_list = 40;
constexpr size_t longest_command = 60;
constexpr size_t widest_padding = 100;

// Cuts a rank or host list at a comma.
std::string shortened(const std::string& list, bool truncated) {
    if (list.size() <= widest_list) return truncated ? list + ",..." : list;
    return list.substr(0, std::min(list.rfind(',', widest_list), widest_list)) + ",...";
}

// Then the user's line tells no rank from another.
bool share_a_line(const std::vector<Group>& groups) {
    return std::ranges::all_of(groups, [&](const Group& group) {
        const auto &one = group.condition.stack, &first = groups.front().condition.stack;
        return !one.empty() && *own_frame(one) == *own_frame(first);
    });
}

std::string activity(const Condition& condition) {
    switch (condition.reason) {
        case Reason::progressing: return "running";
        case Reason::stopped: return "stopped by a signal";
        case Reason::traced: return "held by a debugger";
        case Reason::suspended: return "suspended";
        case Reason::file_system: return "blocked on a file system";
        case Reason::dumping_core: return "dumping core";
        case Reason::data_moves: return "moving data";
        case Reason::other_thread: return "working, with another thread";
        case Reason::program_ended: return "left behind by its MPI program";
        case Reason::unseen: return "gone before it was seen";
        default: break;
    }
    switch (condition.state) {
        case RankState::gone: return condition.exit.value_or(Exit{}).text();
        case RankState::waiting: return "waiting";
        case RankState::polling: return "polling";
        case RankState::idle: return "asleep";
        case RankState::paused: return "paused";
        default: break;
    }
    if (condition.work == Work::starved) return "waiting for a core";
    if (condition.work == Work::device) return "waiting for a device";
    if (condition.work == Work::new_data) return "reading or writing";
    if (condition.blocked_on.empty()) return "busy";
    return condition.child.empty() ? "busy at times, and now asleep" : "waiting for a busy child";
}

}  // namespace

std::string describe_ranks(const Who& who) {
    if (who.count == 1) return "rank " + who.ranks;
    const std::string list = shortened(who.ranks, who.truncated);
    return list == who.ranks ? "ranks " + list : fmt::format("{} ranks {}", who.count, list);
}

std::string describe_function(const Frame& frame) {
    if (frame.function.empty()) return fmt::format("{}+{:#x}", frame.module, frame.offset);
    return contains(frame.function, "(") ? frame.function : frame.function + "()";
}

const Frame* own_frame(const std::vector<Frame>& stack) {
    const auto own = std::ranges::find_if(stack, [](const Frame& frame) { return !frame.file.empty(); });
    return stack.empty() ? nullptr : own != stack.end() ? &*own : &stack.front();
}

std::string describe_line(const Frame& frame) {
    return frame.file.empty() ? "" : fmt::format("{}:{}", frame.file, frame.line);
}

std::string describe_condition(const Condition& condition) {
    std::string text = activity(condition);
    if (text.starts_with("was ")) text.erase(0, 4);
    if (condition.in_loader)
        text = is_live(condition) ? "its DataLoader worker is " + text : text + " with its DataLoader worker";
    const bool called_back = condition.reason == Reason::callback;
    if (!condition.stack.empty() && (condition.call.empty() || called_back))
        text += " in " + describe_function(*own_frame(condition.stack));
    if (!condition.call.empty()) text += (called_back ? ", called by " : " in ") + condition.call.name;
    if (condition.stage == Stage::finalized && condition.state != RankState::gone &&
        condition.reason != Reason::program_ended && condition.call.empty())
        text += " after finalizing";
    if (!condition.exception.empty()) text += " while handling " + condition.exception;
    if (!condition.blocked_on.empty() && condition.child.empty()) text += ", " + condition.blocked_on;
    if (const Frame* main = own_frame(condition.main_stack))
        text += fmt::format(", while its main thread is in {}{}{}", describe_function(*main),
                            main->file.empty() ? "" : " at ", describe_line(*main));
    else if (!condition.thread.empty())
        text += ", and its thread \"" + condition.thread + "\" could end that";
    if (!condition.second_call.empty()) {
        text += ", and a second thread in " + condition.second_call.name;
        if (const Frame* second = own_frame(condition.second_stack);
            second != nullptr && !second->file.empty())
            text += " at " + describe_line(*second);
    }
    if (!condition.child.empty()) text += ", running `" + printable(condition.child, longest_command) + '`';
    if (!condition.doubt.empty()) text += " (" + condition.doubt + ')';
    return text;
}

std::vector<std::string> group_table(const std::vector<Group>& groups) {
    std::vector<Row> rows;
    for (const auto& [who, condition] : groups) {
        const Frame* own = own_frame(condition.stack);
        std::string place = own != nullptr ? describe_line(*own) : "";
        if (place.empty() && own != nullptr && !condition.call.empty())
            place = "from " + describe_function(*own);
        if (const auto& below = condition.library_stack; !below.empty() && share_a_line(groups))
            place +=
                fmt::format(", in {} at {}", describe_function(below.front()), describe_line(below.front()));
        rows.push_back(
            {describe_ranks(who), shortened(who.nodes, false), describe_condition(condition), place});
    }
    return aligned(rows);
}

std::vector<std::string> aligned(const std::vector<Row>& rows) {
    std::array<size_t, 4> widths{};
    for (const Row& row : rows)
        for (size_t column = 0; column < widths.size(); ++column)
            if (row[column].size() <= widest_padding)
                widths[column] = std::max(widths[column], row[column].size());
    std::vector<std::string> lines;
    lines.reserve(rows.size());
    for (const auto& row : rows)
        lines.emplace_back(trimmed(fmt::format("{:{}}  {:{}}  {:{}}  {}", row[0], widths[0], row[1],
                                               widths[1], row[2], widths[2], row[3])));
    return lines;
}

}  // namespace pmix_watch
