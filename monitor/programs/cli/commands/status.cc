#include "wire/status.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/random.h>

#include <memory>

#include "base/text.h"
#include "base/unique_fd.h"
#include "programs/cli/base/times.h"
#include "programs/cli/commands/commands.h"
#include "programs/cli/show/story.h"
#include "programs/cli/show/text_report.h"
#include "slurm/api.h"

namespace pmix_watch::cli {
namespace {

constexpr Millis patience{30'000};
constexpr size_t largest_reply = 16 << 20;

struct StatusReply {
    std::vector<std::string> records;  // JSON, one for each running launch
    std::string error;                 // one sentence, if there are none
};

struct Listener {
    UniqueFd socket;
    status::Question question;
};

// Listens on the address by which this machine reaches the node.
std::optional<Listener> listen_for(const std::string& node) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
    addrinfo* remote = nullptr;
    if (getaddrinfo(slurm::address_of(node).c_str(), "1", &hints, &remote) != 0) return std::nullopt;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(remote, freeaddrinfo);
    // Connecting a datagram socket picks a route and sends nothing.
    const UniqueFd route(socket(remote->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_in6 storage{};  // its port is where sockaddr_in has it
    auto* local = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    if (connect(route.get(), remote->ai_addr, remote->ai_addrlen) != 0 ||
        getsockname(route.get(), local, &size) != 0)
        return std::nullopt;

    const auto [first, last] = slurm::callback_ports().value_or(std::pair<uint16_t, uint16_t>());
    Listener listener{UniqueFd(socket(remote->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0))};
    for (uint32_t port = first;; ++port) {
        storage.sin6_port = htons(static_cast<uint16_t>(port));
        if (bind(listener.socket.get(), local, size) == 0) break;
        if (port >= last) return std::nullopt;
    }
    char host[NI_MAXHOST];
    uint64_t secret[2];
    if (listen(listener.socket.get(), SOMAXCONN) != 0 ||
        getsockname(listener.socket.get(), local, &size) != 0 ||
        getnameinfo(local, size, host, sizeof host, nullptr, 0, NI_NUMERICHOST) != 0 ||
        getrandom(secret, sizeof secret, 0) != sizeof secret)
        return std::nullopt;
    listener.question = {host, ntohs(storage.sin6_port), fmt::format("{:016x}{:016x}", secret[0], secret[1])};
    return listener;
}

bool readable_before(const UniqueFd& fd, Instant deadline) {
    pollfd readable{fd.get(), POLLIN, 0};
    return poll(&readable, 1, static_cast<int>(elapsed(Clock::now(), deadline).count())) > 0;
}

std::optional<status::Reply> await_reply(const Listener& listener) {
    const Instant deadline = Clock::now() + patience;
    while (readable_before(listener.socket, deadline)) {
        const UniqueFd connection(accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
        std::string bytes;
        char block[65536];
        while (connection && bytes.size() <= largest_reply && readable_before(connection, deadline)) {
            const ssize_t size = read(connection.get(), block, sizeof block);
            if (size <= 0) break;
            bytes.append(block, size);
        }
        if (auto reply = decode<status::Reply>(bytes); reply && reply->token == listener.question.token)
            return reply;
    }
    return std::nullopt;
}

// Adds the step's records to `reply`, or says why there are none.
void ask_step(uint32_t job, uid_t owner, const slurm::RunningStep& step, StatusReply& reply) {
    const std::string id = fmt::format("{}.{}", job, slurm::step_name(step.step));
    const std::string node = NodeSet::parse(step.nodes).value_or(NodeSet()).at(0);
    const auto listener = listen_for(node);
    if (!listener) {
        reply.error = fmt::format("cannot open a port on which {} could answer", node);
        return;
    }
    if (!slurm::forward(node, status_socket_path(owner, {node, job, step.step}), encode(listener->question)))
        return;
    const auto answer = await_reply(*listener);
    if (!answer) {
        reply.error = fmt::format(
            "the monitor of step {} on {} did not answer; it must be able to connect to {} port {}", id, node,
            listener->question.host, listener->question.port);
        return;
    }
    if (!answer->refusal.empty()) reply.error = fmt::format("step {} {}", id, printable(answer->refusal));
    reply.records.insert(reply.records.end(), answer->records.begin(), answer->records.end());
}

// Asks the monitors of a running job, or of one of its steps, what the ranks do now.
StatusReply ask_status(uint32_t job, const std::optional<std::string>& step) {
    const auto state = slurm::job_state(job);
    const auto steps = slurm::running_steps(job);
    if (!steps) return {{}, "slurmctld does not answer"};
    if (!state) return {{}, fmt::format("there is no job {}", job)};
    if (!state->running) return {{}, fmt::format("job {} is not running", job)};
    if (getuid() != 0 && getuid() != state->uid)
        return {{}, fmt::format("job {} is not yours: only its owner and root may ask", job)};

    StatusReply reply;
    bool found = false;
    for (const slurm::RunningStep& running : *steps) {
        if (running.step == slurm::extern_step || (step && *step != slurm::step_name(running.step))) continue;
        found = true;
        ask_step(job, state->uid, running, reply);
    }
    const std::string what =
        step ? fmt::format("step {}.{}", job, printable(*step)) : fmt::format("job {}", job);
    if (!reply.records.empty())
        reply.error.clear();
    else if (!found)
        reply.error = what + (step ? " is not running" : " has no running step");
    else if (reply.error.empty())
        reply.error = what + " is not watched, or runs no launch just now";
    return reply;
}

// An array task runs under a job id of its own.
uint32_t raw_job_id(const JobSpec& job) {
    if (!job.tasks) return job.job;
    if (job.tasks->size() != 1) throw Failure(ExitCode::usage, "status takes one array task at a time");
    if (const auto id = parse_number<uint32_t>(trimmed(ask_controller(job, "%A")))) return *id;
    throw Failure(ExitCode::negative, fmt::format("job {} is not running", job.job_text()));
}

std::string status_text(const Record& record) {
    const std::string launch =
        fmt::format("\n{} on {}, started {} ago.\n", counted(record.rank_count, "rank"),
                    printable(record.nodes, 200), rounded_text(record.updated_at - record.started_at));
    return diagnosis_text(record) + advice_text(record) + launch;
}

}  // namespace

ExitCode status(const StatusOptions& options) {
    const JobSpec job = JobSpec::parse_or_fail(options.target);
    const StatusReply reply = ask_status(raw_job_id(job), job.step);
    if (reply.records.empty()) throw Failure(ExitCode::negative, reply.error);

    std::vector<std::string> reports;
    for (const std::string& json : reply.records) {
        try {
            const Record record = parse_record(json, Detail::everything);
            if (record.id.launch != job.launch.value_or(record.id.launch)) continue;
            reports.push_back(options.json ? ascii_json(json) : status_text(record));
        } catch (const BadRecord& bad) {
            note_skipped("an answer", bad.what());
        }
    }
    if (!reply.error.empty()) note(reply.error);
    if (reports.empty()) throw Failure(ExitCode::negative, fmt::format("no answer for {}", job.text()));
    print(join(reports, options.json ? "" : "\n"));
    return ExitCode::ok;
}

}  // namespace pmix_watch::cli
