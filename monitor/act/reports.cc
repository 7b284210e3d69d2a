#include "act/reports.h"

#include "base/text.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr Millis patience_with_slurmctld = 500ms;
constexpr Millis patience_with_disk_before_a_message = 1s;
constexpr Millis patience_with_disk = 3s;

void describe_job_in(History& history, const slurm::JobState& job) {
    Record& record = history.record();
    // Slurm tells of a job that we have requeued as of any other.
    if (record.job_action == JobAction::none && !history.is_struck()) record.ended_by = job.ended_by;
    if (job.ended_at)
        history.note_end_of_job(wall_time_now() - WallTime(std::chrono::seconds(*job.ended_at)));
    // One that has been requeued tells of its next run.
    if (job.ended_by == "requeue") return;
    if (job.time_limit_at) record.time_limit_at = WallTime(std::chrono::seconds(*job.time_limit_at));
    record.account = printable(job.account);
    record.qos = printable(job.qos);
    record.output_file = printable(job.output_file, 4096);
    record.excluded_nodes = printable(job.excluded_nodes, 4096);
}

}  // namespace

const Record& Reports::record() {
    Record& record = history_.record();
    record.id = reporter_.record_id();
    record.updated_at = wall_time_now();
    return record;
}

void Reports::write(std::function<void(const Whereabouts&)> done) {
    reporter_.write(record(), patience_with_disk, std::move(done));
}

void Reports::write_before_message(std::function<void(const Whereabouts&)> done) {
    reporter_.write(record(), patience_with_disk_before_a_message, std::move(done));
}

void Reports::say(Lines lines, const Whereabouts& where, Callback done) {
    if (settings_.action == OnStall::record || (lines.empty() && where.trouble.empty())) return done();
    const std::string help_url = lines.size() > 1 ? settings_.help_url : "";
    reporter_.say(message_text(std::move(lines), record(), where, help_url), std::move(done));
}

void Reports::tell(Lines message, Callback done) {
    history_.record().message = message;
    write_before_message([this, message = std::move(message),
                          done = std::move(done)](const Whereabouts& where) { say(message, where, done); });
}

void Reports::look_up_job(std::function<void(bool)> done) {
    using State = std::optional<slurm::JobState>;
    const auto in_time = scheduler_.with_deadline<bool>(
        patience_with_slurmctld, [] { return false; }, std::move(done));
    reporter_.look_up_job([this, in_time](const State& state) {
        if (state) describe_job_in(history_, *state);
        in_time(state && !state->ended_by.empty());
    });
}

}  // namespace pmix_watch
