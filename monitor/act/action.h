#pragma once

#include <functional>
#include <string>

namespace pmix_watch {

// Something that is done to a launch. Whoever asks for it repeats it until it holds.
class Action {
public:
    struct Outcome {
        std::string error;
        bool holds() const { return error.empty(); }
    };
    using Done = std::function<void(const Outcome&)>;

    virtual ~Action() = default;
    // `done` runs later, and not at all once the action is gone.
    virtual void attempt(Done done) = 0;
};

}  // namespace pmix_watch
