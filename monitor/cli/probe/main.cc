// The task that `pmix-watch check` runs on each node: pmix-watch-probe SECONDS survey|wireup
#include <fmt/core.h>
#include <pmix.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <array>
#include <set>
#include <thread>

#include "base/hosts.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "cli/base/lists.h"
#include "cli/base/site.h"
#include "cli/base/system.h"
#include "cli/check/reports.h"
#include "model/node_set.h"

namespace pmix_watch::cli {
namespace {

// Each node looks up the first node and so many neighbours, to spare the name server in a large allocation.
constexpr uint64_t most_neighbours = 16;

std::vector<std::string> sorted_addresses_of(const std::string& name) {
    return sorted_unique(addresses_of(name, Family::ipv4));
}

std::string own_name_problem() {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    const auto addresses = sorted_addresses_of(host.data());
    if (addresses.empty()) return "its own host name has no IPv4 address";
    for (const std::string& address : addresses) {
        if (is_loopback(address)) return "its own host name resolves to loopback, " + address;
        if (const std::string name = wrong_reverse_name(address, Family::ipv4); !name.empty())
            return fmt::format("its address {} is named {}, which does not resolve back to it", address,
                               name);
    }
    return {};
}

void add_addresses(const std::string& node, NodeReport& report) {
    const NodeSet nodes = NodeSet::parse(variable("SLURM_STEP_NODELIST")).value_or(NodeSet(node));
    const uint64_t own = nodes.index_of(node).value_or(0);
    std::set<std::string> names = {nodes.at(0)};
    for (uint64_t next = 0; next < std::min(nodes.size(), most_neighbours); ++next)
        names.insert(nodes.at((own + next) % nodes.size()));
    for (const std::string& name : names)
        report[std::string(key::address_of) + name] = join(sorted_addresses_of(name), " and ");
}

std::string write_problem(const std::string& folder) {
    std::string path = folder + "/.check-XXXXXX";
    const UniqueFd file(mkstemp(path.data()));
    std::string problem;
    if (!file || write(file.get(), "\n", 1) != 1 || fsync(file.get()) != 0)
        problem = fmt::format("cannot write in {}: {}", folder, error_text());
    if (file) unlink(path.c_str());
    return problem;
}

std::string report_dir_problem(const std::string& dir) {
    struct statvfs space {};
    if (statvfs((dir + "/.").c_str(), &space) != 0) return dir + ": " + error_text();
    const std::string folder = dir + '/' + user_name(getuid());
    struct stat status {};
    if (lstat(folder.c_str(), &status) == 0)
        return status.st_uid == getuid() ? write_problem(folder) : folder + " belongs to somebody else";
    // The monitor makes the user's folder as root, which only the step's record can prove.
    if ((space.f_flag & ST_RDONLY) != 0) return dir + " is read-only";
    return space.f_blocks > 0 && space.f_bavail == 0 ? dir + " is full" : "";
}

// What a task can learn of its node without PMIx: the plugin, its settings, report_dir and names.
NodeReport survey_node(const std::string& node) {
    const Site site = find_site();
    const std::string& report_dir = site.settings.report_dir;
    NodeReport report = {
        {key::step, variable("SLURM_JOB_ID") + '.' + variable("SLURM_STEP_ID")},
        {key::version, variable("SLURM_PMIX_WATCH_VERSION")},
        {key::report_dir, report_dir},
        {key::report_dir_problem, report_dir.empty() ? "" : report_dir_problem(report_dir)},
        {key::line_digest, site.plugins.empty() ? "" : digest_of_line(site)},
        {key::kills_off, site.settings.allows_kills ? "" : "yes"},
        {key::policy_digest, site.plugins.empty() || !site.policy.was_read ? "" : digest_of_policy(site)},
        {key::policy_unread, site.policy.was_read ? "" : site.policy.errors.front()},
        {key::hook_problem, hook_problem(site)},
        {key::name_problem, variable("SLURM_STEP_NUM_NODES") == "1" ? "" : own_name_problem()},
    };
    if (report[key::version].empty()) report[key::not_loaded] = plugin_problem(site);
    if (variable("SLURM_PROCID") == "0") report[key::step_nodes] = variable("SLURM_STEP_NODELIST");
    add_addresses(node, report);
    return report;
}

// PMIx keeps keys that begin with its name for itself.
constexpr const char* greeting_key = "watch.greeting";

// At once, so that it survives a hang or a kill in the next call.
void say(std::string_view key, std::string_view value) {
    fputs(report_line(variable("SLURMD_NODENAME"), key, value).c_str(), stdout);
    fflush(stdout);
}

std::string greeting_of(pmix_rank_t rank) {
    return fmt::format("hello from rank {}", rank);
}

class Client {
public:
    pmix_status_t init() { return PMIx_Init(&self_, nullptr, 0); }

