#include "observe/observer.h"

#include <sys/epoll.h>

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr size_t longest_backlog = 16;
constexpr Millis patience_at_the_end = 1200ms;
// Ranks start and end in bursts, and one look serves a whole burst.
constexpr Millis burst = 2ms;
// Wire-up takes many PMI messages, and only the first and the last one matter.
constexpr Millis pmi_pause = 40ms;

}  // namespace

Lookout::Lookout(SerialThread& observer, const LaunchSetup& setup, OnGlance on_glance, Callback on_rank_ended)
    : observer_(observer),
      node_(setup.node),
      on_glance_(std::move(on_glance)),
      on_rank_ended_(std::move(on_rank_ended)) {
    observer_.run([watch = watch_, setup] { watch->emplace(setup); });
    next_glance_.start(Pace::of(setup.settings).tick);
}

Lookout::~Lookout() {
    observer_.run([watch = watch_] { watch->reset(); });
}

RankEntry* Lookout::entry_of(pid_t pid) {
    const auto found = std::find_if(roster_.ranks.begin(), roster_.ranks.end(), [=](const RankEntry& entry) {
        return entry.pid == pid && !entry.ending;
    });
    return found != roster_.ranks.end() ? &*found : nullptr;
}

void Lookout::add_rank(RankEntry entry, std::shared_ptr<ExitWatch> exit) {
    const pid_t pid = entry.pid;
    if (ended_ || entry_of(pid) != nullptr) return;
    roster_.ranks.push_back(std::move(entry));
    Followed& followed = followed_[pid];
    followed.exit = std::move(exit);
    if (followed.exit)
        followed.exit_watch.emplace(followed.exit->fd(), [this, pid] {
            rank_ended(pid, {followed_.at(pid).exit->exit(), Clock::now()});
        });
    follow_pmi(pid);
    stir();
}

void Lookout::follow_pmi(pid_t pid) {
    RankEntry* entry = entry_of(pid);
    if (entry == nullptr || !entry->pmi.watch || entry->pmi.server_hung_up) return;
    followed_.at(pid).pmi_watch.emplace(entry->pmi.watch->get(), [this, pid] {
        read_pmi(*entry_of(pid));
        followed_.at(pid).pmi_watch.reset();
        run_after(pmi_pause, lifeline_.guard([this, pid] { follow_pmi(pid); }));
    });
}

void Lookout::read_pmi(RankEntry& entry) {
    epoll_event event{};
    if (epoll_wait(entry.pmi.watch->get(), &event, 1, 0) != 1) return;
    entry.pmi.server_hung_up = (event.events & EPOLLHUP) != 0;
    if (entry.pmi.server_hung_up) return;
    entry.pmi.last_message = Clock::now();
    if (entry.pmi.first_message) return;
    entry.pmi.first_message = entry.pmi.last_message;
    stir();
}

void Lookout::rank_ended(pid_t pid, Ending ending) {
    RankEntry* entry = entry_of(pid);
    if (entry == nullptr) return;
    entry->ending = ending;
    followed_.erase(pid);
    on_rank_ended_();
}

void Lookout::forget(Topic topic) {
    std::erase_if(facts_, [=](const auto& fact) { return fact.first.topic == topic; });
}

Roster Lookout::snapshot() const {
    Roster roster = retired_ ? Roster() : roster_;
    for (const auto& [fact, since] : facts_)
        roster.facts[fact] = Members::of_node(node_, elapsed(since, Clock::now()));
    return roster;
}

void Lookout::stir() {
    if (!std::exchange(stirred_, true) && !glancing_) next_glance_.start(burst);
}

void Lookout::glance() {
    if (ended_ || retired_) return;
    glancing_ = true;
    observer_.run(
        [watch = watch_, roster = snapshot(), stirred = std::exchange(stirred_, false)] {
            return watch->value().glance(roster, stirred);
        },
        lifeline_.guard([this](const NodeWatch::Glance& seen) {
            glancing_ = false;
            if (ended_ || retired_) return;
            next_glance_.start(stirred_ ? burst : seen.next_look);
            on_glance_(seen);
        }));
}

void Lookout::observe(std::function<View(NodeWatch&, const Roster&)> look, Millis patience,
                      std::function<void(View)> done) {
    const auto from_roster = [roster = snapshot(), node = node_] {
        return view_of_roster(roster, node, Clock::now());
    };
    const bool can_look = !retired_ && observer_.backlog() < longest_backlog;
    const auto finish =
        with_deadline<View>(can_look ? patience : 0ms, from_roster, lifeline_.guard(std::move(done)));
    if (can_look)
        observer_.run([watch = watch_, roster = snapshot(),
                       look = std::move(look)] { return look(watch->value(), roster); },
                      finish);
}

void Lookout::survey(bool every_stack, Millis patience, std::function<void(View)> done) {
    observe(
        [every_stack](NodeWatch& watch, const Roster& roster) { return watch.survey(roster, every_stack); },
        patience, std::move(done));
}

void Lookout::list_programs(std::function<void(const std::vector<pid_t>&)> done) {
    if (retired_) return;
    observer_.run([watch = watch_, roster = snapshot()] { return watch->value().programs(roster); },
                  lifeline_.guard(std::move(done)));
}

void Lookout::farewell(std::function<void(View)> done) {
    ended_ = true;
    for (RankEntry& entry : roster_.ranks)
        if (const auto followed = followed_.find(entry.pid); !entry.ending)
            entry.ending = {followed->second.exit ? followed->second.exit->exit() : Exit(), Clock::now()};
    followed_.clear();
    observe([](NodeWatch& watch, const Roster& roster) { return watch.farewell(roster); },
            patience_at_the_end, std::move(done));
}

void Lookout::retire() {
    if (std::exchange(retired_, true)) return;
    note({Topic::hosts_launcher});
    observer_.run([watch = watch_] { watch->reset(); });
}

}  // namespace pmix_watch
