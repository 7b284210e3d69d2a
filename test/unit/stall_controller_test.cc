// Survey, confirm, report and kill, on the simulated clock.
#include "act/stall_controller.h"

#include <csignal>

#include "catch.h"
#include "fake_job.h"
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
                     History({}, settings, {}), std::unique_ptr<JobControl>(job)) {
        controller.note_stillness(0ms);
    }

    // What happened by then, and since the last call.
    Events until(Millis time) {
        bool is_time = false;
        step.nodes[0].after(time - age(), [&] { is_time = true; });
        step.run([&] { return is_time; });
        return std::exchange(events_, {});
    }

    // What each node was last commanded, in order.
    std::string orders() const {
        std::vector<std::string> names;
        for (const size_t order : step.nodes[2].orders)
            names.emplace_back(std::array{"signal", "halt", "rescue", "strike", "release"}.at(order));
        return join(names, " ");
    }

    Millis age() const { return elapsed({}, step.now()); }

    std::function<Condition(size_t node)> condition = [](size_t node) {
        return node == 1 ? asleep() : waiting();
    };
    size_t looks = 0;
    int failing_kills = 0;
    std::optional<Millis> advanced_at;
    std::vector<Fact> facts;  // of every rank
    slurm::JobState job_state;
    std::string said;
    Record written;
    SimulatedStep step{3, {}, [this](size_t node) {
                           ++looks;
                           const Condition rank = condition(node);
                           View view =
                               node_view(node, rank, rank.reason == Reason::progressing ? 0ms : age());
                           if (advanced_at) view.clocks.since_advance = age() - std::min(age(), *advanced_at);
                           for (const Fact& fact : facts) view.add(fact, member(node));
                           return view;
                       }};
    FakeJob* job = new FakeJob(step.nodes[0]);  // the controller owns it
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
    void announce(const Record& record) override {
        events_.push_back(
            record.job_action == JobAction::none ? "hook" : "hook " + std::string(name(record.job_action)));
    }
    void await_job(bool /*needed*/) override {}
    void note_clocks(const Clocks& /*clocks*/) override {}
    void note_told_of_kill() override {}
    void look_up_job(std::function<void(std::optional<slurm::JobState>)> done) override {
        step.nodes[0].after(1ms, [=, this] { done(job_state); });
    }

    Events events_;
};

const Events condemning = {"record stalled warned", "message"};
const Events striking = {"hook", "record stalled killed", "kill"};
const Events killing = {"record stalled warned", "message", "hook", "record stalled killed", "kill"};
const Settings with_grace{.timeout = 1min, .signal = EarlySignal{SIGUSR1, 30s}, .asked = true};
const Settings requeuing{.timeout = 1min, .action = OnStall::requeue, .asked = true};
const Events warning = {"record stalled warned", "hook", "message"};

}  // namespace

