#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>

#include <map>
#include <memory>
#include <mutex>

#include "base/unique_fd.h"

namespace pmix_watch {

namespace {

thread_local int failure = 0;

void note_errno() {
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EIO) failure = errno;
}

}  // namespace

int read_failure() {
    return failure;
}

void forget_read_failure() {
    failure = 0;
}

std::optional<std::string> read_all(int fd, size_t limit) {
    std::string text;
    char block[16384];
    while (text.size() <= limit) {
        const ssize_t size = read(fd, block, sizeof block);
        if (size < 0) note_errno();
        if (size < 0) return std::nullopt;
        if (size == 0) break;
        text.append(block, size);
    }
    return text;
}

std::string read_file(const std::string& path, size_t limit) {
    const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) note_errno();
    return file ? read_all(file.get(), limit).value_or("") : "";
}

bool write_all(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = write(fd, bytes.data(), bytes.size());
        pollfd writable{fd, POLLOUT, 0};
        if (written < 0 && (errno != EAGAIN || poll(&writable, 1, -1) < 0)) return false;
        bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
    return true;
}

std::vector<std::string> list_directory(const std::string& path, size_t limit) {
    const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
    if (!directory) note_errno();
    std::vector<std::string> names;
    for (const dirent* entry = nullptr;
         directory && names.size() < limit && (entry = readdir(directory.get())) != nullptr;)
        if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
    return names;
}

std::optional<std::string> account_name(uid_t uid) {
    static std::mutex mutex;
    static std::map<uid_t, std::optional<std::string>> known;
    const std::lock_guard lock(mutex);
    const auto [place, is_new] = known.try_emplace(uid);
    if (const passwd* account = is_new ? getpwuid(uid) : nullptr) place->second = account->pw_name;
    return place->second;
}

std::string user_name(uid_t uid) {
    const std::string name = account_name(uid).value_or("");
    return name.empty() || name[0] == '.' || name.find('/') != std::string::npos ? std::to_string(uid) : name;
}

}  // namespace pmix_watch
