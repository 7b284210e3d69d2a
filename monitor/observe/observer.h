#pragma once

#include "linux/threads.h"
#include "observe/node_watch.h"

namespace pmix_watch {

// The loop's side of watching a launch on this node. The NodeWatch lives on a thread, since all that it does
// may block.
class Observer {
public:
    using OnLook = std::function<void(const NodeWatch::Seen&)>;

    Observer(SerialThread& thread, const LaunchSetup& setup, MakeWorker make_worker,
             std::function<Roster()> roster, OnLook on_look);
    ~Observer() { stop(); }

    // Processes have come, so the next look is soon.
    void hurry();
    void survey(bool every_stack, balance::Span span, Millis patience, std::function<void(View)> done);
    void sample_for(Millis duration);
    // Runs `work` with the NodeWatch and the roster. Once stopped, the result is an empty one.
    template <class Result>
    void with_watch(std::function<Result(NodeWatch&, const Roster&)> work,
                    std::function<void(const Result&)> done) {
        thread_.run([watch = watch_, roster = roster_(),
                     work = std::move(work)] { return *watch ? work(**watch, roster) : Result(); },
                    lifeline_.guard(std::move(done)));
    }
    // Ends the routine looks.
    void last_view(std::function<void(View)> done);
    // From now on, views come from the roster alone.
    void stop();
    bool is_stopped() const { return stopped_; }

private:
    void look();
    void sample();
    View blind_view(const Roster& roster) const;
    void observe(std::function<View(NodeWatch&, const Roster&)> look, Millis patience,
                 std::function<void(View)> done);

    SerialThread& thread_;
    std::string node_;
    std::shared_ptr<std::optional<NodeWatch>> watch_ =
        std::make_shared<std::optional<NodeWatch>>();  // the thread's
    std::function<Roster()> roster_;
    OnLook on_look_;

    Timer next_look_{loop(), [this] { look(); }};
    Timer next_sample_{loop(), [this] { sample(); }};
    std::optional<Instant> late_since_;  // when the first of a row of late views was asked for
    bool looking_ = false;
    bool hurried_ = false;
    bool ended_ = false;
    bool stopped_ = false;
    Lifeline lifeline_;
};

}  // namespace pmix_watch
