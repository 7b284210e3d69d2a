#include "programs/monitor/launch.h"

#include "act/emergency_stop.h"
#include "act/kill.h"
#include "base/log.h"
#include "judge/deaths.h"
#include "programs/monitor/launch_setup.h"
#include "transport/worker_process.h"

namespace pmix_watch {

Launch::Launch(Context& context, std::shared_ptr<RankSource> source, Settings settings, Messenger::Duty duty)
    : context_(context),
      settings_(std::move(settings)),
      source_(std::move(source)),
      exchange_(*this, Tree(source_->origin().nodes, {context.step.address.node, context.step.address.job,
                                                      context.step.address.step, source_->origin().number})),
      observer_(
          context.reader, setup_of(context.step, source_->origin(), settings_),
          [user = context.step.started.user](worker::Job job) {
              using Waiting = WorkerProcess::Waiting;
              return std::make_unique<WorkerProcess>(
                  worker::Become{.identity = user, .job = job},
                  job == worker::Job::lines ? Waiting::patient : Waiting::strict);
          },
          [this] { return source_->roster(); },
          [this](const NodeWatch::Seen& seen) {
              wired_up_ = seen.wired_up;
              if (!seen.members.empty()) source_->on_members_seen(seen.members);
              controller_.note_stillness(seen.since_progress);
          }),
      messenger_(context.user_stderr, *this, exchange_, duty, context.review,
                 [this] { return source_->roster().with_live_ranks(); }),
      record_file_(context.writer, context.step.started.user, context.step.address.node),
      controller_(*this, exchange_, *this,
                  make_kill(source_->kill_by(), exchange_, context.step.started.user,
                            [this] { return source_->roster(); }),
                  settings_, blank_history(context.step, source_->origin(), settings_),
                  make_job_control(context.step.started.job, context.step.started.user, settings_,
                                   context.step.variable("SLURM_OPEN_MODE"))) {
    source_->listener = [this](RankSource::Event event) { take(event); };
}

void Launch::take(RankSource::Event event) {
    switch (event) {
        case RankSource::Event::ranks_came: return observer_.hurry();
        case RankSource::Event::proved_a_script: return observer_.stop();
        case RankSource::Event::process_ended: break;
        case RankSource::Event::launch_ended:
            messenger_.note_ranks_ended();
            observer_.last_view([this](View view) {
                messenger_.note_last_view(view);
                controller_.note_stillness(view.groups.empty() ? Millis(0) : view.clocks.since_progress);
                finish_with(std::move(view));
            });
    }
    if (source_->has_failed()) messenger_.note_rank_failed();
    context_.review();
}

void Launch::finish_with(View last_view) {
    const StepProfile& step = context_.step;
    if (step.variable(hook_trial_variable).empty()) return exchange_.finish(std::move(last_view));
    Record record = blank_history(step, source_->origin(), settings_).record();
    record.id = {step.started.job, slurm::step_name(step.started.step)};
    record.nodes = step.address.node;
    record.updated_at = record.started_at;
    try_hook(settings_, with_directory(std::move(record)),
             lifeline_.guard([this, last_view](const std::string& error) {
                 View view = last_view;
                 if (!error.empty())
                     view.add(fact::HookFailed{printable(error)},
                              Members::of_node(context_.step.address.node));
                 exchange_.finish(std::move(view));
             }));
}

void Launch::receive(const Address& from, Message message) {
    if (tree().contains(from)) messenger_.take(from, message);
    if (!done_) exchange_.receive(from, std::move(message));
}

void Launch::join(std::vector<Address> origins) {
    if (origins.empty() || tree().mpirun() || done_ || source_->has_ended()) return controller_.schedule();
    const Address origin = origins.front();
    origins.erase(origins.begin());
    exchange_.join(origin, context_.step.parent, [this, rest = std::move(origins)] { join(rest); });
}

// Hydra starts the ranks of MPI_Comm_spawn in a step of their own. With its mpiexec on a login host, only the
// earlier step of the same mpiexec can lead both.
void Launch::join_earlier_step() {
    constexpr size_t most_tried = 8;
    const Address self = tree().self();
    in_background(
        [job = self.job] { return slurm::running_steps(job); },
        lifeline_.guard([this, self](const std::optional<std::vector<slurm::RunningStep>>& steps) {
            std::map<uint32_t, Address> earlier;
            for (const auto& [step, list] : steps.value_or(std::vector<slurm::RunningStep>()))
                if (const auto nodes = NodeSet::parse(list); step < self.step && nodes && !nodes->empty())
                    earlier[step] = {nodes->at(0), self.job, step};
            std::vector<Address> origins;
            for (auto step = earlier.rbegin(); step != earlier.rend() && origins.size() < most_tried; ++step)
                origins.push_back(step->second);
            join(std::move(origins));
        }));
}

bool Launch::may_answer(const status::Question& question) const {
    return question.purpose != status::Purpose::start_sampling || now() >= sampled_until_;
}

void Launch::answer(const status::Question& question, std::function<void(const Record&)> done) {
    using status::Purpose;
    if (question.purpose == Purpose::status)
        return controller_.snapshot(true, balance::Span::all, std::move(done));
    if (question.purpose == Purpose::fetch_samples) {
        if (question.token == sampled_for_) sampled_until_ = {};
        return controller_.snapshot(false, balance::Span::window, std::move(done));
    }
    // The asker needs a moment to fetch the result.
    constexpr Millis time_to_fetch = 15s;
    const Millis duration = std::clamp(question.duration, 0ms, balance::longest_window);
    sampled_until_ = now() + duration + time_to_fetch;
    sampled_for_ = question.token;
    exchange_.command({.patience = patience_with_nodes, .what = SampleRanks{duration}},
                      [this, done = std::move(done)](const Receipt&) {
                          controller_.snapshot(false, balance::Span::none, done);
                      });
}

void Launch::note_clocks(const Clocks& clocks) {
    const StepProfile& step = context_.step;
    const Millis limit = settings_.shortest_limit();
    const bool sleeps = std::min(clocks.since_progress, clocks.since_busy) >= limit * 3 / 4;
    if (!step.starter ||
        (last_pulse_ && last_pulse_->second == sleeps && now() - last_pulse_->first < limit / 4))
        return;
    last_pulse_ = {now(), sleeps};
    context_.channel.send(0, *step.starter,
                          Pulse{step.parent, std::min(clocks.since_progress, clocks.since_advance), sleeps},
                          [](bool) {});
}

// The user's stderr goes with the script, and the daemons of a failed mpirun may hang until the job ends.
void Launch::note_end_of_script() {
    constexpr Millis time_for_daemons_to_leave{1000};
    after(time_for_daemons_to_leave, [this] {
        if (!done_ && !tree().daemon_steps().empty())
            exchange_.command(
                {.patience = patience_with_nodes, .what = EndIfRanksEnded{}}, [](const Receipt& receipt) {
                    if (!receipt.missing.empty())
                        log_notice(receipt.missing.text() + " did not hear of the script's end");
                });
    });
}

void Launch::send(const Address& to, const Message& message, std::function<void(bool)> done) {
    Message with_speaker = message;
    messenger_.add_speaker(with_speaker);
    context_.channel.send(tree().self().launch, to, with_speaker, lifeline_.guard(std::move(done)));
}

void Launch::look(const Ask& ask, std::function<void(View)> done) {
    if (ask.confirming) messenger_.note_kill_may_follow();
    // A plain step is spared the reading until its kill is due.
    const auto finish = [this, reads = ask.confirming || wired_up_, done = std::move(done)](View view) {
        if (!reads) return done(std::move(view));
        heed_emergency_stop(std::move(view), context_.step.address.node, lifeline_.guard(done));
    };
    once_named([=, this] {
        observer_.survey(ask.every_stack, ask.samples, ask.patience,
                         [=, this](View view) { source_->amend(std::move(view), finish); });
    });
}

void Launch::obey(const Command& command, std::function<void(bool)> done) {
    if (std::holds_alternative<Rescue>(command.what) || std::holds_alternative<Strike>(command.what))
        messenger_.note_kill_may_follow();
    std::visit([&](const auto& order) { orders_.obey(order, done); }, command.what);
}

void Launch::check_step(const Address& of, std::function<void(bool)> done) {
    const auto is_over = [of] { return slurm::step_is_over(of.job, of.step); };
    in_background(is_over, lifeline_.guard(std::move(done)));
}

void Launch::leave() {
    done_ = true;
    controller_.leave();
    messenger_.note_handed_over();
}

void Launch::conclude(View whole) {
    const auto finish = [this] {
        done_ = true;
        messenger_.note_concluded();
    };
    controller_.stop();
    messenger_.note_concluding(whole);
    if (source_->came_to_nothing(whole) && !controller_.ever_stalled()) return finish();
    const auto judge = [this, finish](View view) {
        once_named([this, view = std::move(view), finish] { controller_.conclude(view, finish); });
    };
    if (!settings_.ends_job() || !something_failed(whole)) return judge(std::move(whole));
    heed_emergency_stop(std::move(whole), context_.step.address.node, lifeline_.guard(judge));
}

// An mpirun's record is named after its daemons' step, which is the one that sacct lists.
Address Launch::named_step() const {
    const bool is_own_step = tree().self().launch == 0 || tree().daemon_steps().empty();
    return is_own_step ? tree().self() : tree().daemon_steps().begin()->first;
}

// Only the environment names the leader of a heterogeneous job, and the user can put any job there.
void Launch::once_named(Callback then) {
    constexpr Millis patience_with_slurmctld{1000};
    const uint32_t claimed = named_step().job;
    if (record_id_ || !exchange_.leads() || own_jobs_.contains(claimed)) return then();

    const auto take = [this, claimed, then = std::move(then)](bool is_own) {
        if (is_own) own_jobs_.insert(claimed);
        then();
    };
    in_background(
        [claimed, uid = context_.step.started.user.uid] {
            const auto state = slurm::job_state(claimed);
            return state && state->uid == uid;
        },
        lifeline_.guard(with_deadline<bool>(
            patience_with_slurmctld, [] { return false; }, take)));
}

RecordId Launch::record_id() {
    if (record_id_) return *record_id_;
    Address step = named_step();
    if (!own_jobs_.contains(step.job)) step.job = context_.step.started.job;
    // Every node of the step may run launches of its own.
    const NodeSet& nodes = context_.step.nodes;
    const uint64_t number =
        step.launch == 0 ? 0
                         : context_.launches_named++ * nodes.size() + nodes.index_of(step.node).value_or(0);
    return record_id_.emplace(RecordId{step.job, slurm::step_name(step.step), static_cast<uint32_t>(number)});
}

// The directory is known only once a task has started.
Record Launch::with_directory(Record record) const {
    record.work_dir = printable(context_.step.directory, 4096);
    return record;
}

void Launch::write(const Record& record, Millis patience, std::function<void(const Whereabouts&)> done) {
    record_file_.write(
        {with_directory(record), context_.step.record_folder(), context_.step.has_report_dir()}, patience,
        std::move(done));
}

void Launch::look_up_job(std::function<void(std::optional<slurm::JobState>)> done) {
    in_background([job = context_.step.started.job] { return slurm::job_state(job); },
                  lifeline_.guard(std::move(done)));
}

}  // namespace pmix_watch
