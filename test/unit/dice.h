// Seeded choices for property tests. A failure prints its seed, and the same seed fails again.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace pmix_watch {

class Dice {
public:
    explicit Dice(uint32_t seed) : engine_(seed) {}

    // The standard's distributions differ between libraries; its engines do not.
    uint32_t below(size_t bound) { return static_cast<uint32_t>(engine_() % bound); }
    bool one_in(size_t count) { return below(count) == 0; }

    template <class T>
    T pick(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }

private:
    std::mt19937 engine_;
};

}  // namespace pmix_watch
