// pmix-watch-worker: handles whatever a job controls, as the job's user, one request at a time.
#include <fcntl.h>

#include <csignal>

#include "programs/worker/credentials.h"
#include "programs/worker/locate.h"
#include "programs/worker/recordings.h"
#include "programs/worker/serve.h"
#include "programs/worker/source_lines.h"
#include "wire/framing.h"

namespace pmix_watch::worker {
namespace {

class Server {
public:
    template <class Stateless>
    typename Stateless::Reply answer(const Stateless& request, UniqueFd fd) {
        return serve(request, std::move(fd));
    }

    static Outcome answer(const Become& /*again*/, UniqueFd /*none*/) { return {"the user is already set"}; }

    Outcome answer(const AddFile& request, UniqueFd file) {
        files_.try_emplace(request.file, std::make_shared<ElfFile>(std::move(file)));
        return {};
    }

    Outcome answer(const Attach& request, UniqueFd memory) {
        spaces_.insert_or_assign(request.pid, AddressSpace(std::move(memory), request, files_));
        return {};
    }

    std::vector<Position> answer(const Locate& request, UniqueFd /*none*/) {
        std::vector<Position> positions;
        positions.reserve(request.snapshots.size());
        for (const Snapshot& snapshot : request.snapshots)
            positions.push_back(locate(spaces_.at(request.pid), snapshot));
        return positions;
    }

    std::vector<Frame> answer(const Describe& request, UniqueFd /*none*/) {
        return lines_.describe(spaces_.at(request.pid), request.trail);
    }

    EntryPoints answer(const ListEntryPoints& request, UniqueFd /*none*/) {
        return entry_points(spaces_.at(request.pid));
    }

    bool answer(const AddRecording& request, UniqueFd memory) { return recordings_.add(request, memory); }
    ReadPulses::Reply answer(const ReadPulses& /*all*/, UniqueFd /*none*/) { return recordings_.pulses(); }
    ReadRecording::Reply answer(const ReadRecording& request, UniqueFd /*none*/) {
        return recordings_.read(request.rank);
    }

private:
    Recordings recordings_;
    FileTable files_;
    std::map<pid_t, AddressSpace> spaces_;
    SourceLines lines_;
};

// The monitor keeps the deadlines, and kills a worker that misses one.
std::optional<Request> next_request(UniqueFd& fd) {
    const auto bytes = receive_message(socket_fd, &fd, largest_message, Instant::max());
    return bytes ? decode<Request>(*bytes) : std::nullopt;
}

bool reply(const std::string& bytes) {
    return send_message(socket_fd, bytes, -1, Instant::max());
}

int run() {
    std::signal(SIGPIPE, SIG_IGN);
    fcntl(socket_fd, F_SETFD, FD_CLOEXEC);
    UniqueFd fd;
    auto request = next_request(fd);
    if (!request || !std::holds_alternative<Become>(*request)) return EXIT_FAILURE;
    const Outcome outcome = become(std::get<Become>(*request));
    if (!reply(encode(outcome)) || !outcome.error.empty()) return EXIT_FAILURE;

    Server server;
    while ((request = next_request(fd)))
        if (!reply(std::visit([&](const auto& asked) { return encode(server.answer(asked, std::move(fd))); },
                              *request)))
            break;
    return EXIT_SUCCESS;
}

}  // namespace
}  // namespace pmix_watch::worker

int main() {
    try {
        return pmix_watch::worker::run();
    } catch (const std::exception&) {
        return EXIT_FAILURE;  // the monitor takes a closed socket for "cannot be read"
    }
}
