#include "cli/records/folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/unique_fd.h"
#include "cli/base/failure.h"
#include "cli/base/lists.h"
#include "cli/base/site.h"
#include "cli/base/system.h"
#include "cli/base/terminal.h"
#include "record/paths.h"

namespace pmix_watch::cli {
namespace {

StoredRecord read_record(int fd, std::string path, Detail detail) {
    auto bytes = read_all(fd, largest_record);
    if (!bytes) throw BadRecord(error_text());
    if (bytes->size() > largest_record)
        throw BadRecord(fmt::format("larger than {} MiB", largest_record >> 20));
    StoredRecord stored{.path = std::move(path), .json = as_utf8(std::move(*bytes))};
    stored.record = parse_record(stored.json, detail);
    return stored;
}

// Root's files pass, since an admin's editor or restore makes them so and no user can.
void check_owner(const Record& record, uid_t owner) {
    if (owner == 0) return;
    const auto owner_name = account_name(owner);
    const bool named_by_number = record.user == std::to_string(owner);
    if (owner == record.uid && (named_by_number || owner_name.value_or(record.user) == record.user)) return;
    throw BadRecord(fmt::format("foreign: it names user {} (uid {}) but belongs to {}", record.user,
                                record.uid, owner_name.value_or(fmt::format("uid {}", owner))));
}

struct stat status_of(const UniqueFd& file) {
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) throw BadRecord(error_text());
    return status;
}

}  // namespace

std::vector<Root> find_roots(const std::string& named_dir) {
    if (!named_dir.empty()) {
        if (Folder::open({named_dir}, "")) return {{named_dir}};
        throw Failure(ExitCode::trouble, fmt::format("cannot read {}: {}", named_dir, error_text()));
    }
    const std::string report_dir = find_site_without_policy().settings.report_dir;
    std::vector<Root> roots = {report_dir.empty() ? Root{".", false} : Root{report_dir}};
    if (access(roots[0].path.c_str(), X_OK) != 0)
        note(fmt::format("cannot read {}: {}", roots[0].path, error_text()));
    const std::string fallback(fallback_report_dir);
    if (fallback != report_dir && access(fallback.c_str(), X_OK) == 0) roots.push_back({fallback});
    return roots;
}

std::string describe_roots(const std::vector<Root>& roots) {
    const auto place = [](const Root& root) {
        return root.path == "." ? "the current directory" : root.path;
    };
    return join(mapped(roots, place), " or ");
}

std::shared_ptr<Folder> Folder::open(const Root& root, const std::string& user) {
    auto folder = std::make_shared<Folder>();
    folder->path_ = user.empty() ? root.path : root.path + '/' + user;
    folder->user_ = user;
    if (!root.is_report_dir) folder->prefix_ = working_directory_prefix;
    const int fd = ::open(folder->path_.c_str(), O_DIRECTORY | O_CLOEXEC | (user.empty() ? 0 : O_NOFOLLOW));
    if (fd < 0) return nullptr;
    folder->stream_.reset(fdopendir(fd));
    return folder->stream_ ? folder : nullptr;
}

std::optional<Folder::Entry> Folder::next_entry(bool hidden) {
    while (const dirent* found = readdir(stream_.get())) {
        Entry entry{found->d_name, found->d_type};
        if (entry.name.starts_with('.') != hidden) continue;
        struct stat status {};
        if (entry.type == DT_UNKNOWN && fstatat(fd(), found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            entry.type = static_cast<unsigned char>(IFTODT(status.st_mode));
        return entry;
    }
    return std::nullopt;
}

std::optional<WallTime> Folder::modified_at(const std::string& name) const {
    struct stat status {};
    if (fstatat(fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
    return WallTime(std::chrono::seconds(std::clamp<time_t>(status.st_mtime, 0, time_t{1} << 40) + 1));
}

std::string Folder::link_target(const std::string& name) const {
    std::array<char, 4096> target;
    const ssize_t size = readlinkat(fd(), name.c_str(), target.data(), target.size());
    return size > 0 ? std::string(base_name({target.data(), static_cast<size_t>(size)})) : name;
}

StoredRecord Folder::load(const std::string& name, Detail detail) const {
    const UniqueFd file(openat(fd(), name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    const struct stat status = status_of(file);
    if (!S_ISREG(status.st_mode)) throw BadRecord("not a regular file");
    StoredRecord stored = read_record(file.get(), path_of(name), detail);
    check_owner(stored.record, status.st_uid);
    if (status.st_uid != 0 && !user_.empty() && user_ != stored.record.user)
        throw BadRecord(fmt::format("foreign: it is {}'s, in the folder of {}", stored.record.user, user_));
    return stored;
}

std::vector<std::string> user_folders(const Root& root) {
    std::vector<std::string> users;
    const auto top = root.is_report_dir ? Folder::open(root, "") : nullptr;
    while (auto entry = top ? top->next_entry() : std::nullopt)
        if (entry->type == DT_DIR && entry->name != "lost+found") users.push_back(std::move(entry->name));
    return sorted_unique(std::move(users));
}

StoredRecord load_named_file(const std::string& path) {
    const UniqueFd file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const struct stat status = status_of(file);
    StoredRecord stored = read_record(file.get(), path, Detail::everything);
    if (S_ISREG(status.st_mode) && status.st_uid != getuid()) check_owner(stored.record, status.st_uid);
    return stored;
}

void note_skipped(const std::string& path, std::string_view cause) {
    note(fmt::format("skipping {}: {}", path, cause));
}

}  // namespace pmix_watch::cli
