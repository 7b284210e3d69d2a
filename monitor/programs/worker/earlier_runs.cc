#include "programs/worker/earlier_runs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "record/paths.h"

namespace pmix_watch::worker {
namespace {

namespace fs = std::filesystem;

constexpr off_t longest_excerpt = 64 << 10;
constexpr size_t longest_ledger = 4096;

bool can_create(const fs::path& file) {
    return access(file.parent_path().c_str(), W_OK | X_OK) == 0;
}

// Until the next run starts, people look for the output where it was.
void leave_excerpt(const std::string& kept, const std::string& in_place) {
    const UniqueFd whole(open(kept.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    if (fstat(whole.get(), &status) != 0) return;
    const UniqueFd excerpt(open(in_place.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    fchmod(excerpt.get(), status.st_mode & 0777);
    if (status.st_size > longest_excerpt) {
        write_all(excerpt.get(), "pmix-watch: this is only the end of " + printable(kept, 4096) + '\n');
        lseek(whole.get(), -longest_excerpt, SEEK_END);
    }
    write_all(excerpt.get(), read_all(whole.get(), longest_excerpt).value_or(""));
}

UniqueFd open_ledger(const std::string& path, int flags) {
    UniqueFd file(open(path.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    struct stat status {};
    const bool is_own =
        fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == getuid();
    return is_own ? std::move(file) : UniqueFd();
}

}  // namespace

std::optional<std::string> plan_to_keep_output(const slurm::WholeJob& job, JobPlan& plan) {
    for (const std::string& name : job.output_files) {
        std::error_code error;
        const fs::path file = fs::canonical(name, error);
        if (error) plan.unreachable_output = name;
        if (!fs::is_regular_file(file, error)) continue;
        if (!can_create(file)) return name;
        // Another job with the same file may have taken the plain name.
        std::string kept = fmt::format("{}.run{}", file.string(), job.restarts);
        for (unsigned other = 1; fs::exists(kept, error); ++other)
            kept = fmt::format("{}.run{}.{}", file.string(), job.restarts, other);
        plan.kept_output[file] = kept;
    }
    return std::nullopt;
}

// The script's descriptors follow the file. Another launch of the job may have moved it just now.
void set_output_aside(const JobPlan& plan) {
    for (const auto& [file, kept] : plan.kept_output)
        if (access(kept.c_str(), F_OK) != 0 && rename(file.c_str(), kept.c_str()) == 0)
            leave_excerpt(kept, file);
}

void put_output_back(const JobPlan& plan) {
    for (const auto& [file, kept] : plan.kept_output) rename(kept.c_str(), file.c_str());
}

void count_own_requeues(const slurm::WholeJob& job, const std::string& report_dir, JobPlan& plan) {
    // The next run may be on other nodes, which do not have this one's spool.
    const bool is_shared = !report_dir.empty() && report_dir != fallback_report_dir;
    const fs::path path =
        is_shared ? fs::path(report_dir) / user_name(getuid()) / requeue_ledger_name("", job.leader)
                  : fs::path(job.work_dir) / requeue_ledger_name(working_directory_prefix, job.leader);
    plan.ledger = path;
    const UniqueFd ledger = open_ledger(path, O_RDONLY);
    std::set<uint32_t> runs;
    const std::string text = read_all(ledger.get(), longest_ledger).value_or("");
    for (const std::string_view word : words(text))
        if (const auto run = parse_number<uint32_t>(word); run && *run < job.restarts) runs.insert(*run);
    // The user's folder may come only with the first record.
    const bool can_begin = can_create(fs::exists(path.parent_path()) ? path : path.parent_path());
    const bool is_kept = ledger ? !runs.empty() : can_begin && !fs::exists(fs::symlink_status(path));
    plan.own_requeues = is_kept ? static_cast<uint32_t>(runs.size()) : job.restarts;
}

void enter_requeue(const JobPlan& plan) {
    // An earlier job may have had the same id.
    const UniqueFd ledger = open_ledger(plan.ledger, O_WRONLY | O_CREAT | O_APPEND);
    if (plan.restarts > 0 || ftruncate(ledger.get(), 0) == 0)
        write_all(ledger.get(), std::to_string(plan.restarts) + '\n');
}

}  // namespace pmix_watch::worker
