#include "act/record_file.h"

#include "base/log.h"
#include "record/paths.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr Millis patience_with_own_disk = 1s;
constexpr Millis patience_with_speaker = 1500ms;
constexpr Millis patience_with_hook = 2s;

worker::Written write_to(const Identity& user, const worker::WriteRecord& request, Millis patience) {
    WorkerProcess worker({user, "", request.is_report_dir ? request.directory : ""});
    const auto written = worker.call(request, patience);
    if (!written) return {"", printable(request.directory) + " does not answer"};
    return {printable(written->path, 1024), printable(written->error, 1024)};
}

}  // namespace

void Reporter::write(const Record& record, Millis patience, std::function<void(const Whereabouts&)> done) {
    const std::string& report_dir = context_.settings().report_dir;
    worker::WriteRecord request{record, report_dir.empty() ? context_.step.directory : report_dir,
                                !report_dir.empty()};
    context_.scribe.run(
        [request, patience, before = written_, user = context_.step.started.user,
         node = context_.step.address.node] {
            worker::WriteRecord attempt = request;
            attempt.replaces_own = before->in_proper_place;
            const worker::Written proper = write_to(user, attempt, patience);
            before->in_proper_place |= !proper.path.empty();
            if (!proper.path.empty()) return Whereabouts{proper.path};

            attempt = {request.record, std::string(fallback_report_dir), true, before->on_node};
            const worker::Written fallback = write_to(user, attempt, patience_with_own_disk);
            before->on_node |= !fallback.path.empty();
            log_notice("the record of step " + request.record.id.text() +
                       " is not in its place: " + proper.error);
            return Whereabouts{fallback.path, node, proper.error};
        },
        lifeline_.guard(std::move(done)));
}

void Reporter::say(const std::string& text, const std::optional<Address>& speaker, Callback done) {
    const auto or_through_slurm = lifeline_.guard([this, text, done = std::move(done)](bool written) {
        if (written) return done();
        context_.voice.notify_job(text, lifeline_.guard([done](bool) { done(); }));
    });
    if (context_.voice.is_open() || !speaker || speaker->node == context_.step.address.node)
        return context_.voice.say(text, or_through_slurm);

    // Without an answer it may have been written, and saying it twice would be worse than late.
    on_said_ = with_deadline<bool>(
        patience_with_speaker, [] { return true; }, or_through_slurm);
    host_.send(*speaker, Say{++last_serial_, text}, [on_said = on_said_](bool delivered) {
        if (!delivered) on_said(false);
    });
}

void Reporter::take(const Said& said) {
    if (said.serial == last_serial_ && on_said_) std::exchange(on_said_, nullptr)(said.written);
}

void Reporter::run_hook(const Record& record) {
    const Settings& settings = context_.settings();
    if (settings.on_stall.empty()) return;
    run_errand({.account = settings.on_stall_user}, worker::RunHook{settings.on_stall, record},
               patience_with_hook, [](const std::string& error) {
                   if (!error.empty()) log_notice("on_stall did not run: " + error);
               });
}

}  // namespace pmix_watch
