// What is done on a job's behalf.
#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <memory>

#include "base/files.h"
#include "linux/proc.h"
#include "programs/worker/credentials.h"
#include "programs/worker/serve.h"
#include "slurm/api.h"
#include "wire/status.h"

namespace pmix_watch::worker {
namespace {

// SIGCONT also discards a SIGSTOP that has yet to be delivered.
bool was_continued(pid_t pid) {
    const proc::Reader proc;
    bool runs = false;
    for (const pid_t tid : proc.threads(pid)) {
        const auto status = proc.thread_status(pid, tid);
        if (status && (status->state == 'T' || status->traced || status->pending.has(SIGSTOP))) return false;
        runs |= status.has_value();
    }
    return runs;
}

}  // namespace

Outcome serve(const Say& request, UniqueFd stderr_of_user) {
    return write_all(stderr_of_user.get(), request.text) ? Outcome{} : failure("writing to stderr");
}

// A file in that place may hold the program's results, which a message would spoil.
Outcome serve(const SayAsRank& request, UniqueFd /*none*/) {
    const proc::Reader proc;
    for (const pid_t pid : request.pids) {
        if (!proc.link(pid, "fd/2").starts_with("pipe:")) continue;
        const UniqueFd pipe(open(proc.path(pid, "fd/2").c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
        if (pipe && write_all(pipe.get(), request.text)) return {};
    }
    return {"no rank's stderr can be written"};
}

Outcome serve(const NotifyJob& request, UniqueFd /*none*/) {
    return {slurm::notify_job(request.job, request.text).value_or("")};
}

Outcome serve(const KillStep& request, UniqueFd /*none*/) {
    return {slurm::kill_step(request.job, request.step).value_or("")};
}

Outcome serve(const SendSignal& request, UniqueFd /*none*/) {
    if (std::ranges::any_of(request.if_stopped, was_continued)) return {"somebody has continued a rank"};
    Outcome outcome;
    for (const pid_t pid : request.pids)
        if (pid > 1 && kill(pid, request.signal) != 0 && errno != ESRCH)
            outcome = failure("sending the signal");
    return outcome;
}

Outcome serve(const CallBack& request, UniqueFd /*none*/) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    addrinfo* address = nullptr;
    if (getaddrinfo(request.host.c_str(), std::to_string(request.port).c_str(), &hints, &address) != 0)
        return {"not an address: " + request.host};
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(address, freeaddrinfo);

    status::Reply reply{request.token, {}, request.refusal};
    for (const Record& record : request.records) reply.records.push_back(finished_json(record));
    const UniqueFd connection(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(connection.get(), address->ai_addr, address->ai_addrlen) != 0 ||
        !write_all(connection.get(), encode(reply)))
        return failure("calling " + request.host + " back");
    return {};
}

}  // namespace pmix_watch::worker
