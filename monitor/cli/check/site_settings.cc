#include "cli/check/site_settings.h"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cli/base/terminal.h"
#include "cli/check/problems.h"
#include "record/compose.h"

namespace pmix_watch::cli {
namespace {

using Names = std::optional<std::set<std::string>>;  // nothing if they cannot be looked up

Names names_from(const std::vector<std::string>& command) {
    const Output output = run_program(command, 30s);
    if (!output.succeeded) return std::nullopt;
    std::set<std::string> names;
    for (const std::string_view line : split(output.out, '\n')) names.emplace(trimmed(line));
    return names;
}

// Under PrivateData, sacctmgr lists only some accounts, without a word.
bool hides_accounts() {
    if (getuid() == 0) return false;
    const Output output = run_program({"sacctmgr", "show", "configuration"}, 30s);
    return std::ranges::any_of(split(output.out, '\n'), [](std::string_view line) {
        return line.starts_with("PrivateData") && contains(line, "accounts");
    });
}

// Slurm's names for a key of the policy. Each list is asked for once.
class Directory {
public:
    const Names& names_of(const std::string& key) {
        if (!lists_.contains(key)) lists_[key] = look_up(key);
        return lists_[key];
    }

    // Nothing if that cannot be told.
    std::optional<bool> has(const std::string& key, const std::string& name) {
        if (key == "user")
            return getpwnam(name.c_str()) != nullptr || getpwnam(lower_case(name).c_str()) != nullptr;
        const Names& names = names_of(key);
        return names ? std::optional(std::ranges::count(*names, lower_case(name), lower_case) > 0)
                     : std::nullopt;
    }

private:
    static Names look_up(const std::string& key) {
        if (key == "partition") return names_from({"sinfo", "--all", "--noheader", "--format=%R"});
        if (key == "account" && hides_accounts()) return std::nullopt;
        return names_from({"sacctmgr", "--noheader", "--parsable2", "show", key,
                           key == "qos" ? "format=name" : "format=account"});
    }

    std::map<std::string, Names> lists_;
};

Problems differences(const Trial& trial, const char* key, const std::string& ours, const std::string& what) {
    return problems_of(trial, [&](const NodeReport& report) {
        const std::string theirs = value_in(report, key);
        return theirs.empty() || theirs == ours ? "" : what + " there differs from this host's";
    });
}

Problems other_lines(const Site& site, const Trial& trial) {
    if (site.plugins.empty()) return {};
    return differences(trial, key::line_digest, digest_of_line(site), "the plugin's line");
}

Problems other_policies(const Site& site, const Trial& trial) {
    if (site.plugins.empty() || !site.policy.was_read) return {};
    return differences(trial, key::policy_digest, digest_of_policy(site), "the policy");
}

Results judge_stop(const Site& site, const Trial& trial) {
    Problems stopped = problems_of(trial, [](const NodeReport& report) {
        return value_in(report, key::kills_off).empty() ? "" : "kills=off is set, so no step there is killed";
    });
    if (stopped.empty() && !site.settings.allows_kills)
        stopped["kills=off is set on this host, but on none of the tested nodes"];
    return graded("kills", stopped, "take it off the plugin's line on every host once the trouble is over");
}

Results judge_policy(const Site& site, const Trial& trial) {
    Problems unread = problems_under(trial, key::policy_unread), errors;
    for (const std::string& error : site.policy.errors) (site.policy.was_read ? errors : unread)[error];

    Directory directory;
    std::set<std::string> unverified;
    for (const std::string& name : site.settings.partitions)
        if (const Names& known = directory.names_of("partition"); known && !known->contains(name))
            errors[fmt::format("{}: there is no partition {}", site.plugstack, name)];
    for (const PolicyLine& line : site.policy.lines)
        for (const auto& [key, names] : line.names)
            for (const std::string& name : names) {
                const auto exists = directory.has(key, name);
                if (!exists) unverified.insert(key + '=');
                if (exists == false)
                    errors[fmt::format("{} line {}: there is no {} {}", site.settings.policy, line.number,
                                       key, name)];
            }

    Results results =
        joined({graded("policy", errors, "correct the line"),
                graded("policy", unread, "put it on every host and let all read it, or run check as root"),
                graded("policy", other_policies(site, trial), "copy the right one to every host")});
    if (!unverified.empty())
        results.push_back(
            {Grade::skip, "policy",
             fmt::format("Slurm does not list the names for {}, so a misspelt one would go unnoticed; "
                         "that takes accounting, and under PrivateData root",
                         join({unverified.begin(), unverified.end()}, " and "))});
    if (results.empty() && (!site.settings.policy.empty() || !site.settings.partitions.empty()))
        results.push_back(
            {Grade::pass, "policy", "it parses, its names exist, and the tested nodes have the same"});
    return results;
}

Results judge_hook(const Site& site, const Trial& trial) {
    const Problems missing = problems_under(trial, key::hook_problem);
    if (!missing.empty()) return graded("hook", missing, "install it there, or correct the setting");
    if (!trial.tries_hook)
        return has_hook(site) ? Results{{Grade::skip, "hook", "on_stall was not run; add --hook to try it"}}
                              : Results();
    if (!trial.record || !trial.record->missing_nodes.empty())
        return {{Grade::skip, "hook", "its result needs every node's monitor and the step's record"}};
    return graded("hook", findings_of(*trial.record, Code::hook_failed),
                  "syslog there has what the hook printed", "on_stall exited with 0 on every node");
}

}  // namespace

Results judge_site(const Site& site, const Trial& trial) {
    return joined(
        {graded("settings", other_lines(site, trial), "copy the right plugstack.conf to every host"),
         judge_stop(site, trial), judge_policy(site, trial), judge_hook(site, trial)});
}

std::string policy_text(const Site& site, const Trial& trial) {
    if (site.plugins.empty()) return {};
    std::string every_step = site.settings.on_by_default ? "default=on" : "default=off";
    if (!site.settings.partitions.empty()) every_step += " partitions=" + join(site.settings.partitions, ",");
    for (const auto& [name, value] : settings_in_force(site.settings))
        if (name != "asked_by") every_step += fmt::format(" {}={}", name, value);
    if (!site.settings.allows_kills) every_step += " kills=off";
    std::vector<TableRow> rows = {{"every step", printable(every_step, 2000)}};
    for (const PolicyLine& line : site.policy.lines)
        rows.push_back({fmt::format("line {}", line.number), line.text()});
    const bool is_everywhere = !trial.reports.empty() && site.policy.was_read &&
                               other_lines(site, trial).empty() && other_policies(site, trial).empty() &&
                               problems_under(trial, key::policy_unread).empty();
    return fmt::format("\nPolicy {}, for steps that do not ask\n{}",
                       is_everywhere ? "in force" : "as this host has it", table(rows));
}

}  // namespace pmix_watch::cli
