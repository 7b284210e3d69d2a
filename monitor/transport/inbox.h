#pragma once

#include <map>
#include <optional>

#include "base/unique_fd.h"
#include "linux/loop.h"

namespace pmix_watch {

// A Unix socket to which slurmd delivers, for root and one user. The sender is whom the kernel says.
class Inbox {
public:
    using Receiver = std::function<void(std::string_view payload)>;

    using StrangerReceiver = std::function<void(std::string_view payload, uid_t sender)>;

    // Only with `for_strangers` can anybody else connect.
    Inbox(std::string path, uid_t user, size_t largest_payload, Receiver receiver,
          StrangerReceiver for_strangers = nullptr);
    Inbox(const Inbox&) = delete;
    Inbox& operator=(const Inbox&) = delete;
    ~Inbox();

    // Writes to an inbox on this node as slurmd would.
    static bool deliver(const std::string& path, std::string_view payload);

private:
    struct Connection {
        UniqueFd socket;
        uid_t peer = 0;
        std::string bytes;
        std::optional<ReadWatch> watch;
    };

    bool listen();
    void accept_all();
    void read_from(uint64_t id);

    std::string path_;
    uid_t user_;
    size_t largest_payload_;
    Receiver receiver_;
    StrangerReceiver for_strangers_;
    UniqueFd socket_;
    std::optional<ReadWatch> watch_;
    std::map<uint64_t, Connection> connections_;
    uint64_t accepted_ = 0;
};

// Removes the sockets of monitors that were killed.
void sweep_dead_inboxes();

}  // namespace pmix_watch
