#include "programs/monitor/status_server.h"

#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

constexpr size_t largest_question = 1024;
constexpr Millis least_refusal_interval = 100ms;
constexpr Millis patience_with_asker = 5s;
constexpr Millis patience_with_launches = 12s;

}  // namespace

StatusServer::StatusServer(Context& context, Launches& launches)
    : context_(context),
      launches_(launches),
      inbox_(
          status_socket_path(context.step.started.user.uid, context.step.address),
          context.step.started.user.uid, largest_question,
          [this](std::string_view bytes) { take_from_user(bytes); },
          [this](std::string_view bytes, uid_t sender) { take_from_stranger(bytes, sender); }) {}

// Asking costs every node a look at every rank.
bool StatusServer::admit(const status::Question& question) {
    const bool is_due = Clock::now() >= next_answer_;
    if (is_due)
        next_answer_ = Clock::now() + status::least_interval;
    else
        refuse(question, "is asked too often: it answers once in " + format_duration(status::least_interval));
    return is_due;
}

// Each refusal starts a process, so they queue up, and a flood gets none.
void StatusServer::refuse(const status::Question& question, std::string why) {
    const Millis delay = elapsed(Clock::now(), next_refusal_);
    if (delay > status::least_interval) return;
    next_refusal_ = Clock::now() + delay + least_refusal_interval;
    loop().after(delay, [this, question, why = std::move(why)] { call_back(question, {}, why); });
}

void StatusServer::take_from_user(std::string_view bytes) {
    const auto question = status::question_in(bytes);
    if (!question) return;
    std::vector<uint32_t> ids;
    // An mpirun with daemons goes by the name of their step, which passes the question on.
    for (auto& [id, launch] : launches_)
        if (launch.tree().daemon_steps().empty() && launch.has_ranks_of_its_own()) ids.push_back(id);
    if (ids.empty()) return refuse(*question, "");
    if (!admit(*question)) return;
    const Tree& tree = launches_.at(ids.front()).tree();
    if (tree.superiors().empty()) return answer(*question, ids);
    context_.channel.send(0, tree.mpirun().value_or(tree.top()), Inquiry{*question},
                          [this, asked = *question, ids](bool delivered) {
                              if (!delivered) answer(asked, ids);
                          });
}

// Each costs a process and a question to slurmctld. Who comes too soon is not answered, and asks again.
void StatusServer::take_from_stranger(std::string_view bytes, uid_t sender) {
    constexpr gid_t no_group = 65534;
    if (Clock::now() < next_stranger_) return;
    next_stranger_ = Clock::now() + status::least_interval / 2;
    call_new_worker({{sender, no_group}}, worker::MayInspect{context_.step.started.job}, patience_with_asker,
                    lifeline_.guard([this, question = std::string(bytes)](std::optional<bool> may) {
                        if (may.value_or(false)) take_from_user(question);
                    }));
}

void StatusServer::take(const status::Question& question, uint32_t launch) {
    // An mpirun's daemons have their own server, which has kept the rate.
    if (launch != 0 || admit(question)) answer(question, {launch});
}

void StatusServer::answer(const status::Question& question, const std::vector<uint32_t>& launches) {
    for (const uint32_t id : launches)
        if (launches_.contains(id) && !launches_.at(id).may_answer(question))
            return call_back(question, {}, std::string(status::already_sampled));
    // A launch that ends meanwhile never answers.
    const auto records = std::make_shared<std::vector<Record>>();
    const auto finish = loop().with_deadline<bool>(
        patience_with_launches, [] { return false; }, [=, this](bool) { call_back(question, *records); });
    const auto count = static_cast<size_t>(
        std::ranges::count_if(launches, [this](uint32_t id) { return launches_.contains(id); }));
    if (count == 0) return finish(true);
    for (const uint32_t id : launches)
        if (const auto launch = launches_.find(id); launch != launches_.end())
            launch->second.answer(question, [=](const Record& record) {
                records->push_back(record);
                if (records->size() == count) finish(true);
            });
}

void StatusServer::call_back(const status::Question& question, std::vector<Record> records,
                             std::string refusal) {
    ask_new_worker({context_.step.started.user},
                   worker::CallBack{question.host, question.port, question.token, std::move(records),
                                    std::move(refusal)},
                   patience_with_asker, [](const worker::Outcome&) {});
}

}  // namespace pmix_watch
