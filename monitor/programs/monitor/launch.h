#pragma once

#include <set>

#include "act/hook.h"
#include "act/messenger.h"
#include "act/record_file.h"
#include "act/stall_controller.h"
#include "launchers/rank_source.h"
#include "observe/observer.h"
#include "programs/monitor/context.h"
#include "programs/monitor/orders.h"

namespace pmix_watch {

// Wires up the parts that watch one launch on this node. None of them knows it but by an interface.
class Launch final : private Host, private Reporter {
public:
    Launch(Context& context, std::shared_ptr<RankSource> source, Settings settings, Messenger::Duty duty);
    ~Launch() override {
        source_->listener = [](RankSource::Event) {};
    }

    const Tree& tree() const { return exchange_.tree(); }
    bool is_wired_up() const { return wired_up_; }
    bool has_ranks_of_its_own() const { return !observer_.is_stopped(); }
    UserStderr::Need need_of_stderr() const { return messenger_.need(); }
    bool is_done() const { return done_ && need_of_stderr() == UserStderr::Need::none; }

    void receive(const Address& from, Message message);
    // Offers itself to each in turn, until one accepts.
    void join(std::vector<Address> origins);
    void join_earlier_step();
    void admit(const Address& daemon_step, const NodeSet& nodes) { exchange_.admit(daemon_step, nodes); }
    // It is sampled once at a time.
    bool may_answer(const status::Question& question) const;
    void answer(const status::Question& question, std::function<void(const Record&)> done);
    void note_end_of_script();
    void give_up_waiting() { exchange_.give_up_waiting(); }

private:
    void take(RankSource::Event event);
    void finish_with(View last_view);
    Address named_step() const;
    Record with_directory(Record record) const;
    void once_named(Callback then);

    Instant now() const override { return Clock::now(); }
    void after(Millis delay, Callback action) override {
        loop().after(delay, lifeline_.guard(std::move(action)));
    }
    void send(const Address& to, const Message& message, std::function<void(bool)> done) override;
    void look(const Ask& ask, std::function<void(View)> done) override;
    void obey(const Command& command, std::function<void(bool)> done) override;
    void check_step(const Address& of, std::function<void(bool)> done) override;
    void conclude(View whole) override;
    void leave() override;

    RecordId record_id() override;
    void write(const Record& record, Millis patience, std::function<void(const Whereabouts&)> done) override;
    void say(const std::string& text, Callback done) override { messenger_.say(text, std::move(done)); }
    void announce(const Record& record) override { announce_to_site(settings_, with_directory(record)); }
    void note_clocks(const Clocks& clocks) override;
    void note_told_of_kill() override {
        source_->note_kill();
        messenger_.note_told_of_kill();
    }
    void await_job(bool needed) override { messenger_.await_job(needed); }
    void look_up_job(std::function<void(std::optional<slurm::JobState>)> done) override;

    Context& context_;
    const Settings settings_;
    std::shared_ptr<RankSource> source_;
    Lifeline lifeline_;
    ExchangeNode exchange_;
    Observer observer_;
    Orders orders_{context_.step.started.user, *source_, observer_};
    Messenger messenger_;
    RecordFile record_file_;
    StallController controller_;
    std::set<uint32_t> own_jobs_{context_.step.started.job};
    std::optional<RecordId> record_id_;
    std::optional<std::pair<Instant, bool>> last_pulse_;  // and whether it said that the step sleeps
    Instant sampled_until_;
    std::string sampled_for_;  // the asker's token
    bool wired_up_ = false;
    bool done_ = false;
};

using Launches = std::map<uint32_t, Launch>;  // by Address::launch

}  // namespace pmix_watch
