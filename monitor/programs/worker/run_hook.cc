// The site's on_stall program.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/files.h"
#include "base/log.h"
#include "programs/worker/credentials.h"
#include "programs/worker/serve.h"
#include "wire/framing.h"

namespace pmix_watch::worker {
namespace {

constexpr size_t longest_complaint = 400;

struct Pipe {
    UniqueFd reading, writing;

    Pipe() {
        int ends[2] = {-1, -1};
        if (pipe2(ends, O_CLOEXEC) != 0) return;
        reading = UniqueFd(ends[0]);
        writing = UniqueFd(ends[1]);
    }
};

[[noreturn]] void become_hook(const RunHook& request, const UniqueFd& input, const UniqueFd& errors) {
    std::string program = request.program, event = "PMIX_WATCH_EVENT=" + request.event;
    char path[] = "PATH=/usr/local/bin:/usr/bin:/bin";
    char* const argv[] = {program.data(), nullptr};
    char* const environment[] = {path, event.data(), nullptr};
    setpgid(0, 0);
    dup2(input.get(), STDIN_FILENO);
    dup2(errors.get(), STDERR_FILENO);
    std::signal(SIGPIPE, SIG_DFL);
    execve(argv[0], argv, environment);
    write_all(STDERR_FILENO, std::strerror(errno));
    constexpr int cannot_execute = 126;
    _exit(cannot_execute);
}

// Returns how the hook failed, if it did. What it printed may hold the site's secrets, so only syslog gets
// that.
std::string run_to_its_end(const RunHook& request, const UniqueFd& input) {
    Pipe errors;
    const pid_t hook = fork();
    if (hook < 0) return failure("fork").error;
    if (hook == 0) become_hook(request, input, errors.writing);
    errors.writing.reset();

    std::optional<Exit> exit;
    std::string complaint;
    for (const Instant end = Clock::now() + time_for_a_hook;
         (!exit || errors.reading) && Clock::now() < end;) {
        if (wait_until_ready(errors.reading.get(), POLLIN, Clock::now() + 50ms)) {
            char block[4096];
            const ssize_t size = read(errors.reading.get(), block, sizeof block);
            if (size <= 0) errors.reading.reset();
            if (size > 0 && complaint.size() < longest_complaint) complaint.append(block, size);
        }
        if (int status = 0; !exit && waitpid(hook, &status, WNOHANG) > 0)
            exit = Exit::from_wait_status(status);
    }
    if (exit && !exit->failed()) return "";
    if (!exit) kill(-hook, SIGKILL);
    std::string how =
        fmt::format("on_stall={} {}", request.program,
                    exit ? exit->text() : "did not end within " + format_duration(time_for_a_hook));
    openlog("pmix-watch", LOG_PID, LOG_DAEMON);
    log_notice(fmt::format("{}, at the event {} of step {}. It printed: {}", how, request.event,
                           request.record.id.text(), trimmed(complaint).substr(0, longest_complaint)));
    return how;
}

}  // namespace

// The hook may outlast the monitor, so a process of its own keeps its deadline.
Outcome serve(const RunHook& request, UniqueFd /*none*/) {
    if (access(request.program.c_str(), X_OK) != 0) return failure(request.program);
    const UniqueFd input(memfd_create("record", MFD_CLOEXEC));
    if (!write_all(input.get(), finished_json(request.record)) || lseek(input.get(), 0, SEEK_SET) != 0)
        return failure("passing the record");
    Pipe result;
    const pid_t supervisor = result.reading ? fork() : -1;
    if (supervisor < 0) return failure("fork");
    if (supervisor == 0) {
        setsid();
        close(socket_fd);
        write_all(result.writing.get(), run_to_its_end(request, input));
        _exit(EXIT_SUCCESS);
    }
    result.writing.reset();
    return {request.is_awaited ? read_all(result.reading.get(), largest_reply / 2).value_or("") : ""};
}

}  // namespace pmix_watch::worker
