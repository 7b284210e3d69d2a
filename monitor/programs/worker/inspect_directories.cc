#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <ctime>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "programs/worker/credentials.h"
#include "programs/worker/serve.h"

namespace pmix_watch::worker {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_entries = 256;
constexpr time_t seconds_to_hand_over = 2;
constexpr uint64_t least_useful_space = 1 << 20;

void check_owner(const std::string& path, FactList& facts) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0 || status.st_uid == getuid() || S_ISLNK(status.st_mode)) return;
    const bool is_lock = contains(base_name(path), "lock");
    // The server adds data files while clients connect, and hands each over only once it is filled.
    if (S_ISREG(status.st_mode) && !is_lock && std::time(nullptr) - status.st_ctime <= seconds_to_hand_over)
        return;
    // Clients write to the locks and only read the rest.
    const int needed = S_ISDIR(status.st_mode) ? R_OK | X_OK : is_lock ? R_OK | W_OK : R_OK;
    if (access(path.c_str(), needed) == 0) return;
    facts.insert(fact::DirOwner{path, user_name(status.st_uid), status.st_mode & 07777});
}

std::string configured(const fs::path& file, std::string_view key) {
    const std::string text = read_file(file, 16 << 20);
    for (const std::string_view line : split(text, '\n'))
        if (const auto parts = split(line.substr(0, line.find('#')), '=');
            parts.size() == 2 && lower_case(trimmed(parts[0])) == key)
            return std::string(unquoted(trimmed(parts[1])));
    return "";
}

// The clients' directory is where Slurm's mpi/pmix would put it.
std::vector<std::string> paths_of(const PmixDirectories& directories) {
    std::vector<std::string> paths;
    if (!directories.server.empty()) paths.push_back(directories.server);
    if (directories.client_name.empty()) return paths;
    const char* named = std::getenv("SLURM_CONF");
    const fs::path slurm_conf = named != nullptr ? named : "/etc/slurm/slurm.conf";
    std::string base = directories.client_base;
    if (base.empty()) base = configured(slurm_conf.parent_path() / "mpi.conf", "pmixclitmpdirbase");
    if (base.empty()) base = configured(slurm_conf, "tmpfs");
    paths.push_back((base.empty() ? "/tmp" : base) + '/' + directories.client_name);
    return paths;
}

}  // namespace

FactList serve(const InspectDirectories& request, UniqueFd /*none*/) {
    FactList facts;
    for (const std::string& directory : paths_of(request.pmix)) {
        check_owner(directory, facts);
        std::error_code error;
        fs::recursive_directory_iterator entry(directory, fs::directory_options::skip_permission_denied,
                                               error);
        for (size_t seen = 0; entry != fs::end(entry) && !error && seen < most_entries;
             ++seen, entry.increment(error)) {
            check_owner(entry->path().lexically_normal(), facts);
            if (entry.depth() > 0) entry.disable_recursion_pending();
        }
    }
    for (const std::string& directory : request.scratch) {
        struct statvfs space {};
        if (statvfs(directory.c_str(), &space) != 0 || space.f_blocks == 0 || (space.f_flag & ST_RDONLY) != 0)
            continue;
        const uint64_t free_bytes =
            space.f_files != 0 && space.f_favail == 0 ? 0 : space.f_bavail * space.f_frsize;
        if (free_bytes < least_useful_space) facts.insert(fact::NoSpace{directory, free_bytes});
    }
    return facts;
}

FactList serve(const InspectMounts& request, UniqueFd root) {
    struct stat ours {};
    struct stat theirs {};
    if (stat(request.server_directory.c_str(), &ours) != 0) return {};
    const std::string relative = '.' + request.server_directory;
    if (fstatat(root.get(), relative.c_str(), &theirs, 0) == 0 && ours.st_dev == theirs.st_dev &&
        ours.st_ino == theirs.st_ino)
        return {};
    return {fact::DirHidden{request.server_directory}};
}

}  // namespace pmix_watch::worker
