#include "observe/watchdog_watch.h"

#include "linux/arch/arch.h"
#include "observe/refusal.h"

namespace pmix_watch {

void WatchdogWatch::look(const Look& look, const Process& process, const worker::TorchProbes& probes) {
    constexpr Millis longest_pause_in_checks = 2s;
    std::vector<uint64_t> objects;
    for (Snapshot& hit : checks_ ? checks_->take() : std::vector<Snapshot>())
        objects.push_back(hit.registers[arch::first_argument]);
    // With a completion hook, another thread destroys what has finished. Here it is only checked no more.
    bool has_moved_on =
        since_ && checks_ && objects.empty() && look.now - last_checked_ > longest_pause_in_checks;
    if (!objects.empty()) {
        last_checked_ = look.now;
        since_ = since_.value_or(look.now);
        const auto oldest = look.reader.oldest_operation(process, std::move(objects));
        has_moved_on = oldest && operation_ && oldest->sequence > operation_->sequence;
        if (!operation_) operation_ = oldest;
        checks_.reset();
    }
    // After the reading, so that a silent wire vouches that nothing had been freed.
    progressed_ = has_moved_on || (ends_ && ends_->fired());
    if (progressed_) {
        since_.reset();
        operation_.reset();
        checks_.reset();
        ends_.reset();
    }

    if (probes.operation_ends == 0 || probes.timeout_is_checked == 0) {
        doubt_ = "its PyTorch is a release whose NCCL backend is not known";
        return;
    }
    if (!ticket_.ask(true)) {
        doubt_ = ticket_.is_shut_out() ? "it has more process groups than can be watched at once" : "";
        return;
    }
    if (!ends_) ends_ = look.kernel.arm_tripwire(tid_, probes.operation_ends);
    if (ends_ && !checks_) checks_ = look.kernel.start_sampler_at(tid_, probes.timeout_is_checked);
    doubt_.clear();
    if (!checks_) note_refusal(no_breakpoint, doubt_);
}

}  // namespace pmix_watch
