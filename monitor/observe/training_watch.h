// What a rank's threads say of torch.distributed. It lives as long as the rank's RankWatch, which shows it
// each thread.
#pragma once

#include "observe/watchdog_watch.h"

namespace pmix_watch {

class TrainingWatch {
public:
    void begin_look();
    // Adds PyTorch's to the places at which a thread of the process shows progress.
    void add_entry_points(const Look& look, const Process& process, std::vector<uint64_t>& entry_points);
    void note_thread(const Look& look, const Process& process, const ThreadWatch& thread,
                     bool has_communicated);
    void end_look(const Look& look, const ProcessTree& tree);

    // All of these describe the last look.
    bool is_in_torch() const { return is_in_torch_; }
    std::optional<Landmark> completion() const { return completion_; }  // of an NCCL operation
    const WatchdogWatch* unfinished() const { return unfinished_; }     // the longest
    // Whether anything but the one that waits could still make a call.
    bool has_other_caller(const Process* waiter, const ThreadWatch* waiting) const;
    const std::string& doubt() const { return doubt_; }

private:
    struct Trainer {
        unsigned image = 0;
        unsigned layout = 0;
        worker::TorchProbes probes;
        std::map<pid_t, WatchdogWatch> watchdogs;
    };

    std::map<pid_t, Trainer> trainers_;
    std::set<pid_t> watchdogs_;  // that are still there
    std::set<pid_t> members_;    // processes that are in a group
    std::set<pid_t> callers_;    // threads that are or were in torch.distributed, and do not wait there now
    bool is_in_torch_ = false;
    std::optional<Landmark> completion_;
    const WatchdogWatch* unfinished_ = nullptr;
    std::string doubt_;
};

}  // namespace pmix_watch
