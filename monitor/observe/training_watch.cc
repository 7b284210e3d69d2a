#include "observe/training_watch.h"

#include <algorithm>

namespace pmix_watch {

void TrainingWatch::begin_look() {
    watchdogs_.clear();
    members_.clear();
    callers_.clear();
    completion_.reset();
    doubt_.clear();
}

void TrainingWatch::add_entry_points(const Look& look, const Process& process,
                                     std::vector<uint64_t>& entry_points) {
    if (!process.has_torch) return;
    Trainer& trainer = trainers_[process.pid];
    trainer.image = process.image;
    if (const auto probes =
            trainer.layout != process.layout ? look.reader.torch_probes(process) : std::nullopt) {
        trainer.probes = *probes;
        trainer.layout = process.layout;
    }
    // Under NCCL a rank goes on starting operations while none ends.
    const std::vector<uint64_t> starts = trainer.watchdogs.empty()
                                             ? std::vector{trainer.probes.operation_starts}
                                             : trainer.probes.other_starts;
    for (const uint64_t address : starts)
        if (address != 0 && std::ranges::count(entry_points, address) == 0 &&
            (is_in_torch_ || !process.uses_mpi))
            entry_points.push_back(address);
}

void TrainingWatch::note_thread(const Look& look, const Process& process, const ThreadWatch& thread,
                                bool has_communicated) {
    if (!process.has_torch) return;
    Trainer& trainer = trainers_[process.pid];
    const Position& position = thread.position();
    const bool helps = thread.doing() == ThreadWatch::Doing::helping;
    if (position.in_torch && (helps || position.in_mpi())) members_.insert(process.pid);
    if (!helps && !position.in_mpi() &&
        (thread.was_in_torch() || (has_communicated && position.is_interpreted)))
        callers_.insert(thread.tid());
    is_in_torch_ |= members_.contains(process.pid);
    if (members_.contains(process.pid) && trainer.layout == process.layout && !trainer.probes.is_known)
        doubt_ = "its PyTorch is a release that is not known";
    if (!helps || !position.is_watchdog) return;

    watchdogs_.insert(thread.tid());
    WatchdogWatch& watchdog =
        trainer.watchdogs.try_emplace(thread.tid(), thread.tid(), look.turns).first->second;
    watchdog.look(look, process, trainer.probes);
    if (watchdog.progressed())
        completion_ = Landmark{process.pid, thread.tid(), trainer.probes.operation_ends};
    if (!watchdog.doubt().empty()) doubt_ = watchdog.doubt();
}

void TrainingWatch::end_look(const Look& look, const ProcessTree& tree) {
    // It may have gained privileges before its probes were set.
    std::erase_if(trainers_, [&](const auto& trainer) {
        return std::ranges::count(tree.processes(), trainer.second.image, &Process::image) == 0 ||
               (!trainer.second.watchdogs.empty() && !look.kernel.is_debuggable_by(trainer.first, look.user));
    });
    unfinished_ = nullptr;
    for (auto& [pid, trainer] : trainers_) {
        std::erase_if(trainer.watchdogs,
                      [&](const auto& watchdog) { return !watchdogs_.contains(watchdog.first); });
        for (const auto& [tid, watchdog] : trainer.watchdogs)
            if (watchdog.waiting_since() &&
                (unfinished_ == nullptr || watchdog.waiting_since() < unfinished_->waiting_since()))
                unfinished_ = &watchdog;
    }
}

bool TrainingWatch::has_other_caller(const Process* waiter, const ThreadWatch* waiting) const {
    if (members_.size() > 1) return true;
    if (waiting != nullptr) return !callers_.empty() || waiting->tid() != waiter->pid;
    // What a main thread does behind an unfinished operation cannot end that.
    return std::ranges::any_of(callers_, [this](pid_t tid) { return !members_.contains(tid); });
}

}  // namespace pmix_watch
