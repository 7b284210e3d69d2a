// The real exchange between a step's monitors, over a model of Slurm's channel and a virtual clock.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>

#include "dice.h"
#include "exchange/exchange_node.h"

namespace pmix_watch {

struct ChannelModel {
    // Processor time, half of it on the sender's node and half on the receiver's.
    Clock::duration per_message = Millis(4);
    Clock::duration per_kib{};
    size_t shared_cores = 0;  // as on a cluster in one machine; with 0, each node has a core for this

    uint32_t percent_lost = 0;
    uint32_t percent_doubled = 0;
    uint32_t percent_late = 0;  // by up to 30 s
};

class SimulatedStep {
public:
    enum class Health : uint8_t { well, monitor_dead, slurmd_silent };

    class Node final : public Host {
    public:
        Node(SimulatedStep& step, size_t index)
            : member(*this, Tree(step.names_, {step.names_.at(index), 1, 0})), step_(step), index_(index) {}

        Instant now() const override { return step_.now_; }
        void after(Millis delay, std::function<void()> action) override {
            step_.schedule(index_, delay, {}, std::move(action));
        }
        void send(const Address& to, const Message& message, std::function<void(bool)> done) override {
            ++sent;
            step_.carry(index_, step_.names_.index_of(to.node).value_or(0), encode(message), std::move(done));
        }
        void look(const Ask& /*ask*/, std::function<void(View)> done) override {
            after(step_.time_to_look, [this, done = std::move(done)] { done(step_.view_of_(index_)); });
        }
        void obey(const Command& command, std::function<void(bool)> done) override {
            ++obeyed;
            orders.push_back(command.what.index());
            after(step_.time_to_look, [done = std::move(done)] { done(true); });
        }
        void check_step(const Address& /*of*/, std::function<void(bool)> done) override {
            after(Millis(10), [this, done = std::move(done)] { done(step_.is_over); });
        }
        void conclude(View whole) override {
            step_.conclusions.push_back(std::move(whole));
            leave();
        }
        void leave() override { health = Health::monitor_dead; }

        ExchangeNode member;
        Health health = Health::well;
        size_t obeyed = 0;
        std::vector<size_t> orders;  // by their place in Command::what
        size_t sent = 0;
        size_t received = 0;

    private:
        SimulatedStep& step_;
        size_t index_;
    };

    SimulatedStep(size_t count, ChannelModel model, std::function<View(size_t node)> view_of,
                  uint32_t seed = 1)
        : model_(model),
          view_of_(std::move(view_of)),
          dice_(seed),
          cores_free_at_(model.shared_cores != 0 ? model.shared_cores : count) {
        for (size_t index = 0; index < count; ++index) names_.insert(name_of(index));
        for (size_t index = 0; index < count; ++index) nodes.emplace_back(*this, index);
    }

    static std::string name_of(size_t node) { return "n" + std::to_string(node + 1); }
    Instant now() const { return now_; }

    // Until `done`, or until nothing is left to happen within an hour.
    void run(const std::function<bool()>& done = [] { return false; }) {
        for (const Instant end = now_ + std::chrono::hours(1); !events_.empty() && !done() && now_ < end;) {
            auto event = events_.extract(events_.begin());
            const auto& [node, cost, action] = event.mapped();
            Instant& core = model_.shared_cores != 0
                                ? *std::min_element(cores_free_at_.begin(), cores_free_at_.end())
                                : cores_free_at_[node];
            now_ = event.key();
            if (core <= now_ && cost == Clock::duration()) {
                core = now_ + execute(node, action);
                continue;
            }
            if (core <= now_) core = now_ + std::exchange(event.mapped().cost, {});
            event.key() = core;
            events_.insert(std::move(event));
        }
    }

    std::deque<Node> nodes;
    std::vector<View> conclusions;
    bool is_over = false;  // as slurmctld sees it
    Millis time_to_look{};
    size_t largest_sent = 0;

    // Runs what a node does, and says how long its core was taken.
    std::function<Clock::duration(size_t node, const std::function<void()>&)> execute =
        [](size_t, const std::function<void()>& action) {
            action();
            return Clock::duration();
        };

private:
    struct Event {
        size_t node;
        Clock::duration cost;
        std::function<void()> action;
    };

    void schedule(size_t node, Clock::duration delay, Clock::duration cost, std::function<void()> action) {
        events_.emplace(now_ + delay, Event{node, cost, [this, node, action = std::move(action)] {
                                                if (nodes[node].health != Health::monitor_dead) action();
                                            }});
    }

    void carry(size_t from, size_t to, std::string bytes, std::function<void(bool)> done) {
        largest_sent = std::max(largest_sent, bytes.size());
        const Clock::duration half =
            (model_.per_message + model_.per_kib * static_cast<long>(bytes.size()) / 1024) / 2;
        schedule(from, {}, half, [=, this, bytes = std::move(bytes), done = std::move(done)] {
            constexpr Millis slurms_timeout{10'000}, latest{30'000};
            const bool delivered = nodes[to].health == Health::well;
            const Clock::duration wait = nodes[to].health == Health::slurmd_silent ? slurms_timeout : half;
            const auto happens = [this](uint32_t percent) { return dice_.below(100) < percent; };
            int copies = !delivered || happens(model_.percent_lost) ? 0
                         : happens(model_.percent_doubled)          ? 2
                                                                    : 1;
            for (; copies > 0; --copies)
                schedule(to, Millis(happens(model_.percent_late) ? dice_.below(latest.count()) : 0), half,
                         [=, this] {
                             ++nodes[to].received;
                             nodes[to].member.receive(nodes[from].member.tree().self(),
                                                      decode<Message>(bytes).value());
                         });
            schedule(from, wait, {}, [=] { done(delivered); });
        });
    }

    ChannelModel model_;
    std::function<View(size_t)> view_of_;
    Dice dice_;
    NodeSet names_;
    Instant now_;
    std::vector<Instant> cores_free_at_;
    std::multimap<Instant, Event> events_;
};

}  // namespace pmix_watch
