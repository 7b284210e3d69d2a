// The task that `pmix-watch check` runs on each node: pmix-watch-probe SECONDS survey|wireup
#include <fmt/core.h>
#include <pmix.h>
#include <unistd.h>

#include <thread>

#include "base/text.h"
#include "programs/cli/base/system.h"
#include "programs/cli/probe/survey.h"

namespace pmix_watch::cli {
namespace {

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
