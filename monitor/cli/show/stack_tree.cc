#include "cli/show/stack_tree.h"

#include <algorithm>

#include "record/describe.h"

namespace pmix_watch::cli {
namespace {

constexpr size_t deepest_stack = 64;

struct Call {
    std::string text;
    std::string called_at;
    std::vector<const Group*> groups;
    std::vector<Call> callees;

    Call& callee(const std::string& function, const std::string& place, const Group& group) {
        auto known = std::ranges::find_if(
            callees, [&](const Call& call) { return call.text == function && call.called_at == place; });
        if (known == callees.end()) known = callees.insert(known, {function, place});
        known->groups.push_back(&group);
        return *known;
    }
};

std::string leaf_text(Condition condition) {
    condition.stack.clear();
    if (condition.call.empty() && condition.library_stack.empty()) condition.call.name = condition.inside;
    if (condition.reason == Reason::callback) condition.call = {};
    return describe_condition(condition);
}

void add_group(Call& root, const Group& group) {
    std::vector<Frame> stack = group.condition.library_stack;
    stack.insert(stack.end(), group.condition.stack.begin(), group.condition.stack.end());
    Call* call = &root;
    std::string place;
    for (size_t depth = std::min(stack.size(), deepest_stack); depth-- > 0;) {
        call = &call->callee(describe_function(stack[depth]), place, group);
        place = describe_line(stack[depth]);
    }
    call->callee(leaf_text(group.condition), place, group);
}

std::string ranks_of(const Call& call) {
    std::string lists;
    Who who;
    for (const Group* group : call.groups) {
        lists += (lists.empty() || group->who.ranks.empty() ? "" : ",") + group->who.ranks;
        who.count += group->who.count;
        who.truncated |= group->who.truncated;
    }
    const auto ranks = RangeSet::parse(lists);
    who.ranks = ranks ? ranks->text() : lists;
    return describe_ranks(who);
}

void add_lines(const Call& caller, const std::string& indent, bool is_root, std::vector<StackLine>& lines) {
    for (const Call& call : caller.callees) {
        const bool last = &call == &caller.callees.back();
        const bool parts_ways = is_root || caller.callees.size() > 1;
        lines.push_back({.branches = is_root ? "" : indent + (last ? "└ " : "├ "),
                         .text = call.text,
                         .called_at = call.called_at,
                         .ranks = parts_ways ? ranks_of(call) : "",
                         .leaf = call.callees.empty() ? call.groups.front() : nullptr});
        add_lines(call, is_root ? "" : indent + (last ? "  " : "│ "), false, lines);
    }
}

}  // namespace

std::vector<StackLine> stack_tree(const std::vector<Group>& groups) {
    Call root;
    for (const Group& group : groups)
        if (!group.condition.stack.empty()) add_group(root, group);
    std::vector<StackLine> lines;
    add_lines(root, "", true, lines);
    return lines;
}

}  // namespace pmix_watch::cli
