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
        note(fact::Unwatched{"the step's node list cannot be read"});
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
    const auto found = std::find_if(roster_.ranks.begin(), roster_.ranks.end(), [=](const RankEntry& entry) {
        return entry.pid == pid && !entry.ending;
    });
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
