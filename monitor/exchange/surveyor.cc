#include "exchange/surveyor.h"

#include <algorithm>

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr size_t most_surveys = 8;
constexpr Millis longest_patience = 30s;

// What is left for the next level, so that its answer is back in time even if it waits to the last.
Millis one_level_down(Millis patience) {
    return patience * 7 / 8;
}

}  // namespace

void Surveyor::gather(const Address& top, Ask ask, std::function<void(View)> done) {
    const uint64_t id = ask.survey = ++last_id_;
    Survey& survey = surveys_[id] = {top, ask, host_.now() + ask.patience, {}, std::move(done)};
    host_.after(ask.patience, [this, id] { end(id); });
    ask_branch(survey, top);
}

void Surveyor::answer(const Address& asker, const Ask& ask) {
    if (ask.survey <= last_asked_[asker] || ask.patience > longest_patience ||
        surveys_.size() >= most_surveys)
        return;
    last_asked_[asker] = ask.survey;
    gather(tree_.self(), ask, [this, asker, survey = ask.survey](View view) {
        view.cut_to(largest_view);
        host_.send(asker, Answer{survey, std::move(view)}, [](bool) {});
    });
}

void Surveyor::ask_branch(Survey& survey, const Address& member) {
    if (last_views_.has(member)) return;
    const bool is_self = member == tree_.self();
    Branch& branch = survey.branches[member] = {.bypassed = is_self || silent_.contains(member)};
    Ask ask = survey.ask;
    ask.patience = one_level_down(elapsed(host_.now(), survey.deadline));
    ask.alone = branch.bypassed && !tree_.daemon_steps().contains(member);
    if (branch.bypassed) ask_children(survey, member);

    if (!is_self)
        host_.send(member, ask, [this, id = ask.survey, member](bool delivered) {
            if (!delivered) give_up_on(id, member);
        });
    else if (last_views_.has_own())
        host_.after(0ms, [this, id = ask.survey, member] {
            take(member, {id, last_views_.own(host_.now())});
        });
    else
        host_.look(ask, [this, id = ask.survey, member](View view) { take(member, {id, std::move(view)}); });
}

void Surveyor::ask_children(Survey& survey, const Address& member) {
    if (survey.ask.alone) return;
    for (const Address& child : tree_.children(member)) ask_branch(survey, child);
}

void Surveyor::give_up_on(uint64_t id, const Address& member) {
    const auto survey = surveys_.find(id);
    if (survey == surveys_.end()) return;
    Branch& branch = survey->second.branches[member];
    if (branch.view) return;
    branch.failed = true;
    if (!std::exchange(branch.bypassed, true) && !last_views_.has(member))
        ask_children(survey->second, member);
    end_if_complete(id);
}

void Surveyor::take(const Address& from, Answer answer) {
    const auto survey = surveys_.find(answer.survey);
    if (survey == surveys_.end()) return;
    const auto branch = survey->second.branches.find(from);
    if (branch == survey->second.branches.end() || branch->second.failed) return;
    branch->second.view = std::move(answer.view);
    end_if_complete(answer.survey);
}

void Surveyor::note_final() {
    std::vector<uint64_t> ids;
    ids.reserve(surveys_.size());
    for (const auto& [id, survey] : surveys_) ids.push_back(id);
    for (const uint64_t id : ids) end_if_complete(id);
}

void Surveyor::end_if_complete(uint64_t id) {
    const auto survey = surveys_.find(id);
    if (survey == surveys_.end()) return;
    const auto& branches = survey->second.branches;
    if (std::all_of(branches.begin(), branches.end(), [&](const auto& branch) {
            return branch.second.view || branch.second.failed || last_views_.has(branch.first);
        }))
        end(id);
}

void Surveyor::end(uint64_t id) {
    const auto entry = surveys_.extract(id);
    if (!entry) return;
    View view;
    collect(entry.mapped(), entry.mapped().top, view);
    entry.mapped().done(std::move(view));
}

void Surveyor::collect(const Survey& survey, const Address& member, View& view) {
    if (last_views_.has(member)) return view.merge(last_views_.of(member, host_.now()));
    const auto asked = survey.branches.find(member);
    // A daemon_step that arrived during the survey.
    if (asked == survey.branches.end()) return view.missing.insert(tree_.nodes_from(member));

    const Branch& branch = asked->second;
    const bool speaks_for_itself = branch.bypassed && !tree_.daemon_steps().contains(member);
    if (branch.view) {
        silent_.erase(member);
        view.merge(*branch.view);
    } else {
        silent_.insert(member);
        view.missing.insert(speaks_for_itself ? NodeSet(member.node) : tree_.nodes_from(member));
    }
    if (speaks_for_itself && !survey.ask.alone)
        for (const Address& child : tree_.children(member)) collect(survey, child, view);
}

}  // namespace pmix_watch
