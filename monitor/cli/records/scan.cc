#include "cli/records/scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>
#include <mutex>

#include "cli/base/system.h"
#include "cli/base/terminal.h"

namespace pmix_watch::cli {
namespace {

constexpr size_t batch_size = 64;
constexpr unsigned thread_count = 4;                    // hides a network file system's delay, too
constexpr Millis clock_slack = std::chrono::hours(24);  // between a file server and a node

struct Batch {
    std::shared_ptr<Folder> folder;
    std::vector<std::string> names;
};

// Hands out the names of record files, folder by folder, so that memory does not grow with their number.
class Scan {
public:
    Scan(const std::vector<Root>& roots, const Selection& selection) : selection_(selection) {
        for (const Root& root : roots) {
            pending_.emplace_back(root, "");
            if (!root.is_report_dir) continue;
            for (const std::string& user : selection.users.empty() ? user_folders(root) : selection.users)
                pending_.emplace_back(root, user);
        }
    }

    void work(const Visit& visit) {
        for (Batch batch = next_batch(); batch.folder; batch = next_batch())
            for (const std::string& name : batch.names) read(*batch.folder, name, visit);
    }

    uint64_t finish() const {
        if (closed_folders_ > 0 && selection_.jobs.empty())
            note(fmt::format("left out {} that you may not read", counted(closed_folders_, "user folder")));
        return skipped_;
    }

private:
    void read(const Folder& folder, const std::string& name, const Visit& visit) {
        if (selection_.start && folder.modified_at(name) < *selection_.start - clock_slack) return;
        try {
            const StoredRecord stored = folder.load(name, Detail::outline);
            if (!selection_.matches(stored.record)) return;
            const std::lock_guard lock(mutex_);
            visit(folder, name, stored.record);
        } catch (const BadRecord& bad) {
            if (!folder.has(name)) return;  // pruned meanwhile
            const std::lock_guard lock(mutex_);
            note_skipped(folder.path_of(name), bad.what());
            ++skipped_;
        }
    }

    Batch next_batch() {
        const std::lock_guard lock(mutex_);
        while (!current_ && !pending_.empty()) open_next_folder();
        Batch batch{current_};
        while (current_ && batch.names.size() < batch_size) {
            auto entry = current_->next_entry();
            if (!entry)
                current_.reset();
            else if (entry->type != DT_LNK && entry->name.starts_with(current_->prefix()) &&
                     entry->name.ends_with(".json"))
                batch.names.push_back(std::move(entry->name));
        }
        progress_.advance(batch.names.size());
        return batch;
    }

    void open_next_folder() {
        const auto& [root, user] = pending_.front();
        current_ = Folder::open(root, user);
        if (!current_ && !user.empty() && errno == EACCES)
            ++closed_folders_;
        else if (!current_ && !user.empty() && errno != ENOENT)
            note_skipped(root.path + '/' + user, error_text());
        pending_.pop_front();
    }

    const Selection& selection_;
    std::mutex mutex_;
    std::deque<std::pair<Root, std::string>> pending_;
    std::shared_ptr<Folder> current_;
    Progress progress_;
    uint64_t skipped_ = 0;
    uint64_t closed_folders_ = 0;
};

}  // namespace

uint64_t scan_records(const std::vector<Root>& roots, const Selection& selection, const Visit& visit) {
    Scan scan(roots, selection);
    std::vector<std::future<void>> workers(thread_count);
    // Deferred is the fallback on a login node whose limit on threads is used up.
    for (auto& worker : workers)
        worker = std::async(std::launch::async | std::launch::deferred, [&] { scan.work(visit); });
    for (auto& worker : workers) worker.get();
    return scan.finish();
}

}  // namespace pmix_watch::cli
