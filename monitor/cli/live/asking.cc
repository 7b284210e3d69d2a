#include "cli/live/asking.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/random.h>

#include <memory>
#include <thread>

#include "base/text.h"
#include "base/unique_fd.h"
#include "cli/base/failure.h"
#include "cli/base/system.h"
#include "cli/records/accounting.h"
#include "cli/records/folder.h"
#include "slurm/api.h"
#include "slurm/jobs.h"

namespace pmix_watch::cli {
namespace {

constexpr Millis patience{30'000};
constexpr size_t largest_reply = 16 << 20;

struct Listener {
    UniqueFd socket;
    status::Question question;
};

// Listens on the address by which this machine reaches the node.
std::optional<Listener> listen_for(const std::string& node, const status::Question& wanted) {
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

    const auto [first, last] = slurm::configuration()
                                   .value_or(slurm::Configuration())
                                   .callback_ports.value_or(std::pair<uint16_t, uint16_t>());
    Listener listener{UniqueFd(socket(remote->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0))};
    for (uint32_t port = first;; ++port) {
        storage.sin6_port = htons(static_cast<uint16_t>(port));
        if (bind(listener.socket.get(), local, size) == 0) break;
        if (port >= last) return std::nullopt;
    }
    char host[NI_MAXHOST];
    if (listen(listener.socket.get(), SOMAXCONN) != 0 ||
        getsockname(listener.socket.get(), local, &size) != 0 ||
        getnameinfo(local, size, host, sizeof host, nullptr, 0, NI_NUMERICHOST) != 0)
        return std::nullopt;
    listener.question = {{host, ntohs(storage.sin6_port), wanted.token}, wanted.purpose, wanted.duration};
    return listener;
}

bool readable_before(const UniqueFd& fd, Instant deadline) {
    pollfd readable{fd.get(), POLLIN, 0};
    return poll(&readable, 1, static_cast<int>(elapsed(Clock::now(), deadline).count())) > 0;
}

std::optional<status::Reply> await_reply(const Listener& listener, Instant deadline) {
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
void ask_step(uint32_t job, uid_t owner, const slurm::RunningStep& step, const status::Question& wanted,
              StatusReply& reply) {
    const std::string id = fmt::format("{}.{}", job, slurm::step_name(step.step));
    const std::string node = NodeSet::listed(step.nodes).at(0);
    const auto listener = listen_for(node, wanted);
    if (!listener) return reply.unanswered.push_back("cannot open a port on which " + node + " could answer");
    // A monitor answers only once in a while, and drops what an operator asks too soon.
    const bool is_operator = getuid() != 0 && getuid() != owner;
    std::optional<status::Reply> answer;
    for (const Instant end = Clock::now() + patience;
         (!answer || (!answer->refusal.empty() && answer->refusal != status::already_sampled)) &&
         Clock::now() < end;) {
        if (answer) std::this_thread::sleep_for(status::least_interval / 4);
        if (!slurm::forward(node, status_socket_path(owner, {node, job, step.step}),
                            status::bytes_of(listener->question)))
            return;
        answer = await_reply(*listener, is_operator ? Clock::now() + 2 * status::least_interval : end);
    }
    if (!answer)
        return reply.unanswered.push_back(fmt::format(
            "the monitor of step {} on {} did not answer; it must be able to connect to {} port {}", id, node,
            listener->question.host, listener->question.port));
    if (!answer->refusal.empty())
        reply.unanswered.push_back(fmt::format("step {} {}", id, printable(answer->refusal)));
    reply.records.insert(reply.records.end(), answer->records.begin(), answer->records.end());
}

}  // namespace

status::Question new_question() {
    uint64_t secret[2];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        throw Failure(ExitCode::trouble, "cannot make a secret: " + error_text());
    return {{.token = fmt::format("{:016x}{:016x}", secret[0], secret[1])}};
}

StatusReply ask_monitors(uint32_t job, const std::optional<std::string>& step,
                         const status::Question& question) {
    const auto state = slurm::job_state(job);
    const auto steps = slurm::running_steps(job);
    if (!steps) return {{}, "slurmctld does not answer"};
    if (!state) return {{}, fmt::format("there is no job {}", job)};
    if (!state->running) return {{}, fmt::format("job {} is not running", job)};
    if (getuid() != 0 && getuid() != state->uid && !slurm::may_inspect(job))
        return {{},
                fmt::format("job {} is not yours: only its owner, root and Slurm's operators may ask", job)};

    StatusReply reply;
    bool found = false;
    for (const slurm::RunningStep& running : *steps) {
        if (running.step == slurm::extern_step || (step && *step != slurm::step_name(running.step))) continue;
        found = true;
        ask_step(job, state->uid, running, question, reply);
    }
    const std::string what =
        step ? fmt::format("step {}.{}", job, printable(*step)) : fmt::format("job {}", job);
    if (!found)
        reply.error = what + (step ? " is not running" : " has no running step");
    else if (reply.records.empty() && reply.unanswered.empty())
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

std::vector<std::pair<Record, std::string>> records_in(const StatusReply& reply, const JobSpec& job) {
    std::vector<std::pair<Record, std::string>> records;
    for (const std::string& json : reply.records) try {
            Record record = parse_record(json, Detail::everything);
            if (record.id.launch == job.launch.value_or(record.id.launch))
                records.emplace_back(std::move(record), json);
        } catch (const BadRecord& bad) {
            note_skipped("an answer", bad.what());
        }
    return records;
}

}  // namespace pmix_watch::cli
