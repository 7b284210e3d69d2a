#pragma once

#include "linux/threads.h"
#include "record/message.h"
#include "wire/requests.h"

namespace pmix_watch {

// Gets one launch's record onto a disk.
class RecordFile {
public:
    RecordFile(SerialThread& writer, Identity user, std::string node)
        : writer_(writer), user_(std::move(user)), node_(std::move(node)) {}

    // If the proper place has not taken it within `patience`, the record goes to the node's disk.
    void write(const worker::WriteRecord& request, Millis patience,
               std::function<void(const Whereabouts&)> done);

private:
    struct WrittenBefore {
        bool in_proper_place = false;
        bool on_node = false;
    };

    SerialThread& writer_;
    Identity user_;
    std::string node_;
    std::shared_ptr<WrittenBefore> written_ = std::make_shared<WrittenBefore>();  // the writer's
    Lifeline lifeline_;
};

}  // namespace pmix_watch
