#include "observe/observer.h"

namespace pmix_watch {
namespace {

constexpr size_t longest_backlog = 16;
constexpr Millis patience_at_the_end = 1200ms;
constexpr Millis first_sample = 2s;
constexpr Millis lasting_blindness = 10s;
// Ranks start and end in bursts, and one look serves a whole burst.
constexpr Millis burst = 2ms;

}  // namespace

Observer::Observer(SerialThread& thread, const LaunchSetup& setup, MakeWorker make_worker,
                   std::function<Roster()> roster, OnLook on_look)
    : thread_(thread), node_(setup.node), roster_(std::move(roster)), on_look_(std::move(on_look)) {
    thread_.run([watch = watch_, setup, make_worker = std::move(make_worker)] {
        static Kernel kernel;
        static Commons commons(kernel, setup.user, make_worker);
        watch->emplace(commons, setup);
    });
    next_look_.start(Pace::of(setup.settings).tick);
    if (setup.settings.slow) next_sample_.start(first_sample);
}

void Observer::stop() {
    if (!std::exchange(stopped_, true)) thread_.run([watch = watch_] { watch->reset(); });
}

void Observer::hurry() {
    if (!std::exchange(hurried_, true) && !looking_) next_look_.start(burst);
}

void Observer::look() {
    if (ended_ || stopped_) return;
    looking_ = true;
    thread_.run([watch = watch_, roster = roster_(),
                 hurried = std::exchange(hurried_, false)] { return watch->value().look(roster, hurried); },
                lifeline_.guard([this](const NodeWatch::Seen& seen) {
                    looking_ = false;
                    if (ended_ || stopped_) return;
                    next_look_.start(hurried_ ? burst : seen.next_look);
                    on_look_(seen);
                }));
}

void Observer::observe(std::function<View(NodeWatch&, const Roster&)> look, Millis patience,
                       std::function<void(View)> done) {
    const Roster roster = roster_();
    const bool can_look = !stopped_ && thread_.backlog() < longest_backlog;
    const auto finish = loop().with_deadline<std::optional<View>>(
        can_look ? patience : 0ms, [] { return std::optional<View>(); },
        lifeline_.guard(
            [this, roster, asked_at = Clock::now(), done = std::move(done)](std::optional<View> view) {
                if (view || stopped_)
                    late_since_.reset();
                else if (!late_since_)
                    late_since_ = asked_at;
                done(view ? std::move(*view) : blind_view(roster));
            }));
    if (!can_look) return;
    // A look that nobody waits for any more would only make the next one late too.
    thread_.run(
        [watch = watch_, roster, look = std::move(look), deadline = Clock::now() + patience] {
            return Clock::now() < deadline ? std::optional(look(watch->value(), roster)) : std::nullopt;
        },
        finish);
}

View Observer::blind_view(const Roster& roster) const {
    const Millis blind_for = elapsed(late_since_.value_or(Clock::now()), Clock::now());
    const bool lasts = blind_for >= lasting_blindness && !ended_;
    return view_of_roster(roster, node_, Clock::now(), lasts ? blind_for : 0ms);
}

void Observer::survey(bool every_stack, balance::Span span, Millis patience, std::function<void(View)> done) {
    const auto look = [=](NodeWatch& watch, const Roster& roster) {
        View view = watch.survey(roster, every_stack);
        view.balance = watch.sampler(roster).counts(span, true);
        return view;
    };
    observe(look, patience, std::move(done));
}

void Observer::sample_for(Millis duration) {
    const auto open = [=](NodeWatch& watch, const Roster& roster) {
        watch.sampler(roster).open_window(duration);
        return true;
    };
    with_watch<bool>(open, [this](bool) { next_sample_.start(0ms); });
}

void Observer::sample() {
    if (ended_ || stopped_) return;
    thread_.run([watch = watch_] { return watch->value().sample(); }, lifeline_.guard([this](Millis pause) {
        if (pause != forever) next_sample_.start(pause);
    }));
}

void Observer::last_view(std::function<void(View)> done) {
    ended_ = true;
    observe(&NodeWatch::last_view, patience_at_the_end, std::move(done));
}

}  // namespace pmix_watch
