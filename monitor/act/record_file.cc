#include "act/record_file.h"

#include <fmt/core.h>

#include "base/log.h"
#include "model/names.h"
#include "record/paths.h"
#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_own_disk = 1s;

template <class Request>
worker::Written write_as(const worker::Become& role, const Request& request, std::string_view place,
                         Millis patience) {
    const auto written = WorkerProcess(role, WorkerProcess::Waiting::patient).call(request, patience);
    if (!written) return {"", printable(place) + " does not answer"};
    return {printable(written->path, 1024), printable(written->error, 1024)};
}

}  // namespace

void RecordFile::write(const worker::WriteRecord& request, Millis patience,
                       std::function<void(const Whereabouts&)> done) {
    writer_.run(
        [request, patience, before = written_, user = user_, node = node_] {
            worker::WriteRecord attempt = request;
            attempt.replaces_own = before->in_proper_place;
            const std::string report_dir = request.is_report_dir ? request.directory : "";
            const worker::Written proper =
                write_as({user, "", report_dir}, attempt, request.directory, patience);
            before->in_proper_place |= !proper.path.empty();
            // A site may have made the spool its report_dir, and then the folder stays the user's.
            const worker::Become root{
                .spool_user = report_dir == fallback_report_dir ? std::nullopt : std::optional(user.uid)};
            const auto spool = [&](bool is_needed) {
                return write_as(root, worker::SpoolRecord{request.record, before->on_node, is_needed},
                                fallback_report_dir, patience_with_own_disk);
            };
            if (!proper.path.empty()) {
                if (before->on_node) before->on_node = !spool(false).error.empty();
                return Whereabouts{proper.path};
            }

            const worker::Written fallback = spool(true);
            before->on_node |= !fallback.path.empty();
            log_notice("the record of step " + request.record.id.text() +
                       " is not in its place: " + proper.error);
            return Whereabouts{fallback.path, node, proper.error};
        },
        lifeline_.guard(std::move(done)));
}

}  // namespace pmix_watch
