#include <fmt/core.h>

#include "cli/summary/tally.h"
#include "model/names.h"

namespace pmix_watch::cli {
namespace {

// All are gauges, since they cover a sliding period. Labels are codes and node names, which need no escaping.
class Exposition {
public:
    void gauge(std::string_view name, std::string_view help) {
        name_ = "pmix_watch_" + std::string(name);
        text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help);
    }

    template <class Number>
    void gauge(std::string_view name, std::string_view help, Number value) {
        gauge(name, help);
        text_ += fmt::format("{} {}\n", name_, value);
    }

    void sample(std::string_view label, std::string_view which, uint64_t value) {
        text_ += fmt::format("{}{{{}=\"{}\"}} {}\n", name_, label, which, value);
    }

    const std::string& text() const { return text_; }

private:
    std::string name_;
    std::string text_;
};

}  // namespace

std::string prometheus_text(const Tally& tally, bool allows_kills, WallTime now) {
    Exposition out;
    out.gauge("steps", "Watched steps in the period.");
    for (const std::string_view verdict : words(names_of<Verdict>)) {
        const auto count = tally.verdicts.find(*named<Verdict>(verdict));
        out.sample("verdict", verdict, count == tally.verdicts.end() ? 0 : count->second);
    }
    out.gauge("stalls", "Steps that stalled.");
    for (const auto& [cause, stalls] : tally.stalls_by_cause) out.sample("cause", cause, stalls.steps);
    out.gauge("kills", "Steps that were killed.");
    for (const auto& [cause, stalls] : tally.stalls_by_cause) out.sample("cause", cause, stalls.killed);
    out.gauge("failures", "Steps that failed without a stall.");
    for (const auto& [cause, steps] : tally.failures_by_cause) out.sample("cause", cause, steps);
    out.gauge("saved_node_seconds", "Node time between kills and their jobs' time limits.",
              tally.saved_node_seconds());
    out.gauge("passed_stalls", "Stalls that ended by themselves.", tally.passed_stalls);
    out.gauge("would_kill", "Steps that reached a limit and were only warned.", tally.spared.steps);
    out.gauge("would_kill_recovered", "Those of them whose stall ended by itself.", tally.spared.recovered);
    out.gauge("would_save_node_seconds", "Node time that the rest hung past their limit.",
              tally.spared.node_seconds);
    out.gauge("unusual_node_suspicions", "Steps with a suspect on a node that has unusually many.");
    for (const SuspectNode& node : tally.suspect_nodes.unusual())
        out.sample("node", node.name, node.suspected);
    out.gauge("slow_node_steps", "Steps with a slow rank on a node that has unusually many.");
    for (const SuspectNode& node : tally.slow_nodes.unusual()) out.sample("node", node.name, node.suspected);
    out.gauge("kills_off", "1 if plugstack.conf on this host has kills=off.", allows_kills ? 0 : 1);
    out.gauge("skipped_files", "Files that could not be used as records.", tally.skipped_files);
    out.gauge("summary_timestamp_seconds", "When this summary was made.",
              now.time_since_epoch().count() / 1000);
    return out.text();
}

}  // namespace pmix_watch::cli
