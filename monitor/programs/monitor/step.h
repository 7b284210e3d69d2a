#pragma once

#include "programs/monitor/status_server.h"

namespace pmix_watch {

// The monitor of one Slurm step on one node. It turns the plugin's events into launches, and ends the process
// when the tasks have ended and no launch has anything left to do.
class Step {
public:
    explicit Step(StepStarted started);

    void take(const TaskForked& event);
    void take(const TaskStarted& event, UniqueFd pmi_watch);
    void take(const TaskExited& event);
    void plugin_left();

private:
    struct Task {
        TaskForked forked;
        std::optional<RankEntry> started;
        bool is_listed = false;
    };

    void list_if_ready(Task& task);
    void describe_ranks(const TaskStarted& event, Lookout& lookout);
    void receive(const Address& from, uint32_t to_launch, Message message);
    void tasks_ended();
    void review();
    void exit_when_quiet();
    Launch* own_launch();

    StepProfile profile_;
    Voice voice_;
    std::optional<Channel> channel_;
    Context context_;
    Launches launches_;
    Scout scout_;
    std::optional<StatusDesk> desk_;
    std::map<uint32_t, Task> tasks_;
    uint32_t tasks_exited_ = 0;
    bool tasks_ended_ = false;
    std::optional<Instant> done_at_;
    Timer review_{[this] { review(); }};
};

}  // namespace pmix_watch
