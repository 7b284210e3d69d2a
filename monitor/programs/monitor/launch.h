#pragma once

#include "act/stall_controller.h"

namespace pmix_watch {

// One launch, as far as it is on this node: the step's own ranks or daemon, or an mpirun among its processes.
class Launch final : private Host {
public:
    // Launch 0 is the step's own.
    Launch(Context& context, uint32_t id, Launcher launcher, const std::string& command);

    Lookout& lookout() { return lookout_; }
    const Tree& tree() const { return member_.tree(); }
    bool is_wired_up() const { return wired_up_; }
    bool is_running() const { return state_ == State::running; }
    bool is_done() const { return state_ == State::done && !needs_voice(); }
    bool needs_voice() const;

    void receive(const Address& from, Message message);
    // A step of daemons offers itself to its mpirun's monitor, which then leads.
    void greet(const Address& origin, pid_t launcher);
    void admit(const Address& daemon_step, const NodeSet& nodes);
    void snapshot(std::function<void(const Record&)> done) { lead_.snapshot(std::move(done)); }

    // Its processes on this node have ended.
    void end();
    void note_end_of_script();

private:
    enum class State : uint8_t { running, taking_leave, closing, concluding, done };

    Instant now() const override { return Clock::now(); }
    void after(Millis delay, Callback action) override;
    void send(const Address& to, const Message& message, std::function<void(bool)> done) override;
    void look(const Ask& ask, std::function<void(View)> done) override;
    void check_step(const Address& of, std::function<void(bool)> done) override;
    void conclude(View whole) override;
    void leave() override;

    void take_welcome(const Address& from, bool accepted);
    void close_when_ready();
    void note_trouble(const View& view);
    bool expects_to_speak() const;
    void keep_voice_for(Millis time);

    Context& context_;
    uint32_t id_;
    ExchangeNode member_;
    Lookout lookout_;
    Reporter reporter_;
    Killer killer_;
    Lead lead_;

    State state_ = State::running;
    std::optional<Address> greeted_;  // until it has answered
    std::optional<View> last_view_;   // until then
    bool wired_up_ = false;
    bool troubled_ = false;  // ranks that use MPI have failed, here or below
    Instant last_confirmation_;
    Instant voice_needed_until_;
    Lifeline lifeline_;
};

}  // namespace pmix_watch