TEST_CASE(
    "nobody is asked before the limit, and a kill follows a second survey, the record and the message") {
    ControlledStep launch;
    CHECK(launch.until(1min).empty());
    CHECK(launch.looks == 0);
    CHECK(launch.until(62s) == killing);
    CHECK(launch.looks == 6);
    CHECK(launch.orders() == "halt rescue");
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

TEST_CASE("the emergency stop bars a kill, also in its grace, until it is lifted") {
    ControlledStep launch(with_grace);
    const bool is_in_grace = GENERATE(false, true);
    launch.until(is_in_grace ? 70s : 50s);
    launch.facts = {fact::Restraint{Effect::switched_off, "kills=off"}};
    CHECK(launch.until(1h) == (is_in_grace ? Events{"message"} : warning));
    CHECK_THAT(launch.said, Contains("but for kills=off"));
    CHECK(launch.orders() == (is_in_grace ? "signal" : ""));

    launch.facts.clear();
    CHECK(std::ranges::count(launch.until(1h + 2min), "kill") > 0);
}

TEST_CASE("action=warn tells once, and the record is rewritten when the stall passes") {
    ControlledStep launch({.timeout = 1min, .action = OnStall::warn, .asked = true});
    CHECK(launch.until(5min) == warning);
    launch.condition = [](size_t) { return progressing(); };
    launch.controller.note_stillness(0ms);
    CHECK(launch.until(6min) == Events{"record running warned", "message"});
}

TEST_CASE("signal= reaches every node once, and the kill follows after its lead") {
    ControlledStep launch(with_grace);
    CHECK(launch.until(90s) == condemning);
    CHECK(launch.until(92s) == striking);
    CHECK(launch.orders() == "signal halt rescue");
}

TEST_CASE("a launch that progresses when its grace ends is released and told") {
    ControlledStep launch(with_grace);
    CHECK(launch.until(70s) == condemning);
    launch.condition = [](size_t) { return progressing(); };
    CHECK(launch.until(10min) == Events{"hook", "record running warned", "message"});
    CHECK_THAT(launch.said, Contains("is no longer stalled, so it is not killed"));
    CHECK(launch.orders() == "signal release");
}

TEST_CASE("a launch that still writes when its grace ends gets its whole limit again") {
    ControlledStep launch(with_grace);
    CHECK(launch.until(70s) == condemning);
    launch.advanced_at = 5min;
    CHECK(launch.until(6min - 1s) == Events{"message"});
    CHECK_THAT(launch.said, Contains("is not killed for now"));
    CHECK(launch.until(6min + 6s).at(2) == "kill");
}

TEST_CASE("ranks that have come to their exit are killed there at once, unless they fail by themselves") {
    ControlledStep launch(with_grace);
    CHECK(launch.until(61s) == condemning);
    const bool fails = GENERATE(false, true);
    launch.facts = {fact::TookSignal{}, fact::Leaving{fails}};
    CHECK(launch.until(63s) == (fails ? Events{} : striking));
    CHECK_THAT(launch.orders(), Contains(fails ? "signal release" : "signal halt"));
}

TEST_CASE("a launch that ends in its grace was ended by us only if it took the signal") {
    Settings settings = with_grace;
    settings.action = OnStall::requeue;
    ControlledStep launch(settings);
    CHECK(launch.until(70s) == condemning);
    const View ended = step_of({exited(0), exited(0), exited(0)}, 0ms);
    const bool took_it = GENERATE(false, true);
    launch.controller.conclude(took_it ? with(ended, fact::TookSignal{}) : ended, [] {});
    CHECK(launch.until(10min).back() == (took_it ? "record stalled killed" : "record degraded warned"));
    CHECK(launch.written.job_action == (took_it ? JobAction::requeued : JobAction::none));
}

TEST_CASE("the ranks are dead before their job is ended, and the hook tells what Slurm did") {
    ControlledStep launch(requeuing);
    const bool others_were_first = GENERATE(false, true);
    if (others_were_first) launch.job->end = worker::JobEnd::by_others;
    CHECK(launch.until(10min) == Events{"record stalled warned", "message",
                                        others_were_first ? "hook" : "hook requeued",
                                        "record stalled killed"});
    CHECK(launch.orders() == "halt rescue strike");
    CHECK(launch.job->commented.ends_with(", job requeued") == !others_were_first);
}

TEST_CASE("a verdict is confirmed again after a wait for slurmctld") {
    ControlledStep launch(requeuing);
    launch.job->answers = false;
    launch.until(30min);
    CHECK_THAT(launch.said, Contains("Only slurmctld can end the job"));
    CHECK(launch.orders().empty());

    const bool recovers = GENERATE(false, true);
    if (recovers) launch.condition = [](size_t) { return progressing(); };
    launch.job->answers = true;
    launch.until(31min);
    CHECK(launch.orders() == (recovers ? "release" : "halt rescue strike"));
    CHECK(launch.written.job_action == (recovers ? JobAction::none : JobAction::requeued));
}

TEST_CASE("a job that Slurm is ending is left to that") {
    ControlledStep launch(with_grace);
    const bool is_in_grace = GENERATE(false, true);
    launch.until(is_in_grace ? 70s : 50s);
    launch.job_state.ended_by = "cancel";
    CHECK(launch.until(10min).empty());
    CHECK(launch.orders() == (is_in_grace ? "signal halt release" : ""));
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
