#include "programs/cli/probe/survey.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <array>
#include <set>

#include "base/text.h"
#include "base/unique_fd.h"
#include "model/node_set.h"
#include "programs/cli/base/system.h"
#include "programs/cli/check/plugin_file.h"

namespace pmix_watch::cli {
namespace {

// Each node looks up the first node and so many neighbours, to spare the name server in a large allocation.
constexpr uint64_t most_neighbours = 16;

std::set<std::string> addresses_of(const std::string& name) {
    const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    std::set<std::string> addresses;
    if (getaddrinfo(name.c_str(), nullptr, &hints, &found) != 0) return addresses;
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next)
        addresses.insert(inet_ntoa(reinterpret_cast<const sockaddr_in*>(each->ai_addr)->sin_addr));
    freeaddrinfo(found);
    return addresses;
}

std::string reverse_name(const std::string& address) {
    const sockaddr_in place{.sin_family = AF_INET, .sin_addr = {inet_addr(address.c_str())}};
    std::array<char, NI_MAXHOST> name{};
    getnameinfo(reinterpret_cast<const sockaddr*>(&place), sizeof place, name.data(), name.size(), nullptr, 0,
                NI_NAMEREQD);
    return name.data();
}

std::string own_name_problem() {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    const std::set<std::string> addresses = addresses_of(host.data());
    if (addresses.empty()) return "its own host name has no IPv4 address";
    for (const std::string& address : addresses) {
        if (address.starts_with("127.")) return "its own host name resolves to loopback, " + address;
        const std::string name = reverse_name(address);
        if (!name.empty() && !addresses_of(name).contains(address))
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
    for (const std::string& name : names) {
        const std::set<std::string> addresses = addresses_of(name);
        report[std::string(key::address_of) + name] = join({addresses.begin(), addresses.end()}, " and ");
    }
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

}  // namespace

NodeReport survey_node(const std::string& node) {
    const Site site = find_site();
    const std::string& report_dir = site.settings.report_dir;
    NodeReport report = {
        {key::step, variable("SLURM_JOB_ID") + '.' + variable("SLURM_STEP_ID")},
        {key::version, variable("SLURM_PMIX_WATCH_VERSION")},
        {key::report_dir, report_dir},
        {key::report_dir_problem, report_dir.empty() ? "" : report_dir_problem(report_dir)},
        {key::name_problem, variable("SLURM_STEP_NUM_NODES") == "1" ? "" : own_name_problem()},
    };
    if (report[key::version].empty()) report[key::not_loaded] = plugin_problem(site);
    if (variable("SLURM_PROCID") == "0") report[key::step_nodes] = variable("SLURM_STEP_NODELIST");
    add_addresses(node, report);
    return report;
}

}  // namespace pmix_watch::cli
