// What a monitor may hold of the job, in total. Only the thread that observes uses these, so nothing is
// locked.
#pragma once

#include <cstddef>
#include <list>
#include <optional>

namespace pmix_watch {

// Bytes of the monitor's memory. All leases share one pool, and each rank's adds to it.
class Lease {
public:
    static constexpr size_t pool = 24 << 20;
    static constexpr size_t for_a_rank = 512 << 10;

    explicit Lease(size_t brings = 0) : brought_(brings) { limit_ += brought_; }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
        limit_ -= brought_;
        total_ -= held_;
    }

    size_t most() const;  // that this one could hold now
    void hold(size_t bytes);

private:
    static inline size_t limit_ = pool;
    static inline size_t total_ = 0;
    size_t brought_;
    size_t held_ = 0;
};

// The right to keep two descriptors for a runtime's helper thread, which needs no turn.
class HelperWires {
public:
    static constexpr size_t most = 224;

    HelperWires() { ++count_; }
    HelperWires(const HelperWires&) = delete;
    HelperWires& operator=(const HelperWires&) = delete;
    ~HelperWires() { --count_; }

    static bool are_left() { return count_ < most; }

private:
    static inline size_t count_ = 0;
};

// The right to probe a thread, which pins 132 KiB and takes up to five descriptors. Threads queue for it.
class Turns {
public:
    static constexpr size_t beside_the_ranks = 96;

    // Each rank that is examined brings one more.
    class Share {
    public:
        explicit Share(Turns& turns) : turns_(turns) { ++turns_.capacity_; }
        Share(const Share&) = delete;
        Share& operator=(const Share&) = delete;
        ~Share() { --turns_.capacity_; }

    private:
        Turns& turns_;
    };

    class Ticket {
    public:
        explicit Ticket(Turns& turns) : turns_(turns) {}
        Ticket(const Ticket&) = delete;
        Ticket& operator=(const Ticket&) = delete;
        ~Ticket() { give_up(); }

        // Whether it has a turn. One that means to keep it goes to the head of the queue.
        bool ask(bool to_keep);
        void give_up();
        // It has a turn, and somebody else has a better right to that.
        bool is_due_back() const;
        // It has none, and none will come free.
        bool is_shut_out() const { return place_ && turns_.kept_ >= turns_.capacity_; }

    private:
        friend Turns;
        void keep(bool keeps);

        Turns& turns_;
        std::optional<std::list<Ticket*>::iterator> place_;
        bool has_turn_ = false;
        bool keeps_ = false;
    };

private:
    void serve();

    size_t capacity_ = beside_the_ranks;
    size_t taken_ = 0;
    size_t kept_ = 0;
    std::list<Ticket*> queue_;
};

}  // namespace pmix_watch
