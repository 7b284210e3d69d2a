#include "programs/monitor/launch.h"

#include "base/text.h"
#include "judge/deaths.h"
#include "judge/query.h"
#include "slurm/api.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr Millis patience_with_origin = 3s;
constexpr Millis time_for_daemons_to_leave = 1s;
// After a failure, stderr stays open this long past the last news, in case the lead has something to say.
constexpr Millis voice_linger = 400ms;
// A step that ends this soon after a confirmation was killed, and has been told why.
constexpr Millis kill_follows_within = 3s;

Tree tree_of(const StepProfile& step, uint32_t id) {
    Address self = step.address;
    self.launch = id;
    return {id == 0 ? step.nodes : NodeSet(self.node), self};
}

Circumstances circumstances_of(const StepProfile& step, Launcher launcher) {
    const std::string& version = step.started.slurm_version;
    return {launcher, printable(step.variable("SLURM_MPI_TYPE"), 32), version,
            slurm::confuses_unsorted_components(version)};
}

}  // namespace

Launch::Launch(Context& context, uint32_t id, Launcher launcher, const std::string& command)
    : context_(context),
      id_(id),
      member_(*this, tree_of(context.step, id)),
      lookout_(
          context.observer,
          context.step.setup_for(launcher, id == 0 ? context.step.started.at : Clock::now()),
          [this](const NodeWatch::Glance& seen) {
              wired_up_ = seen.wired_up;
              if (!greeted_) lead_.note_stillness(seen.since_progress);
          },
          context.review),
      reporter_(context, *this),
      killer_(context, member_, lookout_),
      lead_(context, member_, reporter_, killer_,
            History(context.step.blank_record(launcher, command), context.settings(),
                    circumstances_of(context.step, launcher))) {
    for (const std::string& error : context.step.started.site_errors)
        lookout_.note({Topic::site_error, error});
    if (id == 0 && !context.step.nodes_known)
        lookout_.note({Topic::unwatched, "the step's node list cannot be read"});
}

void Launch::after(Millis delay, Callback action) {
    run_after(delay, lifeline_.guard(std::move(action)));
}

void Launch::send(const Address& to, const Message& message, std::function<void(bool)> done) {
    context_.channel.send(id_, to, message, lifeline_.guard(std::move(done)));
}

void Launch::look(const Ask& ask, std::function<void(View)> done) {
    if (ask.confirming) last_confirmation_ = Clock::now();
    if (ask.signal != 0) killer_.signal_own_ranks(ask.signal);
    lookout_.survey(ask.every_stack, ask.patience, [this, done = std::move(done)](View view) {
        if (context_.voice.is_open()) view.speaker = tree().self();
        done(std::move(view));
    });
    if (ask.script_ended && !lookout_.roster().has_live_ranks()) end();
}

void Launch::check_step(const Address& of, std::function<void(bool)> done) {
    const auto is_over = [of] {
        const auto steps = slurm::running_steps(of.job);
        return steps && std::none_of(steps->begin(), steps->end(),
                                     [&](const slurm::RunningStep& one) { return one.step == of.step; });
    };
    in_background(is_over, lifeline_.guard(std::move(done)));
}

void Launch::receive(const Address& from, Message message) {
    if (const auto* welcome = std::get_if<Welcome>(&message)) return take_welcome(from, welcome->accepted);
    if (!tree().contains(from)) return;
    if (const auto* said = std::get_if<Said>(&message)) return reporter_.take(*said);
    if (const auto* stay = std::get_if<Stay>(&message))
        return keep_voice_for(stay->needed ? longest_hold : 0ms);
    if (const auto* say = std::get_if<Say>(&message))
        return context_.voice.say(
            say->text, lifeline_.guard([this, from, serial = say->serial](bool written) {
                send(from, Said{serial, written}, [this](bool) { keep_voice_for(0ms); });
            }));
    if (const auto* final = std::get_if<Final>(&message))
        for (const auto& [top, view] : final->views) note_trouble(view);
    if (state_ != State::done) member_.receive(from, std::move(message));
}

void Launch::greet(const Address& origin, pid_t launcher) {
    greeted_ = origin;
    send(origin, Hello{launcher, tree().nodes()}, [this, origin](bool delivered) {
        after(delivered ? patience_with_origin : 0ms, [this, origin] { take_welcome(origin, false); });
    });
}

void Launch::take_welcome(const Address& from, bool accepted) {
    if (greeted_ != Address{from.node, from.job, from.step}) return;
    greeted_.reset();
    if (accepted) member_.tree().set_mpirun(from);
    close_when_ready();
}

void Launch::admit(const Address& daemon_step, const NodeSet& nodes) {
    member_.tree().add_daemon_step(daemon_step, nodes);
    send(daemon_step, Welcome{true}, [](bool) {});
}

void Launch::end() {
    if (state_ != State::running) return;
    state_ = State::taking_leave;
    lookout_.farewell([this](View view) {
        last_view_ = std::move(view);
        close_when_ready();
    });
}

// The user's stderr goes with the script, and the daemons of a failed mpirun may hang until the job ends.
void Launch::note_end_of_script() {
    after(time_for_daemons_to_leave, [this] {
        if (state_ != State::done && !tree().daemon_steps().empty())
            member_.survey({.patience = patience_with_nodes, .script_ended = true}, [](const View&) {});
    });
}

void Launch::close_when_ready() {
    if (greeted_ || !last_view_) return;
    View view = std::move(*last_view_);
    last_view_.reset();
    state_ = State::closing;
    note_trouble(view);
    if (needs_voice() && context_.voice.is_open()) view.speaker = tree().self();
    lead_.note_stillness(view.groups.empty() ? 0ms : view.clocks.since_progress);
    member_.finish(std::move(view));
    context_.review();
}

void Launch::leave() {
    state_ = State::done;
    keep_voice_for(needs_voice() ? voice_linger : 0ms);
}

void Launch::conclude(View whole) {
    note_trouble(whole);
    state_ = State::concluding;
    const auto ask_to_stay = [this, speaker = needs_voice() ? whole.speaker : std::nullopt](bool needed) {
        if (speaker && speaker != tree().self()) send(*speaker, Stay{needed}, [](bool) {});
    };
    ask_to_stay(true);
    lead_.conclude(std::move(whole), [=, this] {
        ask_to_stay(false);
        state_ = State::done;
        keep_voice_for(0ms);
    });
}

void Launch::note_trouble(const View& view) {
    troubled_ |= something_failed(view) && (involves_mpi(view) || id_ != 0);
    if (troubled_) keep_voice_for(id_ != 0 ? longest_hold : voice_linger);
}

// The monitor of an mpirun speaks for its daemons.
bool Launch::expects_to_speak() const {
    const bool has_been_told =
        member_.leads() ? lead_.has_told_of_kill() : Clock::now() - last_confirmation_ < kill_follows_within;
    return (id_ != 0 || !context_.step.origin) && !has_been_told;
}

bool Launch::needs_voice() const {
    if (!expects_to_speak()) return false;
    switch (state_) {
        case State::running: return troubled_ || lookout_.has_failed() || id_ != 0;
        case State::taking_leave: return troubled_ || lookout_.has_failed();
        case State::concluding: return troubled_;
        default: return Clock::now() < voice_needed_until_;
    }
}

void Launch::keep_voice_for(Millis time) {
    voice_needed_until_ = Clock::now() + time;
    after(time + 2ms, context_.review);
    context_.review();
}

}  // namespace pmix_watch
