#pragma once

#include "launchers/launch_finder.h"
#include "linux/threads.h"
#include "observe/node_watch.h"

namespace pmix_watch {

// The loop's side of watching a launch on this node. It keeps the roster, follows what has a descriptor to
// wait on, and has the observer thread do all that may block.
class Lookout {
public:
    using OnGlance = std::function<void(const NodeWatch::Glance&)>;

    Lookout(SerialThread& observer, const LaunchSetup& setup, OnGlance on_glance, Callback on_rank_ended);
    ~Lookout();

    Roster& roster() { return roster_; }
    bool has_failed() const { return roster_.has_failed(); }
    bool is_retired() const { return retired_; }

    // Without `exit`, the rank's end must be told.
    void add_rank(RankEntry entry, std::shared_ptr<ExitWatch> exit = nullptr);
    void rank_ended(pid_t pid, Ending ending);
    void note(const Fact& fact) { facts_.try_emplace(fact, Clock::now()); }
    void forget(Topic topic);

    void survey(bool every_stack, Millis patience, std::function<void(View)> done);
    void list_programs(std::function<void(const std::vector<pid_t>&)> done);
    // Takes every rank as ended, and looks for the last time.
    void farewell(std::function<void(View)> done);
    // The tasks have turned out not to be ranks.
    void retire();

private:
    struct Followed {
        std::shared_ptr<ExitWatch> exit;
        std::optional<ReadWatch> exit_watch;
        std::optional<ReadWatch> pmi_watch;
    };

    RankEntry* entry_of(pid_t pid);
    void follow_pmi(pid_t pid);
    void read_pmi(RankEntry& entry);
    void stir();
    void glance();
    Roster snapshot() const;
    void observe(std::function<View(NodeWatch&, const Roster&)> look, Millis patience,
                 std::function<void(View)> done);

    SerialThread& observer_;
    std::string node_;
    std::shared_ptr<std::optional<NodeWatch>> watch_ =
        std::make_shared<std::optional<NodeWatch>>();  // the observer's
    OnGlance on_glance_;
    Callback on_rank_ended_;
    Roster roster_;
    std::map<Fact, Instant> facts_;
    std::map<pid_t, Followed> followed_;
    Timer next_glance_{[this] { glance(); }};
    bool glancing_ = false;
    bool stirred_ = false;
    bool ended_ = false;
    bool retired_ = false;
    Lifeline lifeline_;
};

}  // namespace pmix_watch
