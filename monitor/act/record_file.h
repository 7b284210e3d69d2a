#pragma once

#include "exchange/host.h"
#include "programs/monitor/context.h"
#include "record/message.h"

namespace pmix_watch {

// Gets a launch's record onto a disk, and its message to the user.
class Reporter {
public:
    Reporter(Context& context, Host& host) : context_(context), host_(host) {}

    // If the proper place has not taken it within `patience`, the record goes to the node's disk.
    void write(const Record& record, Millis patience, std::function<void(const Whereabouts&)> done);

    // On this node's stderr if that is still open, or else on the speaker's.
    void say(const std::string& text, const std::optional<Address>& speaker, Callback done);
    void take(const Said& said);

    void run_hook(const Record& record);

private:
    struct WrittenBefore {
        bool in_proper_place = false;
        bool on_node = false;
    };

    Context& context_;
    Host& host_;
    std::shared_ptr<WrittenBefore> written_ = std::make_shared<WrittenBefore>();  // the scribe's
    uint64_t last_serial_ = 0;
    std::function<void(bool)> on_said_;
    Lifeline lifeline_;
};

}  // namespace pmix_watch
