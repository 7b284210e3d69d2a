// Each observation fails in turn, at a seeded moment, under the real observer, exchange and controller.
#include <numeric>

#include "act/stall_controller.h"
#include "catch.h"
#include "fake_job.h"
#include "fake_node.h"
#include "simulated_step.h"

using namespace pmix_watch;
using namespace std::chrono_literals;

namespace {

enum class Course : uint8_t { loops, one_computes, all_sleep, deadlocks, one_is_absent };

// Two nodes with a rank each.
class ObservedStep final : Reporter {
public:
    explicit ObservedStep(uint32_t seed)
        : step(
              2, {}, [this](size_t node) { return view_of(node); }, seed),
          controller_(step.nodes[0], step.nodes[0].member, *this, std::make_unique<Kill>(*this), settings_,
                      History({}, settings_, {}), std::make_unique<FakeJob>(step.nodes[0])) {
        for (size_t node = 0; node < nodes.size(); ++node) {
            nodes[node].name = SimulatedStep::name_of(node);
            nodes[node].settings = settings_;
            ranks_[node] = &nodes[node].add_rank(Activity::looping);
            nodes[node].roster.ranks[0].rank = static_cast<Rank>(node);
            nodes[node].roster.rank_count = nodes.size();
        }
    }

    void take(Course course) {
        const bool all_alike = course == Course::loops || course == Course::all_sleep;
        ranks_[1]->doing = course == Course::loops          ? Activity::looping
                           : course == Course::one_computes ? Activity::computing
                           : course == Course::deadlocks    ? Activity::spinning_in_mpi
                                                            : Activity::asleep;
        ranks_[0]->doing = all_alike ? ranks_[1]->doing : Activity::spinning_in_mpi;
    }

    void pass_second() {
        controller_.note_stillness(nodes[0].run(1s).clocks.since_progress);
        nodes[1].run(1s);
        bool is_time = false;
        step.nodes[0].after(1s, [&] { is_time = true; });
        step.run([&] { return is_time; });
    }

    std::array<FakeNode, 2> nodes;
    SimulatedStep step;
    std::string said;
    bool is_killed = false;

private:
    using Activity = FakeNode::Thread::Doing;

    struct Kill final : Action {
        explicit Kill(ObservedStep& of) : step(of) {}
        void attempt(Done /*done*/) override { step.is_killed = true; }
        ObservedStep& step;
    };

    View view_of(size_t node) { return nodes.at(node).run(0s); }

    RecordId record_id() override { return {1, "0"}; }
    void write(const Record& /*record*/, Millis /*patience*/,
               std::function<void(const Whereabouts&)> done) override {
        step.nodes[0].after(1ms, [done] { done({}); });
    }
    void say(const std::string& text, Callback done) override {
        said += text;
        step.nodes[0].after(1ms, std::move(done));
    }
    void announce(const Record& /*record*/) override {}
    void note_clocks(const Clocks& /*clocks*/) override {}
    void note_told_of_kill() override {}
    void await_job(bool /*needed*/) override {}
    void look_up_job(std::function<void(std::optional<slurm::JobState>)> /*never answered*/) override {}

