// Keeps records on the node's own disk while their proper place fails. A user may read theirs, and can
// neither add to them nor make them last.
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "programs/worker/credentials.h"
#include "programs/worker/serve.h"
#include "record/paths.h"

namespace pmix_watch::worker {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days spooled_for{14};
constexpr uintmax_t most_spooled_bytes = 32 << 20;  // for each user
constexpr uintmax_t disk_block = 4096;

std::string spool_of(uid_t uid) {
    return std::string(fallback_report_dir) + '/' + user_name(uid);
}

UniqueFd open_spool_of(uid_t uid) {
    return UniqueFd(open(spool_of(uid).c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// Where the file system has no access lists, only root can read the folder.
void let_read(const UniqueFd& folder, uid_t uid) {
    constexpr uint16_t reading = ACL_READ | ACL_EXECUTE;
    const struct {
        posix_acl_xattr_header header;
        posix_acl_xattr_entry entries[5];
    } list{{POSIX_ACL_XATTR_VERSION},
           {{ACL_USER_OBJ, reading | ACL_WRITE, 0},
            {ACL_USER, reading, uid},
            {ACL_GROUP_OBJ, 0, 0},
            {ACL_MASK, reading, 0},
            {ACL_OTHER, 0, 0}}};
    fsetxattr(folder.get(), "system.posix_acl_access", &list, sizeof list, 0);
}

void expire(const std::string& folder) {
    std::vector<std::pair<fs::file_time_type, fs::path>> newest_first;
    std::error_code ignored;
    // A link whose record has gone counts as oldest.
    for (const fs::directory_entry& file : fs::directory_iterator(folder, ignored))
        newest_first.emplace_back(file.last_write_time(ignored), file.path());
    std::sort(newest_first.rbegin(), newest_first.rend());

    uintmax_t bytes = 0;
    for (const auto& [written, path] : newest_first) {
        bytes += disk_block + (fs::is_regular_file(path, ignored) ? fs::file_size(path, ignored) : 0);
        if (bytes > most_spooled_bytes || written < fs::file_time_type::clock::now() - spooled_for)
            fs::remove(path, ignored);
    }
}

}  // namespace

void provide_spool_folder(uid_t uid) {
    umask(0);
    mkdir(std::string(fallback_report_dir).c_str(), 0755);
    mkdir(spool_of(uid).c_str(), 0700);
    // The first release gave the folder away.
    if (const UniqueFd folder = open_spool_of(uid);
        fchown(folder.get(), 0, 0) == 0 && fchmod(folder.get(), 0700) == 0)
        let_read(folder, uid);
}

Written serve(const SpoolRecord& request, UniqueFd /*none*/) {
    const std::string path = spool_of(request.record.uid);
    const UniqueFd folder = open_spool_of(request.record.uid);
    if (!folder) return {"", path + ": " + failure("cannot open it").error};

    if (!request.is_needed) unlinkat(folder.get(), record_file_name(request.record.id).c_str(), 0);
    for (const std::string& user : list_directory(std::string(fallback_report_dir), 1 << 16))
        expire(std::string(fallback_report_dir) + '/' + user);
    if (!request.is_needed) return {};
    return store({request.record, path, true, request.replaces_own}, folder, path, 0644);
}

}  // namespace pmix_watch::worker
