#include "launchers/rank_source.h"

#include <sys/epoll.h>

namespace pmix_watch {
namespace {

// Wire-up takes many PMI messages, and only the first and the last one matter.
constexpr Millis pmi_pause{40};

Ending ending_of(const ExitWatch& watch) {
    return {watch.exit(), watch.ended_at()};
}

}  // namespace

RankSource::RankSource(const StepProfile& step, Origin origin) : step_(step), origin_(std::move(origin)) {
    for (const std::string& error : step.started.site_errors) note(fact::SiteError{error});
    if (origin_.number == 0 && !step.nodes_known)
        note(fact::unwatched("the step's node list cannot be read"));
}

Roster RankSource::roster() const {
    Roster roster = facts_.contains(fact::HostsLauncher{}) ? Roster() : roster_;
    for (const auto& [fact, since] : facts_)
        roster.facts[fact] = Members::of_node(step_.address.node, elapsed(since, Clock::now()));
    return roster;
}

void RankSource::note_child_step(pid_t parent, ChildStep step) {
    // One that is forgotten counts as working until its next pulse.
    constexpr size_t most_child_steps = 256;
    if (roster_.child_steps.size() >= most_child_steps) roster_.child_steps.clear();
    roster_.child_steps[parent] = step;
}

void RankSource::end() {
    if (std::exchange(ended_, true)) return;
    for (const RankEntry& entry : roster_.ranks)
        if (!entry.ending) settle_rank(entry.pid);
    followed_.clear();
    listener(Event::launch_ended);
}

void RankSource::end_after_launcher() {
    constexpr Millis patience_with_deaths{3000};
    if (!is_being_killed_ || roster_.with_live_ranks().empty()) return end();
    awaits_deaths_ = true;
    loop().after(patience_with_deaths, lifeline_.guard([this] { end(); }));
}

RankEntry* RankSource::entry_of(pid_t pid) {
    const auto found = std::ranges::find_if(
        roster_.ranks, [=](const RankEntry& entry) { return entry.pid == pid && !entry.ending; });
    return found != roster_.ranks.end() ? &*found : nullptr;
}

void RankSource::add_rank(RankEntry entry, std::shared_ptr<ExitWatch> exit) {
    const pid_t pid = entry.pid;
    if (ended_ || entry_of(pid) != nullptr) return;
    roster_.ranks.push_back(std::move(entry));
    Followed& followed = followed_[pid];
    followed.exit = std::move(exit);
    if (followed.exit)
        followed.exit_watch.emplace(followed.exit->fd(),
                                    [this, pid] { rank_ended(pid, ending_of(*followed_.at(pid).exit)); });
    follow_pmi(pid);
    listener(Event::ranks_came);
}

void RankSource::take_children(FoundLaunch& found, uint32_t place, uint64_t count) {
    if (found.runtime != nullptr && !ended_) take_members(found);
    for (FoundRank& rank : found.new_ranks) add_rank(std::move(rank.entry), std::move(rank.exit));
    if (found.runtime != nullptr && !ended_) number_members(found, place, count);
}

void RankSource::take_members(const FoundLaunch& found) {
    auto& members = children_[found.root];
    const auto place_in = [&](const Variables& told) {
        return std::pair(value_of(told, found.runtime->rank_variable),
                         value_of(told, found.runtime->local_rank_variable));
    };
    // A launcher may start all its ranks anew.
    const bool starts_anew = std::ranges::any_of(members, [&](const auto& old) {
        return std::ranges::any_of(found.new_ranks, [&](const FoundRank& rank) {
            return place_in(rank.variables) == place_in(old.second) &&
                   (!old.second.empty() || entry_of(old.first) == nullptr);
        });
    });
    std::erase_if(members, [&](const auto& old) {
        const bool goes = found.kin.others.contains(old.first) ||
                          (starts_anew && (found.kin.is_managed || entry_of(old.first) == nullptr));
        return goes && drop_rank(old.first);
    });
    for (const FoundRank& rank : found.new_ranks) members.emplace_back(rank.entry.pid, rank.variables);

    std::erase(roster_.launchers, found.root);
    if (!found.kin.is_shell &&
        std::ranges::count(members, found.root, [](const auto& one) { return one.first; }) == 0)
        roster_.launchers.push_back(found.root);
    if (found.kin.shows_runtime) note(found.runtime->words);
}

// Members that are told nothing count as they came, until the observer has read their own numbers.
void RankSource::number_members(const FoundLaunch& found, uint32_t place, uint64_t count) {
    const GroupRuntime& runtime = *found.runtime;
    const auto& members = children_[found.root];
    const bool root_is_member =
        std::ranges::count(members, found.root, [](const auto& one) { return one.first; }) > 0;
    uint32_t next = root_is_member ? 1 : 0;
    for (const auto& member : members) {
        const auto told = [&](std::string_view name) {
            return parse_number<uint32_t>(value_of(member.second, name));
        };
        const auto rank = told(runtime.rank_variable), launchers = told(runtime.launchers_variable);
        const auto local_size = told(runtime.local_size_variable);
        const uint32_t each = std::max<uint32_t>(local_size.value_or(members.size()), 1);
        const uint32_t world = told(runtime.words.size_variable).value_or(0);
        const uint32_t as_it_came = member.first == found.root ? 0 : next++;
        const uint32_t own =
            rank && local_size ? *rank % each : told(runtime.local_rank_variable).value_or(as_it_came);
        // With fewer launchers in its world than in the launch, several ranks are told the same number.
        const bool is_unique = rank && (launchers ? *launchers >= count : world >= count * each);
        if (RankEntry* entry = entry_of(member.first))
            entry->rank = Rank{is_unique ? *rank : place * each + own};
        roster_.rank_count = launchers == count ? world : count * each;
    }
}

bool RankSource::has_live_children(pid_t launcher) {
    return std::ranges::any_of(children_[launcher],
                               [this](const auto& one) { return entry_of(one.first) != nullptr; });
}

void RankSource::drop_children(pid_t launcher) {
    for (const auto& [pid, told] : std::exchange(children_[launcher], {})) drop_rank(pid);
    std::erase(roster_.launchers, launcher);
}

void RankSource::settle_children(pid_t launcher, const GroupRuntime& runtime, const Exit& exit) {
    std::erase(roster_.launchers, launcher);
    const bool succeeded = exit == Exit{Exit::Kind::code, 0};
    bool rank_failed = false;
    for (const auto& [pid, told] : children_[launcher]) {
        Exit& of_rank = settle_rank(pid).exit;
        // The launcher has then started others, which came and went between two looks.
        if (of_rank.failed() && succeeded) of_rank = {};
        rank_failed |= of_rank.failed();
    }
    if (succeeded) note(fact::LauncherSucceeded{});
    if (!exit.failed() || rank_failed) return;
    roster_.launcher_failed = true;
    note(fact::LauncherExit{{runtime.words.title + "'s launcher", exit}});
}

void RankSource::follow_pmi(pid_t pid) {
    RankEntry* entry = entry_of(pid);
    if (entry == nullptr || !entry->pmi.watch || entry->pmi.server_hung_up) return;
    followed_.at(pid).pmi_watch.emplace(entry->pmi.watch->get(), [this, pid] {
        read_pmi(*entry_of(pid));
        followed_.at(pid).pmi_watch.reset();
        loop().after(pmi_pause, lifeline_.guard([this, pid] { follow_pmi(pid); }));
    });
}

void RankSource::read_pmi(RankEntry& entry) {
    epoll_event event{};
    if (epoll_wait(entry.pmi.watch->get(), &event, 1, 0) != 1) return;
    entry.pmi.server_hung_up = (event.events & EPOLLHUP) != 0;
    if (entry.pmi.server_hung_up) return;
    entry.pmi.last_message = Clock::now();
    if (entry.pmi.first_message) return;
    entry.pmi.first_message = entry.pmi.last_message;
    listener(Event::ranks_came);
}

void RankSource::rank_ended(pid_t pid, Ending ending) {
    RankEntry* entry = entry_of(pid);
    if (entry == nullptr) return;
    entry->ending = ending;
    followed_.erase(pid);
    listener(Event::process_ended);
    on_rank_ended();
    if (awaits_deaths_ && roster_.with_live_ranks().empty()) end();
}

Ending& RankSource::settle_rank(pid_t pid) {
    // A pid may have been an earlier rank's too.
    RankEntry& entry = *std::find_if(roster_.ranks.rbegin(), roster_.ranks.rend(),
                                     [=](const RankEntry& one) { return one.pid == pid; });
    if (entry.ending) return *entry.ending;
    const auto exit = followed_.extract(pid).mapped().exit;
    if (exit && !exit->has_ended()) note(fact::RanksLeftBehind{});
    return entry.ending.emplace(exit ? ending_of(*exit) : Ending{{}, Clock::now()});
}

std::optional<RankEntry> RankSource::drop_rank(pid_t pid) {
    const auto found = std::ranges::find(roster_.ranks, pid, &RankEntry::pid);
    if (found == roster_.ranks.end()) return std::nullopt;
    RankEntry entry = std::move(*found);
    roster_.ranks.erase(found);
    followed_.erase(pid);
    ++roster_.generation;
    return entry;
}

}  // namespace pmix_watch
