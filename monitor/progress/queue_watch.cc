#include "progress/queue_watch.h"

#include <fmt/core.h>

#include "linux/arch/arch.h"

namespace pmix_watch {

QueueSeen QueueWatch::look(const Look& look, const Process& process, const worker::GroupProbes& probes) {
    constexpr Millis longest_pause_in_checks = 2s;
    std::vector<uint64_t> objects;
    for (Snapshot& hit : checks_ ? checks_->take() : std::vector<Snapshot>())
        objects.push_back(hit.registers[arch::first_argument]);
    const bool was_checked = checked_ && checked_->fired();
    // With a completion hook, another thread destroys what has finished. Here it is only checked no more.
    bool has_moved_on =
        since_ && checked_ && !was_checked && look.now - last_checked_ > longest_pause_in_checks;
    if (was_checked) {
        last_checked_ = look.now;
        since_ = since_.value_or(look.now);
        checked_.reset();
    }
    if (!objects.empty()) {
        const auto oldest = look.reader.oldest_operation(process, std::move(objects));
        has_moved_on = oldest && operation_ && oldest->sequence > operation_->sequence;
        if (!operation_) operation_ = oldest;
        stop_reading();
    }
    // After the reading, so that a silent wire vouches that nothing had been freed.
    const bool progressed = has_moved_on || (ends_ && ends_->fired());
    if (progressed) {
        since_.reset();
        operation_.reset();
        stop_reading();
        checked_.reset();
        ends_.reset();
    }

    QueueSeen seen{progressed, since_, operation_};
    if (probes.operation_ends == 0 || probes.operation_is_checked == 0) {
        seen.doubt = fmt::format("its {} is a release whose {} backend is not known",
                                 process.runtime->words.title, process.runtime->queue_name);
    } else if (wires_ || HelperWires::are_left()) {
        if (!wires_) wires_.emplace();
        if (!ends_) ends_ = look.kernel.arm_tripwire(tid_, probes.operation_ends);
        if (ends_ && !checked_) checked_ = look.kernel.arm_tripwire(tid_, probes.operation_is_checked);
        if (!checked_) note_refusal(no_breakpoint, seen.doubt);
        if (since_ && !checks_ && ticket_.ask(false))
            checks_ = look.kernel.start_sampler_at(tid_, probes.operation_is_checked);
    } else {
        seen.doubt = "it has more process groups than can be watched at once";
    }
    return seen;
}

void QueueWatch::stop_reading() {
    checks_.reset();
    ticket_.give_up();
}

}  // namespace pmix_watch
