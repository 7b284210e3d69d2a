// Survey, confirm, report and kill, on the simulated clock.
#include "act/stall_controller.h"

#include <csignal>

#include "catch.h"
#include "model/names.h"
#include "simulated_step.h"
#include "steps.h"

using namespace pmix_watch;

namespace {

using Events = std::vector<std::string>;

// Three nodes with one rank each, which stand still from the start. The first leads.
class ControlledStep final : Reporter {
public:
    explicit ControlledStep(const Settings& settings = {.timeout = 1min, .asked = true})
        : controller(step.nodes[0], step.nodes[0].member, *this, std::make_unique<Kill>(*this), settings,
                     History({}, settings, {})) {
        controller.note_stillness(0ms);
    }

    // What happened by then, and since the last call.
    Events until(Millis time) {
        bool is_time = false;
        step.nodes[0].after(time - age(), [&] { is_time = true; });
        step.run([&] { return is_time; });
        return std::exchange(events_, {});
    }

    Millis age() const { return elapsed({}, step.now()); }

    std::function<Condition(size_t node)> condition = [](size_t node) {
        return node == 1 ? asleep() : waiting();
    };
    size_t looks = 0;
    int failing_kills = 0;
    std::string said;
    Record written;
    SimulatedStep step{3, {}, [this](size_t node) {
                           ++looks;
                           const Condition rank = condition(node);
                           return node_view(node, rank, rank.reason == Reason::progressing ? 0ms : age());
                       }};
    StallController controller;

private:
    struct Kill final : Action {
        explicit Kill(ControlledStep& of) : step(of) {}
        void attempt(Done done) override {
            step.happens("kill",
                         [done, fails = step.failing_kills-- > 0] { done({fails ? "refused" : ""}); });
        }
        ControlledStep& step;
    };

    void happens(const std::string& event, Callback then) {
        events_.push_back(event);
        step.nodes[0].after(10ms, std::move(then));
    }

    RecordId record_id() override { return {1, "0"}; }
    void write(const Record& record, Millis /*patience*/,
               std::function<void(const Whereabouts&)> done) override {
        written = record;
        happens(fmt::format("record {} {}", name(record.verdict), name(record.action)),
                [done] { done({"/1.0.json"}); });
    }
    void say(const std::string& text, Callback done) override {
        said = text;
        happens("message", std::move(done));
    }
    void announce(const Record& /*record*/) override { events_.emplace_back("hook"); }
    void note_clocks(const Clocks& /*clocks*/) override {}
    void note_told_of_kill() override {}
    void look_up_job(std::function<void(std::optional<slurm::JobState>)> /*never answered*/) override {}

    Events events_;
};

const Events killing = {"record stalled killed", "hook", "message", "kill"};
const Events warning = {"record stalled warned", "hook", "message"};

}  // namespace

TEST_CASE(
    "nobody is asked before the limit, and a kill follows a second survey, the record and the message") {
    ControlledStep launch;
    CHECK(launch.until(1min).empty());
    CHECK(launch.looks == 0);
    CHECK(launch.until(62s) == killing);
    CHECK(launch.looks == 6);
}

TEST_CASE("a node that progresses puts the survey off") {
    ControlledStep launch;
    for (Millis time = 30s; time < 5min; time += 30s) {
        CHECK(launch.until(time).empty());
        launch.controller.note_stillness(0ms);
    }
    CHECK(launch.looks == 0);
}

TEST_CASE("a step that goes on before the confirmation is left alone") {
    ControlledStep launch;
    launch.condition = [&](size_t node) { return node == 2 && launch.looks > 3 ? progressing() : waiting(); };
    CHECK(launch.until(10min).empty());
}

TEST_CASE("a silent node turns the kill into a warning, until it answers") {
    ControlledStep launch;
    launch.step.nodes[2].health = SimulatedStep::Health::slurmd_silent;
    CHECK(launch.until(5min) == warning);
    CHECK_THAT(launch.said, Contains("n3 did not answer"));
    launch.step.nodes[2].health = SimulatedStep::Health::well;
    Events later = launch.until(7min);
    later.resize(killing.size());
    CHECK(later == killing);
}

TEST_CASE("action=warn tells once, and the record is rewritten when the stall passes") {
    ControlledStep launch({.timeout = 1min, .action = OnStall::warn, .asked = true});
    CHECK(launch.until(5min) == warning);
    launch.condition = [](size_t) { return progressing(); };
    launch.controller.note_stillness(0ms);
    CHECK(launch.until(6min) == Events{"record running warned", "message"});
}

TEST_CASE("signal= reaches every node once, and the kill follows after its lead") {
    ControlledStep launch({.timeout = 1min, .signal = EarlySignal{SIGUSR1, 30s}, .asked = true});
    CHECK(launch.until(90s) == Events(killing.begin(), killing.end() - 1));
    CHECK(launch.until(92s) == Events{"kill"});
    for (const auto& node : launch.step.nodes) CHECK(node.obeyed == 1);
}

TEST_CASE("a kill is repeated, whatever it returns, until the launch has ended") {
    ControlledStep launch;
    launch.failing_kills = GENERATE(0, 2);
    CHECK(launch.until(60500ms) == killing);
    CHECK(launch.until(80s).size() >= 2);

    launch.controller.conclude(step_of({killed_by(SIGKILL)}), [] {});
    CHECK(launch.until(10min) == Events{"record stalled killed"});
}

TEST_CASE("ranks that outlive the kill are told of once, and the record says killed only if they die") {
    ControlledStep launch;
    launch.failing_kills = GENERATE(0, 1000);
    const bool is_refused = launch.failing_kills > 0;
    launch.until(80s);
    Events later = launch.until(10min);

    CHECK(std::erase(later, "kill") >= 8);
    CHECK(later == Events{"record stalled warned", "message"});
    CHECK_THAT(launch.said, Contains("Ranks 0-2 on n[1-3] are still there") &&
                                Contains(is_refused ? "failed: refused" : "file system"));
    CHECK(launch.written.findings.back().code == "kill_failed");
    CHECK_THAT(launch.said, Contains(launch.written.message.front()));

    const bool they_die = GENERATE(false, true);
    launch.controller.conclude(step_of({they_die ? killed_by(SIGKILL) : waiting()}), [] {});
    CHECK(launch.until(11min) == Events{they_die ? "record stalled killed" : "record stalled warned"});
}
