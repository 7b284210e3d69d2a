// Puts a record on disk, so that only its owner and the site's staff can read it and nobody else can plant
// one.
#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <memory>

#include "base/files.h"
#include "base/text.h"
#include "programs/worker/credentials.h"
#include "programs/worker/serve.h"
#include "record/paths.h"
#include "record/reader.h"
#include "record/writer.h"

namespace pmix_watch::worker {
namespace {

constexpr int directory_flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
constexpr unsigned most_earlier_runs = 1000;

struct stat status_of(const UniqueFd& file) {
    struct stat status {};
    if (fstat(file.get(), &status) != 0) status.st_uid = static_cast<uid_t>(-1);
    return status;
}

// The staff is the group that a setgid report_dir hands down. Any other group may hold every user.
bool has_staff(const UniqueFd& report_dir) {
    return (status_of(report_dir).st_mode & S_ISGID) != 0;
}

mode_t user_folder_mode(const UniqueFd& report_dir) {
    return has_staff(report_dir) ? 0750 : 0700;
}

bool make_user_folder(const UniqueFd& report_dir, const std::string& name) {
    umask(0);
    return mkdirat(report_dir.get(), name.c_str(), user_folder_mode(report_dir)) == 0;
}

bool is_empty(const UniqueFd& folder) {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(dup(folder.get())), closedir);
    if (!stream) return false;
    while (const dirent* entry = readdir(stream.get()))
        if (const std::string_view name = entry->d_name; name != "." && name != "..") return false;
    return true;
}

// Making a folder and handing it over are two calls. Another node's monitor may be between them, or may have
// died there, so whoever finds such a folder finishes the work.
bool awaits_its_user(const UniqueFd& report_dir, const UniqueFd& folder) {
    const struct stat status = status_of(folder);
    return status.st_uid == 0 && (status.st_mode & 0777) == user_folder_mode(report_dir) && is_empty(folder);
}

// A record of this user's, or nothing if the file is anything else.
std::string own_record(const UniqueFd& folder, const std::string& name) {
    const UniqueFd file(openat(folder.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    const struct stat status = status_of(file);
    if (!S_ISREG(status.st_mode) || status.st_uid != getuid()) return "";
    const std::string text = read_all(file.get(), largest_record).value_or("");
    return contains(text, "\"schema_version\"") ? text : "";
}

bool is_unfinished_run(const std::string& text, uint32_t restart_count) {
    try {
        const Record record = parse_record(text, Detail::outline);
        return !record.ended_at && record.restart_count == restart_count;
    } catch (const BadRecord&) {
        return false;
    }
}

bool exists(const UniqueFd& folder, const std::string& name) {
    struct stat status {};
    return fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

// A requeued job comes back under the same id. An unfinished record of this very run is from a lead that
// died.
bool make_room(const UniqueFd& folder, const std::string& prefix, const Record& record) {
    const RecordId& id = record.id;
    const std::string name = prefix + record_file_name(id);
    const std::string found = own_record(folder, name);
    if (found.empty()) return false;
    if (is_unfinished_run(found, record.restart_count)) return true;
    for (unsigned run = 0; run < most_earlier_runs; ++run)
        if (const std::string aside = prefix + earlier_file_name(id, run); !exists(folder, aside))
            return renameat(folder.get(), name.c_str(), folder.get(), aside.c_str()) == 0;
    return false;
}

Outcome write_atomically(const UniqueFd& folder, const std::string& name, const std::string& text,
                         mode_t mode) {
    const std::string temporary = draft_file_name(name, Clock::now().time_since_epoch().count());
    umask(0);
    UniqueFd file(openat(folder.get(), temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file) return failure("cannot create a file");
    // A network file system reports lack of space only at close.
    if (write_all(file.get(), text) && close(file.release()) == 0 &&
        renameat(folder.get(), temporary.c_str(), folder.get(), name.c_str()) == 0)
        return {};
    Outcome outcome = failure("cannot write");
    unlinkat(folder.get(), temporary.c_str(), 0);
    return outcome;
}

// So that `show 4711_3` finds the record of a job whose own id is another.
void link_array_name(const UniqueFd& folder, const std::string& prefix, const Record& record) {
    if (!record.array) return;
    const std::string name = record_file_name(record.id);
    const std::string alias = fmt::format("{}{}_{}{}", prefix, record.array->first, record.array->second,
                                          name.substr(name.find('.')));
    [[maybe_unused]] const int linked = symlinkat((prefix + name).c_str(), folder.get(), alias.c_str());
}

}  // namespace

void provide_user_folder(const std::string& report_dir, uid_t uid) {
    umask(0);
    if (report_dir == fallback_report_dir) mkdir(report_dir.c_str(), 0755);
    const UniqueFd parent(open(report_dir.c_str(), directory_flags));
    const struct stat status = status_of(parent);
    const std::string name = user_name(uid);
    if (!parent || (status.st_mode & S_IWOTH) != 0) return;
    const bool is_new = make_user_folder(parent, name);
    const UniqueFd folder(
        openat(parent.get(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    // Whoever may write in report_dir can have put another folder in the new one's place.
    const bool is_ours =
        is_new ? status_of(folder).st_uid == 0 && is_empty(folder) : awaits_its_user(parent, folder);
    if (is_ours && fchown(folder.get(), uid, static_cast<gid_t>(-1)) == 0) return;
    if (is_new && status_of(folder).st_uid != uid) unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR);
}

std::string finished_json(Record record) {
    record.user = printable(user_name(record.uid));
    return record_json(record);
}

Written serve(const WriteRecord& request, UniqueFd /*none*/) {
    std::string path = request.directory;
    const auto failed = [&](const Outcome& outcome) { return Written{"", path + ": " + outcome.error}; };
    UniqueFd folder(open(path.c_str(), directory_flags));
    if (!folder) return failed(failure("cannot open it"));

    mode_t mode = 0600;
    if (request.is_report_dir) {
        const std::string user = user_name(getuid());
        if (has_staff(folder)) mode = 0640;
        path += '/' + user;
        if (!exists(folder, user) && !make_user_folder(folder, user) && errno != EEXIST)
            return failed(failure("cannot create it"));
        folder = UniqueFd(openat(folder.get(), user.c_str(), directory_flags | O_NOFOLLOW));
        const struct stat status = status_of(folder);
        if (status.st_uid != getuid() || (status.st_mode & S_IWOTH) != 0)
            return failed({"it is not a private folder of its user"});
    }

    return store(request, folder, path, mode);
}

Written store(const WriteRecord& request, const UniqueFd& folder, std::string path, mode_t mode) {
    const auto failed = [&](const Outcome& outcome) { return Written{"", path + ": " + outcome.error}; };
    const std::string prefix(request.is_report_dir ? "" : working_directory_prefix);
    const std::string name = prefix + record_file_name(request.record.id);
    path += '/' + name;
    if (!request.replaces_own && exists(folder, name) && !make_room(folder, prefix, request.record))
        return failed({"the name is taken"});
    if (const Outcome outcome = write_atomically(folder, name, finished_json(request.record), mode);
        !outcome.error.empty())
        return failed(outcome);
    link_array_name(folder, prefix, request.record);
    const std::string note = requeue_note_name(prefix, request.record.id.job);
    if (request.record.job_action == JobAction::requeued && !request.record.ended_at)
        write_atomically(folder, note, join(request.record.message, "\n"), mode);
    return {path, ""};
}

std::string serve(const TakeRequeueNote& request, UniqueFd /*none*/) {
    constexpr size_t longest_note = 16 << 10;
    const std::string path =
        request.is_report_dir
            ? request.directory + '/' + user_name(getuid()) + '/' + requeue_note_name("", request.job)
            : request.directory + '/' + requeue_note_name(working_directory_prefix, request.job);
    const UniqueFd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    // Of several steps, only one can remove it.
    if (status_of(file).st_uid != getuid() || unlink(path.c_str()) != 0) return "";
    return read_all(file.get(), longest_note).value_or("").substr(0, longest_note);
}

}  // namespace pmix_watch::worker
