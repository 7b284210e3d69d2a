#pragma once

#include "launchers/launch_finder.h"
#include "launchers/step_profile.h"
#include "linux/loop.h"

namespace pmix_watch {

// Says which ranks of one launch come and go on this node, and how that launch is ended. It alone writes the
// roster.
class RankSource {
public:
    enum class Event : uint8_t {
        ranks_came,
        process_ended,
        proved_a_script,  // what looked like ranks runs mpirun
        launch_ended,     // on this node
    };
    struct Origin {
        Launcher launcher = Launcher::srun;
        std::string command;
        Instant started;
        uint32_t number = 0;                       // as Address::launch
        NodeSet nodes;                             // on which monitors have this very source
        std::optional<std::string> settings_text;  // the launcher's own SLURM_PMIX_WATCH
    };

    virtual ~RankSource() = default;

    const Origin& origin() const { return origin_; }
    virtual KillBy kill_by() const = 0;
    // Whether, with its last view known, it turns out to have launched nothing.
    virtual bool came_to_nothing(const View& whole) const {
        return whole.facts.contains(fact::HostsLauncher{});
    }

    // Adds what only Slurm knows to a survey's view.
    virtual void amend(View view, const std::function<void(View)>& done) { done(std::move(view)); }

    Roster roster() const;
    bool has_failed() const { return roster_.has_failed(); }
    bool has_ended() const { return ended_; }
    void note(const Fact& fact) { facts_.try_emplace(fact, Clock::now()); }
    void note_child_step(pid_t parent, ChildStep step);
    void note_kill() { is_being_killed_ = true; }
    // Takes every rank as ended.
    void end();

    std::function<void(Event)> listener;
    Callback on_rank_ended = [] {};
    std::function<void(const std::vector<pid_t>&)> on_members_seen = [](const auto&) {};  // by the observer

protected:
    RankSource(const StepProfile& step, Origin origin);

    // Without `exit`, the rank's end must be told.
    void add_rank(RankEntry entry, std::shared_ptr<ExitWatch> exit = nullptr);
    void rank_ended(pid_t pid, Ending ending);
    // Takes the rank as ended, if it has not been seen to.
    Ending& settle_rank(pid_t pid);
    // Numbers the ranks that were found, and adds them. `place` is their launcher's among the launch's
    // `count`.
    void take_children(FoundLaunch& found, uint32_t place = 0, uint64_t count = 1);
    void drop_children(pid_t launcher);
    bool has_live_children(pid_t launcher);
    // For a group's launcher, whose status says something of its ranks'.
    void settle_children(pid_t launcher, const GroupRuntime& runtime, const Exit& exit);
    // It is no rank after all, or not any more.
    std::optional<RankEntry> drop_rank(pid_t pid);
    template <class T>
    void note_only(bool holds, const T& fact) {
        std::erase_if(facts_, [&](const auto& known) {
            return known.first.template as<T>() && (!holds || known.first != fact);
        });
        if (holds) note(fact);
    }

    // For a launcher that has ended. A kill strikes it first, so its ranks then get a moment to be seen dead.
    void end_after_launcher();

    const StepProfile& step_;
    Roster roster_;
    Lifeline lifeline_;

private:
    struct Followed {
        std::shared_ptr<ExitWatch> exit;
        std::optional<ReadWatch> exit_watch;
        std::optional<ReadWatch> pmi_watch;
    };

    RankEntry* entry_of(pid_t pid);
    void take_members(const FoundLaunch& found);
    void number_members(const FoundLaunch& found, uint32_t place, uint64_t count);
    void follow_pmi(pid_t pid);
    void read_pmi(RankEntry& entry);

    Origin origin_;
    std::map<Fact, Instant> facts_;
    std::map<pid_t, Followed> followed_;
    std::map<pid_t, std::vector<std::pair<pid_t, Variables>>>
        children_;  // of each group's root, as they came
    bool ended_ = false;
    bool is_being_killed_ = false;
    bool awaits_deaths_ = false;
};

}  // namespace pmix_watch
