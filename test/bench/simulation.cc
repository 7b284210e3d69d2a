// bench_simulation CASE NODES RANKS_PER_NODE MICROS_PER_MESSAGE MICROS_PER_KIB MILLIS_TO_LOOK SHARED_CORES
// Takes a hung step from the lead's first question to its record, and prints the cost as JSON. The tree, the
// merging, the encoding and the judge are the real ones, and their processor time is added to the virtual
// clock. CASE is block, cyclic, silent (cyclic, and 1% of the nodes do not answer) or distinct (no two equal
// stacks).
#include <fmt/core.h>

#include <cstdlib>
#include <ctime>

#include "base/text.h"
#include "judge/query.h"
#include "record/history.h"
#include "record/writer.h"
#include "simulated_step.h"
#include "steps.h"

namespace {

// Each block remembers whether the lead asked for it.
struct alignas(std::max_align_t) BlockHeader {
    size_t leads_bytes;
};
bool lead_runs = false;
size_t lead_bytes = 0, lead_peak = 0;

}  // namespace

[[gnu::noinline]] void* operator new(size_t size) {
    auto* header = static_cast<BlockHeader*>(std::malloc(sizeof(BlockHeader) + size));
    if (header == nullptr) throw std::bad_alloc();
    lead_bytes += header->leads_bytes = lead_runs ? sizeof(BlockHeader) + size : 0;
    lead_peak = std::max(lead_peak, lead_bytes);
    return header + 1;
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
    if (block == nullptr) return;
    BlockHeader* header = static_cast<BlockHeader*>(block) - 1;
    lead_bytes -= header->leads_bytes;
    std::free(header);
}

void operator delete(void* block, size_t /*size*/) noexcept {
    operator delete(block);
}

namespace pmix_watch {
namespace {

struct HungStep {
    std::string_view kind;
    uint32_t nodes;
    uint32_t per_node;

    uint32_t rank_at(size_t node, uint32_t slot) const {
        return static_cast<uint32_t>(kind == "cyclic" || kind == "silent" ? slot * size_t{nodes} + node
                                                                          : node * per_node + slot);
    }
    size_t culprits_node() const { return nodes * 2 / 3; }
    uint32_t culprit() const { return rank_at(culprits_node(), per_node / 2); }

    // One rank sleeps, those of the first node wait in a receive, and the rest in an allreduce.
    View view_of(size_t node) const {
        const std::string name = node_of(node);
        View view{.nodes = NodeSet(name), .rank_count = uint64_t{nodes} * per_node, .clocks = {1h, 1h, 0ms}};
        for (uint32_t slot = 0; slot < per_node; ++slot) {
            const uint32_t rank = rank_at(node, slot);
            Condition condition =
                rank == culprit() ? asleep() : waiting(node == 0 ? "MPI_Recv" : "MPI_Allreduce");
            for (uint32_t depth = 0; depth < 8; ++depth)
                condition.stack.push_back({"solver::advance_one_level", "solver.cc",
                                           depth + (kind == "distinct" ? rank : 0) + 1, "solver", 0x12340,
                                           std::string(40, 'b')});
            view.add(condition, Members::of_rank(Rank{rank}, name, 1h));
            view.placement[name].insert(rank);
        }
        return view;
    }
};

class Trial {
public:
    Trial(const HungStep& hung, const ChannelModel& model, Millis time_to_look)
        : hung_(hung), step_(hung.nodes, model, [this](size_t node) { return hung_.view_of(node); }) {
        step_.time_to_look = time_to_look;
        Dice dice(1);
        for (size_t silenced = 0; hung.kind == "silent" && silenced < hung.nodes / 100; ++silenced)
            // One on each level of the tree, and the rest anywhere.
            if (const size_t node = silenced < 2 ? 3 + 30 * silenced : 1 + dice.below(hung.nodes - 1);
                node != hung.culprits_node())
                step_.nodes[node].health = SimulatedStep::Health::slurmd_silent;
        step_.execute = [](size_t node, const std::function<void()>& action) {
            lead_runs = node == 0;
            const std::clock_t before = std::clock();
            action();
            lead_runs = false;
            return std::chrono::duration<std::clock_t, std::ratio<1, CLOCKS_PER_SEC>>(std::clock() - before);
        };
    }

    void run() {
        step_.nodes[0].after(0ms, [this] { survey(false); });
        step_.run([this] { return ended_.has_value(); });
        const auto seconds = [](Instant at) { return std::chrono::duration<double>(at - Instant()).count(); };
        const Record& record = history_.record();
        const bool kept = record.suspects.ranks == std::to_string(hung_.culprit()) &&
                          !record.groups.front().condition.stack.empty();
        fmt::print(
            R"({{"survey_seconds": {}, "verdict_seconds": {}, "most_messages": {}, "largest_message": {}, )"
            R"("lead_bytes": {}, "record_bytes": {}, "groups": {}, "missing": {}, "suspect_kept": {}, "stacks_cut": {}}})"
            "\n",
            seconds(surveyed_), seconds(ended_.value_or(Instant::max())), most_messages_, step_.largest_sent,
            lead_peak, record_bytes_, record.groups.size(), missing_, kept, record.stacks_cut);
    }

private:
    // As the lead does, it asks once more before it acts.
    void survey(bool confirming) {
        step_.nodes[0].member.survey(
            {.patience = patience_with_nodes, .confirming = confirming}, [=, this](const View& whole) {
                for (auto& node : step_.nodes)
                    most_messages_ = std::max(most_messages_, std::exchange(node.received, 0));
                const Ruling ruling = rule(whole, settings_);
                if (!confirming) {
                    surveyed_ = step_.now();
                    return survey(true);
                }
                history_.note_stall(whole, ruling);
                record_bytes_ = record_json(history_.record()).size();
                missing_ = whole.missing.size();
                step_.nodes[0].after(0ms, [this] { ended_ = step_.now(); });
            });
    }

    HungStep hung_;
    SimulatedStep step_;
    Settings settings_{.asked = true};
    History history_{{}, settings_, {}};
    Instant surveyed_;
    std::optional<Instant> ended_;
    size_t most_messages_ = 0, record_bytes_ = 0, missing_ = 0;
};

}  // namespace
}  // namespace pmix_watch

int main(int argc, char** argv) try {
    using namespace pmix_watch;
    if (argc != 8) return EXIT_FAILURE;
    const auto given = [=](int index) { return parse_number<uint32_t>(argv[index]).value_or(0); };
    using Micros = std::chrono::microseconds;
    Trial({argv[1], given(2), given(3)}, {Micros(given(4)), Micros(given(5)), given(7)}, Millis(given(6)))
        .run();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
}
