#include "cli/records/lookup.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cli/base/system.h"

namespace pmix_watch::cli {
namespace {

constexpr size_t small_folder = 512;  // entries; listing so few is cheaper than guessing
// How many numbers in a row may lack a record before guessing stops.
constexpr uint32_t step_gap = 256, launch_gap = 16, run_gap = 4;

enum class Effort : uint8_t { usual_name, bounded, whole_listing };

// Calls `exists` with rising numbers until `gap` of them in a row have failed.
template <class Exists>
void count_up(uint32_t first, uint32_t gap, Exists exists) {
    for (uint32_t number = first, misses = 0; misses < gap; ++number)
        misses = exists(number) ? 0 : misses + 1;
}

// Collects the names in one folder that may be the job's.
class NameSearch {
public:
    NameSearch(Folder& folder, const JobSpec& job, const Accounting& accounting, Effort effort)
        : folder_(folder), job_(job) {
        if (list(effort == Effort::whole_listing ? SIZE_MAX : small_folder)) return;
        guess_steps(job.job_text());
        if (job.component != 0) guess_steps(std::to_string(job.job + job.component));
        for (const AccountingLine& line : accounting)
            if (line.raw_id.step && line.raw_id.step == job.step.value_or(*line.raw_id.step))
                guess_launches(line.raw_id.text());
    }

    const std::set<std::string>& names() const { return names_; }

private:
    // Returns whether that was the whole folder.
    bool list(size_t most_entries) {
        for (size_t count = 0; count < most_entries; ++count) {
            const auto entry = folder_.next_entry();
            if (!entry) return true;
            const auto name = RecordName::parse(entry->name);
            if (name && (name->id.job == job_.job || name->id.job == job_.job + job_.component) &&
                name->id.step == job_.step.value_or(*name->id.step))
                guess(entry->name);
        }
        return false;
    }

    bool guess(const std::string& name) {
        if (!folder_.has(name)) return false;
        const std::string target = folder_.link_target(name);
        if (!folder_.has(target) || !names_.insert(target).second) return true;
        const std::string stem = target.substr(0, target.rfind(".json"));
        count_up(0, run_gap, [&](uint32_t run) {
            const std::string earlier = fmt::format("{}.run{}.json", stem, run);
            if (folder_.has(earlier)) names_.insert(earlier);
            return names_.contains(earlier);
        });
        return true;
    }

    bool guess_launches(const std::string& step_id) {
        const std::string stem = folder_.prefix() + step_id;
        const bool found = guess(stem + ".json");
        if (found || job_.step || !parse_number<uint32_t>(split(step_id, '.').back()))
            count_up(1, launch_gap,
                     [&](uint32_t launch) { return guess(fmt::format("{}.{}.json", stem, launch)); });
        if (job_.launch) guess(fmt::format("{}.{}.json", stem, *job_.launch));
        return found;
    }

    void guess_steps(const std::string& job_id) {
        if (job_.step) {
            guess_launches(job_id + '.' + *job_.step);
            return;
        }
        guess_launches(job_id + ".batch");
        guess_launches(job_id + ".interactive");
        count_up(0, step_gap,
                 [&](uint32_t step) { return guess_launches(fmt::format("{}.{}", job_id, step)); });
    }

    Folder& folder_;
    const JobSpec& job_;
    std::set<std::string> names_;
};

// Whether the folder has one of the names that most jobs' records begin with.
bool has_usual_name(const Folder& folder, const JobSpec& job) {
    const auto has_step = [&](const std::string& step) {
        return folder.has(fmt::format("{}{}.{}.json", folder.prefix(), job.job_text(), step));
    };
    return job.step ? has_step(*job.step) : has_step("0") || has_step("1") || has_step("batch");
}

// Any user can write a record with any job id into their own folder.
bool is_by_the_owner(const Record& record, const Accounting& accounting) {
    return accounting.empty() || accounting.front().user.empty() ||
           std::ranges::any_of(accounting, [&](const AccountingLine& line) {
               return line.user == record.user || line.user == std::to_string(record.uid);
           });
}

struct Lookup {
    const std::vector<Root>& roots;
    const JobSpec& job;
    const Accounting& accounting;
    std::vector<FoundRecord> found;
    std::set<std::string> tried_paths;

    void search(const Root& root, const std::string& user, Effort effort) {
        const auto folder = Folder::open(root, user);
        if (!folder || (effort == Effort::usual_name && !has_usual_name(*folder, job))) return;
        const NameSearch search(*folder, job, accounting, effort);
        for (const std::string& name : search.names()) {
            if (!tried_paths.insert(folder->path_of(name)).second) continue;
            try {
                FoundRecord record{folder->load(name, Detail::everything),
                                   RecordName::parse(name).value_or(RecordName{}).earlier_run};
                if (!job.matches(record.record)) continue;
                if (!is_by_the_owner(record.record, accounting))
                    throw BadRecord(fmt::format("foreign: it is {}'s, and the job is {}'s",
                                                record.record.user, accounting.front().user));
                found.push_back(std::move(record));
            } catch (const BadRecord& bad) {
                note_skipped(folder->path_of(name), bad.what());
            }
        }
    }

    void search_owner(const std::string& owner, Effort effort) {
        if (!found.empty()) return;
        for (const Root& root : roots) search(root, root.is_report_dir ? owner : "", effort);
    }

    void search_others(const std::string& owner, Effort effort) {
        if (!found.empty()) return;
        for (const Root& root : roots) {
            if (root.is_report_dir) search(root, "", effort);
            for (const std::string& user : user_folders(root))
                if (user != owner) search(root, user, effort);
        }
    }
};

auto order_of(const FoundRecord& found) {
    const Record& record = found.record;
    return std::tuple(record.array, record.id.job, !found.earlier_run, record.started_at, record.id.launch);
}

}  // namespace

std::vector<FoundRecord> look_up(const std::vector<Root>& roots, const JobSpec& job,
                                 const Accounting& accounting) {
    const bool owner_is_known = !accounting.empty() && !accounting.front().user.empty();
    const std::string owner = owner_is_known ? accounting.front().user : user_name(getuid());
    Lookup lookup{roots, job, accounting};
    // The likely owner first, so that another user's record of the same name does not get in the way.
    lookup.search_owner(owner, Effort::bounded);
    lookup.search_others(owner, Effort::usual_name);
    lookup.search_others(owner, Effort::bounded);
    const bool names_are_certain = job.step && (!job.tasks || job.tasks->size() == 1);
    if (!names_are_certain) {
        lookup.search_owner(owner, Effort::whole_listing);
        lookup.search_others(owner, Effort::whole_listing);
    }
    std::stable_sort(lookup.found.begin(), lookup.found.end(),
                     [](const auto& left, const auto& right) { return order_of(left) < order_of(right); });
    return std::move(lookup.found);
}

}  // namespace pmix_watch::cli
