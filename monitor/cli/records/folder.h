// The folders that hold records, and the checks on a file in one. Their owners may be hostile, so a folder is
// opened once and no link in it is followed.
#pragma once

#include <dirent.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "record/reader.h"

namespace pmix_watch::cli {

// A place to look: report_dir with a folder for each user, or a working directory.
struct Root {
    std::string path;
    bool is_report_dir = true;
};

// The named directory, or else the site's report_dir or the current directory, and this host's fallback.
std::vector<Root> find_roots(const std::string& named_dir);
std::string describe_roots(const std::vector<Root>& roots);

struct StoredRecord {
    Record record;
    std::string path;
    std::string json;
};

class Folder {
public:
    struct Entry {
        std::string name;
        unsigned char type = DT_UNKNOWN;
    };

    // Null, with errno set, if it cannot be read. An empty `user` gives the root itself.
    static std::shared_ptr<Folder> open(const Root& root, const std::string& user);

    int fd() const { return dirfd(stream_.get()); }
    std::string path_of(const std::string& name) const { return path_ + '/' + name; }
    const std::string& prefix() const { return prefix_; }  // that its records' names have

    // Either the names with a dot in front, or the others.
    std::optional<Entry> next_entry(bool hidden = false);
    bool has(const std::string& name) const { return modified_at(name).has_value(); }
    std::optional<WallTime> modified_at(const std::string& name) const;
    std::string link_target(const std::string& name) const;  // the name itself, unless it is a link
    StoredRecord load(const std::string& name, Detail detail) const;

private:
    std::unique_ptr<DIR, int (*)(DIR*)> stream_{nullptr, closedir};
    std::string path_;
    std::string user_;
    std::string prefix_;
};

std::vector<std::string> user_folders(const Root& root);

// A file that the user named, which may be a copy from a ticket. "-" is standard input.
StoredRecord load_named_file(const std::string& path);

void note_skipped(const std::string& path, std::string_view cause);

}  // namespace pmix_watch::cli
