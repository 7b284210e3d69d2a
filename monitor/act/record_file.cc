#include "act/record_file.h"

#include <fmt/core.h>

#include "base/log.h"
#include "model/names.h"
#include "record/paths.h"
#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_own_disk = 1s;
constexpr Millis patience_with_hook = 2s;

worker::Written write_to(const Identity& user, const worker::WriteRecord& request, Millis patience) {
    WorkerProcess worker({user, "", request.is_report_dir ? request.directory : ""});
    const auto written = worker.call(request, patience);
    if (!written) return {"", printable(request.directory) + " does not answer"};
    return {printable(written->path, 1024), printable(written->error, 1024)};
}

}  // namespace

void RecordFile::write(const worker::WriteRecord& request, Millis patience,
                       std::function<void(const Whereabouts&)> done) {
    writer_.run(
        [request, patience, before = written_, user = user_, node = node_] {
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

void announce_to_site(const Settings& settings, const Record& record) {
    log_notice(fmt::format("step {} of uid {} has stalled, and is {}", record.id.text(), record.uid,
                           name(record.action)));
    if (settings.on_stall.empty()) return;
    ask_new_worker({.account = settings.on_stall_user}, worker::RunHook{settings.on_stall, record},
                   patience_with_hook, [](const worker::Outcome& outcome) {
                       if (!outcome.error.empty()) log_notice("on_stall did not run: " + outcome.error);
                   });
}

}  // namespace pmix_watch
