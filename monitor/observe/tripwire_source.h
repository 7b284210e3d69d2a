#pragma once

#include "node/device_watch.h"
#include "node/launcher_watch.h"
#include "node/node_ranks.h"
#include "node/sleep_reader.h"
#include "observe/failure_wires.h"
#include "progress/landmark_wires.h"
#include "progress/progress_source.h"
#include "progress/rank_watch.h"
#include "progress/watch_clock.h"

namespace pmix_watch {

// Watches unmodified programs through hardware breakpoints and samples.
//
// One progressing rank clears the node. So while a tripwire on a known landmark keeps firing, that is the
// only probe. When it stays silent for a tick, every rank is examined until one progresses again.
class TripwireSource final : public ProgressSource {
public:
    TripwireSource(WatchContext& context, NodeRanks& ranks, StackReader& reader)
        : context_(context), ranks_(ranks), reader_(reader) {}

    Instant look() override;
    void look_afresh(bool every_stack) override;
    Millis still_for() const override { return examining_ ? clock_.since(last_progress_) : Millis(0); }
    void add_evidence(const LocalRank& rank, View& view) override;
    Millis paused_for() const override;
    void add_evidence_of_node(View& view) const override;
    void drop_probes(const LocalRank& rank) override;
    bool needs_details() const override { return examining_ || !wires_.are_armed(); }

private:
    void forget_ended();
    void look_at_progress();
    void examine();
    void examine(LocalRank& rank, const Look& look);
    void note_pause(bool is_paused);
    void follow_progress(LocalRank& rank, const RankSeen& seen, Millis now);
    void follow_trainer(LocalRank& rank, bool polls);
    bool follow_own_steps(const LocalRank& rank, Millis now);
    bool is_suspended() const;
    std::set<pid_t> readers_of_output() const;
    std::pair<std::string, Obstacle> blocked_on(const LocalRank& rank);
    Condition condition_of(const LocalRank& rank);

    WatchContext& context_;
    NodeRanks& ranks_;
    StackReader& reader_;
    SleepReader sleeps_{context_, reader_, ranks_.network()};
    LauncherWatch launchers_{context_, sleeps_};
    DeviceWatch devices_{context_};
    std::map<pid_t, RankWatch> watches_;  // as LocalRanks, for one stretch without progress
    OwnOutput output_;
    LandmarkWires wires_{context_};
    FailureWires failures_;
    std::optional<Instant> paused_at_;
    WatchClock clock_{context_.kernel.now(), context_.pace.tick};
    Instant next_look_ = context_.setup.started + context_.pace.tick;
    unsigned quick_looks_ = 0;
    uint64_t renewals_ = 0;
    unsigned generation_ = 0;  // of the roster
    bool examining_ = false;
    Millis last_progress_{};
    std::optional<Millis> last_unseen_;
    bool regains_sight_ = false;  // a rank was out of sight, and no tripwire has fired since
    int read_failure_ = 0;        // at the last examination
};

}  // namespace pmix_watch