    const Settings settings_{.timeout = 20s, .busy = forever, .asked = true};
    std::array<FakeNode::Thread*, 2> ranks_{};
    StallController controller_;
};

struct Failure {
    std::string name;
    std::string doubt;  // that a warning must name
    std::function<void(ObservedStep&, size_t node, bool fails)> set;
};

std::vector<Failure> failures() {
    const auto flag = [](bool FakeNode::*member) {
        return
            [member](ObservedStep& launch, size_t node, bool fails) { launch.nodes[node].*member = fails; };
    };
    std::vector<Failure> all = {
        {"descriptors", "Too many open files", flag(&FakeNode::has_no_descriptors)},
        {"breakpoints", "no hardware breakpoint", flag(&FakeNode::refuses_breakpoints)},
        {"samplers", "cannot be sampled", flag(&FakeNode::refuses_samplers)},
        {"worker", "cannot be read", flag(&FakeNode::worker_fails)},
        {"netlink", "sockets cannot be listed",
         [](ObservedStep& launch, size_t node, bool fails) {
             launch.nodes[node].sockets = fails ? std::nullopt : std::optional(std::vector<TcpSocket>());
         }},
        {"Slurm", "n2 did not answer", [](ObservedStep& launch, size_t /*node*/, bool fails) {
             using Health = SimulatedStep::Health;
             launch.step.nodes[1].health = fails ? Health::slurmd_silent : Health::well;
         }}};
    for (const std::string file : {"stat", "status", "maps", "io", "schedstat", "syscall"})
        all.push_back({file, "reading /proc fails", [file](ObservedStep& launch, size_t node, bool fails) {
                           launch.nodes[node].failing_file = fails ? file : "";
                       }});
    return all;
}

struct Timeline {  // in seconds
    uint32_t turn = 0, start = 0, end = 0;
};

void check_outcome(const Failure& failure, Course course, Timeline at, size_t node, uint32_t seed) {
    CAPTURE(failure.name, course, seed, at.turn, at.start, at.end, node);
    const bool hangs = course == Course::deadlocks || course == Course::one_is_absent;
    const bool must_be_killed = hangs && at.end < 60;
    // A worker that failed is left alone for 5 s, and seeing a rank again starts its clock anew.
    const uint32_t seconds = must_be_killed ? at.end + 30 : 60;

    ObservedStep launch(seed);
    for (uint32_t second = 0; second < seconds && !launch.is_killed; ++second) {
        if (second == at.turn) launch.take(course);
        if (second == at.start || second == at.end) failure.set(launch, node, second == at.start);
        launch.pass_second();
    }
    CAPTURE(launch.said);
    if (hangs) CHECK_FALSE(contains(launch.said, "no longer stalled"));
    if (must_be_killed)
        CHECK(launch.is_killed);
    else if (hangs)
        CHECK((launch.is_killed || contains(launch.said, failure.doubt)));
    else
        CHECK_FALSE(launch.is_killed);
}

}  // namespace

TEST_CASE(
    "when any one observation fails, a healthy step lives, and a hung one is killed or the doubt is told") {
    const Failure failure = GENERATE(from_range(failures()));
    const Course course = GENERATE(Course::loops, Course::one_computes, Course::all_sleep, Course::deadlocks,
                                   Course::one_is_absent);
    const uint32_t seed = Catch::rngSeed() * 10 + static_cast<uint32_t>(course);  // --rng-seed gives others
    Dice dice(std::accumulate(failure.name.begin(), failure.name.end(), seed));
    const uint32_t turn = 3 + dice.below(5), start = dice.below(20), end = dice.one_in(2) ? 99 : start + 30;
    check_outcome(failure, course, {turn, start, end}, dice.below(2), seed);
}

TEST_CASE("a hang is told though its only waiting rank could never be observed") {
    check_outcome(GENERATE(from_range(failures())), Course::one_is_absent, {3, 0, 99}, 0, 1);
}

TEST_CASE("a hang does not pass when its only waiting rank can be observed again") {
    const Failure failure = GENERATE(from_range(failures()));
    const uint32_t start = GENERATE(2, 12);  // before it has entered the call, and after
    check_outcome(failure, Course::one_is_absent, {5, start, start + 30}, 0, 1);
}

TEST_CASE("a step of which no rank could ever be read is warned of") {
    ObservedStep launch(1);
    launch.take(Course::deadlocks);
    for (FakeNode& node : launch.nodes) node.has_no_descriptors = true;
    for (int second = 0; second < 40; ++second) launch.pass_second();
    CHECK(contains(launch.said, "Too many open files"));
    CHECK_FALSE(launch.is_killed);
}

TEST_CASE("a stall outlasts a debugger's visit, and passes when the ranks go on") {
    ObservedStep launch(1);
    const auto pass = [&](int seconds) {
        while (seconds-- > 0) launch.pass_second();
    };
    pass(3);
    launch.take(Course::one_computes);
    pass(25);
    REQUIRE(contains(launch.said, "no progress"));

    FakeNode::Thread& debugged = launch.nodes.at(GENERATE(0, 1)).threads.begin()->second;
    debugged.traced = true;
    pass(5);
    debugged.traced = false;
    pass(25);
    CHECK_FALSE(contains(launch.said, "no longer stalled"));

    launch.take(Course::loops);
    pass(25);
    CHECK(contains(launch.said, "no longer stalled"));
}
