// pmix-watch-job-worker: handles whatever a job controls, as the job's user, one request at a time.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <limits>

#include "base/files.h"
#include "base/text.h"
#include "inspect/groups.h"
#include "inspect/last_output.h"
#include "inspect/locate.h"
#include "inspect/python/reader.h"
#include "inspect/source_lines.h"
#include "programs/worker/credentials.h"
#include "programs/worker/recordings.h"
#include "programs/worker/serve.h"
#include "wire/framing.h"

namespace pmix_watch::worker {
namespace {

// None if another file has taken the path since it was mapped.
UniqueFd handle_below(const UniqueFd& root, const Mapping& mapping) {
    UniqueFd handle(openat(root.get(), ('.' + mapping.path).c_str(), O_PATH | O_CLOEXEC));
    struct stat status {};
    const bool is_other =
        fstat(handle.get(), &status) == 0 && !mapping.file.ends_with(':' + std::to_string(status.st_ino));
    return is_other ? UniqueFd() : std::move(handle);
}

class Server {
public:
    template <class Stateless>
    typename Stateless::Reply answer(const Stateless& request, UniqueFd fd) {
        return serve(request, std::move(fd));
    }

    static Outcome answer(const Become& /*again*/, UniqueFd /*none*/) { return {"the user is already set"}; }

    Outcome answer(const UseNamespace& /*request*/, UniqueFd user_namespace) {
        user_namespace_ = user_namespace ? std::make_shared<UniqueFd>(std::move(user_namespace)) : nullptr;
        return {};
    }

    FileKind answer(const AddFile& request, UniqueFd file) {
        if (request.below_root) file = handle_below(file, request.mapping);
        const auto added = files_.try_emplace(request.mapping.file,
                                              std::make_shared<ElfFile>(std::move(file), user_namespace_));
        if (request.for_lines) {
            lines_.add(*added.first->second, request.mapping.path);
            return {};
        }
        const ModuleTraits& traits = added.first->second->traits();
        const GroupRuntime* runtime = added.first->second->group_runtime();
        if (!traits.has_entry_points()) return {.runtime = runtime != nullptr ? runtime->words.name : ""};
        return {true, traits.defines_pmix && !traits.defines_mpi,
                traits.defines_pmi && !traits.defines_pmix && traits.family.empty(),
                std::string(traits.defines_mpi ? traits.family : "")};
    }

    Outcome answer(const Attach& request, UniqueFd memory) {
        if (request.forget_others) spaces_.clear();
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

    std::string answer(const ReadBytes& request, UniqueFd /*none*/) {
        return spaces_.at(request.pid).read(request.address, ReadBytes::most);
    }

    Describe::Reply answer(const Describe& request, UniqueFd /*none*/) {
        const auto file = files_.find(request.mapping.file);
        if (file == files_.end()) return {};
        return lines_.describe({request.mapping, Role::application, file->second}, request.address);
    }

    PythonStack answer(const ReadPython& request, UniqueFd /*none*/) {
        return python_.read(spaces_.at(request.pid), request);
    }

    // Go makes its system calls itself.
    uint64_t answer(const FindExit& request, UniqueFd /*none*/) {
        const AddressSpace& space = spaces_.at(request.pid);
        const auto is_go = [](const Module& module) {
            return !module.file->section(".go.buildinfo").empty();
        };
        return std::ranges::any_of(space.modules(), is_go) ? 0
                                                           : space.address_in_c_library("_exit").value_or(0);
    }

    bool answer(const RescueOutput& request, UniqueFd /*none*/) {
        return rescue_output(spaces_.at(request.pid), python_);
    }

    EntryPoints answer(const ListEntryPoints& request, UniqueFd /*none*/) {
        return entry_points(spaces_.at(request.pid));
    }

    ReadOperations::Reply answer(const ReadOperations& request, UniqueFd /*none*/) {
        return oldest_operation(spaces_.at(request.pid), request.objects);
    }

    Membership answer(const ReadMembership& request, UniqueFd /*none*/) {
        return membership_of(spaces_.at(request.pid));
    }

    bool answer(const AddRecording& request, UniqueFd memory) { return recordings_.add(request, memory); }
    ReadPulses::Reply answer(const ReadPulses& /*all*/, UniqueFd /*none*/) { return recordings_.pulses(); }
    ReadRecording::Reply answer(const ReadRecording& request, UniqueFd /*none*/) {
        return recordings_.read(request.rank);
    }

    // Each fault maps 64 KiB of a library, and a GPU's libraries have gigabytes.
    void release_pages() {
        constexpr long most_faults = 384;
        rusage used{};
        if (getrusage(RUSAGE_SELF, &used) != 0 || used.ru_minflt + used.ru_majflt - faults_ < most_faults)
            return;
        faults_ = used.ru_minflt + used.ru_majflt;
        for (const auto& [name, file] : files_) file->release_pages();
    }

private:
    long faults_ = 0;
    Recordings recordings_;
    std::shared_ptr<UniqueFd> user_namespace_;
    FileTable files_;
    std::map<pid_t, AddressSpace> spaces_;
    SourceLines lines_;
    python::Reader python_;
};

// The monitor keeps the deadlines, and kills a worker that misses one.
std::optional<Request> next_request(UniqueFd& fd) {
    const auto bytes = receive_message(socket_fd, &fd, largest_message, Instant::max());
    return bytes ? decode<Request>(*bytes) : std::nullopt;
}

bool reply(const std::string& bytes) {
    return send_message(socket_fd, bytes, -1, Instant::max());
}

// The monitor's other threads may have held any of root's files, without O_CLOEXEC, when it started this.
void close_inherited_descriptors() {
    for (const std::string& name : list_directory("/proc/self/fd", std::numeric_limits<size_t>::max()))
        if (const int fd = parse_number<int>(name).value_or(0); fd > socket_fd) close(fd);
}

int run() {
    prctl(PR_SET_NAME, "pmix-watch-work");  // in place of the number of the descriptor that it came from
    close_inherited_descriptors();
    std::signal(SIGPIPE, SIG_IGN);
    fcntl(socket_fd, F_SETFD, FD_CLOEXEC);
    UniqueFd fd;
    auto request = next_request(fd);
    if (!request || !std::holds_alternative<Become>(*request)) return EXIT_FAILURE;
    const Outcome outcome = become(std::get<Become>(*request));
    if (!reply(encode(outcome)) || !outcome.error.empty()) return EXIT_FAILURE;

    Server server;
    for (; (request = next_request(fd)); server.release_pages())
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
