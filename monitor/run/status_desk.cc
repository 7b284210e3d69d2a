#include "run/status_desk.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr size_t largest_question = 1024;
constexpr Millis least_refusal_interval = 100ms;
constexpr Millis patience_with_asker = 5s;
constexpr Millis patience_with_launches = 12s;

}  // namespace

StatusDesk::StatusDesk(Context& context, Launches& launches)
    : context_(context),
      launches_(launches),
      inbox_(status_socket_path(context.step.started.user.uid, context.step.address),
             context.step.started.user.uid, largest_question,
             [this](std::string_view bytes) { take_from_user(bytes); }) {}

// Asking costs every node a look at every rank. Even refusals are limited, since each starts a process.
bool StatusDesk::admit(const status::Question& question) {
    const Instant now = Clock::now();
    if (now >= next_answer_) {
        next_answer_ = now + status::least_interval;
        return true;
    }
    if (now >= next_refusal_) {
        next_refusal_ = now + least_refusal_interval;
        call_back(question, {},
                  "answers only once in " + format_duration(status::least_interval) + "; ask again");
    }
    return false;
}

void StatusDesk::take_from_user(std::string_view bytes) {
    const auto question = decode<status::Question>(bytes);
    if (!question) return;
    std::vector<uint32_t> ids;
    // An mpirun with daemons goes by the name of their step, which passes the question on.
    for (auto& [id, launch] : launches_)
        if (launch.tree().guests().empty() && !launch.lookout().is_retired()) ids.push_back(id);
    if (ids.empty()) {
        if (Clock::now() >= std::exchange(next_refusal_, Clock::now() + least_refusal_interval))
            call_back(*question, {});
        return;
    }
    if (!admit(*question)) return;
    const Tree& tree = launches_.at(ids.front()).tree();
    if (tree.superiors().empty()) return answer(*question, ids);
    context_.channel.send(0, tree.patron().value_or(tree.top()), Inquiry{*question},
                          [this, asked = *question, ids](bool delivered) {
                              if (!delivered) answer(asked, ids);
                          });
}

void StatusDesk::take(const status::Question& question, uint32_t launch) {
    // An mpirun's daemons have their own desk, which has kept the rate.
    if (launch != 0 || admit(question)) answer(question, {launch});
}

void StatusDesk::answer(const status::Question& question, const std::vector<uint32_t>& launches) {
    // A launch that ends meanwhile never answers.
    const auto records = std::make_shared<std::vector<Record>>();
    const auto finish = with_deadline<bool>(
        patience_with_launches, [] { return false; }, [=, this](bool) { call_back(question, *records); });
    const auto count = static_cast<size_t>(std::count_if(
        launches.begin(), launches.end(), [this](uint32_t id) { return launches_.contains(id); }));
    if (count == 0) return finish(true);
    for (const uint32_t id : launches)
        if (const auto launch = launches_.find(id); launch != launches_.end())
            launch->second.snapshot([=](const Record& record) {
                records->push_back(record);
                if (records->size() == count) finish(true);
            });
}

void StatusDesk::call_back(const status::Question& question, std::vector<Record> records,
                           std::string refusal) {
    run_errand(context_.step.as_user(),
               worker::CallBack{question.host, question.port, question.token, std::move(records),
                                std::move(refusal)},
               patience_with_asker, [](const std::string&) {});
}

}  // namespace pmix_watch