    pmix_status_t put() const {
        std::string greeting = greeting_of(self_.rank);
        pmix_value_t value{.type = PMIX_STRING, .data = {.string = greeting.data()}};
        const pmix_status_t status = PMIx_Put(PMIX_GLOBAL, greeting_key, &value);
        return status == PMIX_SUCCESS ? PMIx_Commit() : status;
    }

    static pmix_status_t fence() {
        pmix_info_t collect{.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data = {.flag = true}}};
        return PMIx_Fence(nullptr, 0, &collect, 1);
    }

    // From the next node, so that each node's data is shown to have crossed the network.
    pmix_status_t get() const {
        pmix_proc_t peer = self_;
        peer.rank =
            (self_.rank + 1) % parse_number<pmix_rank_t>(variable("SLURM_STEP_NUM_TASKS")).value_or(1);
        pmix_value_t* value = nullptr;
        const pmix_status_t status = PMIx_Get(&peer, greeting_key, nullptr, 0, &value);
        if (status != PMIX_SUCCESS) return status;
        const bool intact = value->type == PMIX_STRING && value->data.string == greeting_of(peer.rank);
        return intact ? PMIX_SUCCESS : PMIX_ERR_UNPACK_FAILURE;
    }

private:
    pmix_proc_t self_{};
};

template <class Call>
bool timed(const char* name, Call call) {
    const Instant start = Clock::now();
    const pmix_status_t status = call();
    if (status == PMIX_SUCCESS)
        say(name, std::to_string((Clock::now() - start) / std::chrono::microseconds(1)));
    else
        say(key::pmix_error, PMIx_Error_string(status));
    return status == PMIX_SUCCESS;
}

bool wire_up() {
    // Without a server, PMIx_Init would succeed as a singleton.
    if (variable("PMIX_NAMESPACE").empty()) {
        say(key::pmix_error, "Slurm started no PMIx server");
        return false;
    }
    // Slurm 22.05 rejects a fence from another node while its own is still starting tasks. MPI is never so
    // quick.
    std::this_thread::sleep_for(Millis(500));
    Client client;
    const auto& [init, put, fence, get] = key::pmix_calls;
    const bool done = timed(init, [&] { return client.init(); }) &&
                      timed(put, [&] { return client.put(); }) && timed(fence, Client::fence) &&
                      timed(get, [&] { return client.get(); });
    return done && PMIx_Finalize(nullptr, 0) == PMIX_SUCCESS;
}

}  // namespace
}  // namespace pmix_watch::cli

int main(int argc, char** argv) try {
    using namespace pmix_watch::cli;
    const auto seconds = argc == 3 ? pmix_watch::parse_number<unsigned>(argv[1]) : std::nullopt;
    if (!seconds) {
        fputs("pmix-watch-probe is a part of `pmix-watch check`; run that instead\n", stderr);
        return 2;
    }
    alarm(*seconds);
    for (const auto& [name, value] : survey_node(variable("SLURMD_NODENAME"))) say(name, value);
    say(key::surveyed, "");
    return std::string_view(argv[2]) != "wireup" || wire_up() ? 0 : 1;
} catch (const std::exception& error) {
    fprintf(stderr, "pmix-watch-probe: %s\n", error.what());
    return 1;
}
