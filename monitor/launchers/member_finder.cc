#include "launchers/member_finder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr size_t most_children = 1024;
constexpr size_t longest_value = 64;

}  // namespace

MemberFinder::Threads MemberFinder::threads_of(pid_t pid) const {
    Threads most = Threads::none;
    for (const pid_t tid : proc_.threads(pid)) {
        const std::string name = proc_.thread_name(pid, tid);
        most = std::max(most, has_word(runtime_.formed_threads, name)   ? Threads::formed
                              : has_word(runtime_.member_threads, name) ? Threads::member
                              : has_word(runtime_.store_threads, name)  ? Threads::store
                                                                        : Threads::none);
    }
    return most;
}

std::string MemberFinder::shape_of(pid_t pid) const {
    std::string command = proc_.command(pid, user_);
    std::erase_if(command, [](char letter) { return letter >= '0' && letter <= '9'; });
    return command;
}

void MemberFinder::end_scan() {
    earlier_ = std::exchange(known_, {});
    seen_as_members_.clear();
}

// A process that does not change costs one read.
const MemberFinder::Known& MemberFinder::know(pid_t pid) {
    if (const auto found = known_.find(pid); found != known_.end()) return found->second;
    known_.insert(earlier_.extract(pid));
    Known& known = known_[pid];
    const auto stat = proc_.stat(pid);
    if (!stat || stat->is_dead() || stat->is_in_exec || stat->is_exiting || stat->is_doomed())
        return known = {};
    if (stat->start_time != known.start_time || stat->stack_start != known.stack_start ||
        known.shape.empty()) {
        known = {stat->start_time, stat->stack_start};
        known.variables =
            proc_.environment(pid, user_,
                              fmt::format("{} {} {} {} {} {}", runtime_.run_variable, runtime_.rank_variable,
                                          runtime_.words.size_variable, runtime_.local_rank_variable,
                                          runtime_.local_size_variable, runtime_.launchers_variable));
        for (auto& [name, value] : known.variables) value.resize(std::min(value.size(), longest_value));
        known.shape = shape_of(pid);
    }
    if (seen_as_members_.contains(pid)) known.threads = std::max(known.threads, Threads::member);
    const bool has_changed = std::exchange(known.thread_count, stat->threads) != stat->threads;
    if ((std::exchange(known.may_be_unnamed, has_changed) || has_changed) && stat->threads > 1 &&
        known.threads < Threads::formed && !known.shape.empty())
        known.threads = std::max(known.threads, threads_of(pid));
    return known;
}

// A member hands its variables down to whatever it starts.
bool MemberFinder::is_told(const Known& child, const Known& parent) const {
    return child.variables != parent.variables && child.variables.contains(runtime_.words.size_variable) &&
           (child.variables.contains(runtime_.rank_variable) ||
            child.variables.contains(runtime_.local_rank_variable));
}

bool MemberFinder::is_managed(const Known& child, const Known& parent) const {
    return is_told(child, parent) && child.variables.contains(runtime_.run_variable) &&
           !parent.variables.contains(runtime_.run_variable);
}

bool MemberFinder::has_members_below(pid_t pid) {
    std::vector<pid_t> children = proc_.children(pid);
    children.resize(std::min(children.size(), most_children));
    return std::ranges::any_of(children, [&](pid_t child) {
        return know(child).threads >= Threads::member || is_managed(know(child), know(pid));
    });
}

Kin MemberFinder::kin_of(pid_t parent, const std::vector<pid_t>& children, bool may_be_first) {
    Kin kin;
    if (children.size() > most_children) return kin;
    const Known& own = know(parent);
    for (const pid_t child : children)
        if (is_managed(know(child), own)) kin.members[child] = know(child).variables;
    if (!kin.members.empty()) return {std::move(kin.members), {parent}, true, false, true};

    // A framework may retitle a worker for its job.
    if (std::ranges::any_of(children, [&](pid_t child) { return know(child).threads != Threads::none; }))
        for (const pid_t child : children)
            if (std::string shape = shape_of(child); !shape.empty()) known_[child].shape = std::move(shape);

    // By their shapes: the children that have a runtime's threads, and the places that others were told.
    std::set<std::string> bearers;
    std::map<std::string, std::set<Variables>> places;
    bool has_formed = true;
    for (const pid_t child : children) {
        const Known& one = know(child);
        if (is_told(one, own)) places[one.shape].insert(one.variables);
        if (one.threads == Threads::none) continue;
        if (has_members_below(child)) {
            kin.others.insert(child);
            continue;
        }
        kin.shows_runtime = true;
        has_formed &= one.threads == Threads::formed;
        if (!is_told(one, own)) bearers.insert(one.shape);
    }
    if (!kin.shows_runtime && places.empty() && own.threads == Threads::none) return kin;

    // What a shell starts side by side belongs together only if it is told so.
    kin.is_shell = has_word("sh bash dash zsh ksh* csh tcsh", base_name(proc_.link(parent, "exe")));
    const bool awaits_peers = !has_formed && own.threads < Threads::member;
    for (const pid_t child : children) {
        const Known& one = know(child);
        if (kin.others.contains(child) || one.shape.empty()) continue;
        if (is_told(one, own) && (one.threads != Threads::none || places[one.shape].size() > 1))
            kin.members[child] = one.variables;
        else if (!is_told(one, own) && !kin.is_shell &&
                 (one.threads != Threads::none || (awaits_peers && bearers.contains(one.shape))))
            kin.members[child] = {};
        else if (kin.shows_runtime && has_formed && !is_told(one, own))
            kin.others.insert(child);
    }

    // A first rank may start the others, and a rank that is alone may keep a store and wait for them.
    const auto has_later_place = [&](const auto& member) {
        return parse_number<uint32_t>(value_of(member.second, runtime_.local_rank_variable)) > 0U;
    };
    const bool is_first = kin.members.empty()
                              ? own.threads == Threads::store
                              : !kin.is_shell && std::ranges::all_of(kin.members, has_later_place);
    if (own.threads >= Threads::member || (may_be_first && is_first)) {
        kin.members[parent] = {};
        kin.shows_runtime |= own.threads != Threads::none;
    } else if (std::ranges::any_of(kin.members, std::not_fn(has_later_place))) {
        kin.others.insert(parent);
    }
    return kin;
}

}  // namespace pmix_watch
