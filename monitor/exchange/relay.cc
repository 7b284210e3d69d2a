#include "exchange/relay.h"

#include <algorithm>

namespace pmix_watch {
namespace {

constexpr size_t most_rounds = 8;
constexpr Millis longest_patience = 30s;

// What is left for the next level, so that its answer is back in time even if it waits to the last.
Millis one_level_down(Millis patience) {
    return patience * 7 / 8;
}

Answer reply_with(uint64_t serial, View view) {
    view.cut_to(largest_view);
    return {serial, std::move(view)};
}
Acknowledgement reply_with(uint64_t serial, Receipt receipt) {
    return {serial, std::move(receipt)};
}

// Where all ranks have ended, a command has nothing left to do.
void add_ended(View& view, const View& last) {
    view.merge(last);
}
void add_ended(Receipt& /*receipt*/, const View& /*last*/) {}

}  // namespace

template <>
void Relay<Ask>::serve_here(const Ask& ask, std::function<void(View)> done) {
    if (!last_views_.has_own()) return host_.look(ask, std::move(done));
    host_.after(0ms, [this, done = std::move(done)] { done(last_views_.own(host_.now())); });
}

template <>
void Relay<Command>::serve_here(const Command& command, std::function<void(Receipt)> done) {
    if (last_views_.has_own()) return host_.after(0ms, [done = std::move(done)] { done({}); });
    host_.obey(command, [this, done = std::move(done)](bool obeyed) {
        done({obeyed ? NodeSet() : NodeSet(tree_.self().node)});
    });
}

template <class Request>
void Relay<Request>::gather(const Address& top, Request request, std::function<void(Result)> done) {
    const uint64_t id = request.serial = ++last_id_;
    Round& round = rounds_[id] = {top, request, host_.now() + request.patience, {}, std::move(done)};
    host_.after(request.patience, [this, id] { end(id); });
    ask_branch(round, top);
}

template <class Request>
void Relay<Request>::reply_to(const Address& sender, const Request& request) {
    if (request.serial <= last_serials_[sender] || request.patience > longest_patience ||
        rounds_.size() >= most_rounds)
        return;
    last_serials_[sender] = request.serial;
    gather(tree_.self(), request, [this, sender, serial = request.serial](Result result) {
        host_.send(sender, reply_with(serial, std::move(result)), [](bool) {});
    });
}

template <class Request>
void Relay<Request>::ask_branch(Round& round, const Address& member) {
    if (last_views_.has(member)) return;
    const bool is_self = member == tree_.self();
    Branch& branch = round.branches[member] = {.bypassed = is_self || silent_.contains(member)};
    Request request = round.request;
    request.patience = one_level_down(elapsed(host_.now(), round.deadline));
    request.alone = branch.bypassed && !tree_.daemon_steps().contains(member);
    if (branch.bypassed) ask_children(round, member);

    if (!is_self)
        host_.send(member, request, [this, id = request.serial, member](bool delivered) {
            if (!delivered) give_up_on(id, member);
        });
    else
        serve_here(request, [this, id = request.serial, member](Result result) {
            take(member, id, std::move(result));
        });
}

template <class Request>
void Relay<Request>::ask_children(Round& round, const Address& member) {
    if (round.request.alone) return;
    for (const Address& child : tree_.children(member)) ask_branch(round, child);
}

template <class Request>
void Relay<Request>::give_up_on(uint64_t id, const Address& member) {
    const auto round = rounds_.find(id);
    if (round == rounds_.end()) return;
    Branch& branch = round->second.branches[member];
    if (branch.result) return;
    branch.failed = true;
    if (!std::exchange(branch.bypassed, true) && !last_views_.has(member))
        ask_children(round->second, member);
    end_if_complete(id);
}

template <class Request>
void Relay<Request>::take(const Address& from, uint64_t id, Result result) {
    const auto round = rounds_.find(id);
    if (round == rounds_.end()) return;
    const auto branch = round->second.branches.find(from);
    if (branch == round->second.branches.end() || branch->second.failed) return;
    branch->second.result = std::move(result);
    end_if_complete(id);
}

template <class Request>
void Relay<Request>::note_final() {
    std::vector<uint64_t> ids;
    ids.reserve(rounds_.size());
    for (const auto& [id, round] : rounds_) ids.push_back(id);
    for (const uint64_t id : ids) end_if_complete(id);
}

template <class Request>
void Relay<Request>::end_if_complete(uint64_t id) {
    const auto round = rounds_.find(id);
    if (round == rounds_.end()) return;
    const auto& branches = round->second.branches;
    if (std::ranges::all_of(branches, [&](const auto& branch) {
            return branch.second.result || branch.second.failed || last_views_.has(branch.first);
        }))
        end(id);
}

template <class Request>
void Relay<Request>::end(uint64_t id) {
    const auto entry = rounds_.extract(id);
    if (!entry) return;
    Result result;
    collect(entry.mapped(), entry.mapped().top, result);
    entry.mapped().done(std::move(result));
}

template <class Request>
void Relay<Request>::collect(const Round& round, const Address& member, Result& result) {
    if (last_views_.has(member)) return add_ended(result, last_views_.of(member, host_.now()));
    const auto asked = round.branches.find(member);
    // A step of daemons that arrived during the round.
    if (asked == round.branches.end()) return result.missing.insert(tree_.nodes_from(member));

    const Branch& branch = asked->second;
    const bool speaks_for_itself = branch.bypassed && !tree_.daemon_steps().contains(member);
    if (branch.result) {
        silent_.erase(member);
        result.merge(*branch.result);
    } else {
        silent_.insert(member);
        result.missing.insert(speaks_for_itself ? NodeSet(member.node) : tree_.nodes_from(member));
    }
    if (speaks_for_itself && !round.request.alone)
        for (const Address& child : tree_.children(member)) collect(round, child, result);
}

template class Relay<Ask>;
template class Relay<Command>;

}  // namespace pmix_watch
