#pragma once

#include <deque>

#include "transport/inbox.h"
#include "wire/messages.h"

namespace pmix_watch {

// Messages to and from the other monitors of one user, through Slurm's own authenticated forwarding.
class Channel {
public:
    using Receiver = std::function<void(const Address& from, uint32_t to_launch, Message)>;
    using Delivered = std::function<void(bool)>;

    Channel(uid_t user, Address self, Receiver receiver);

    void send(uint32_t from_launch, const Address& to, const Message& message, Delivered done);
    bool is_idle() const { return under_way_ == 0; }

private:
    struct Peer {
        std::string ip;  // as it told us
        size_t pending = 0;
        Instant shunned_until;
    };
    struct Parcel {
        Address to;
        Envelope envelope;
        Delivered done;
    };

    void open(std::string_view bytes);
    void dispatch();

    uid_t user_;
    Address self_;
    Receiver receiver_;
    std::map<std::string, Peer> peers_;
    std::deque<Parcel> waiting_;
    size_t under_way_ = 0;
    Inbox inbox_;
};

}  // namespace pmix_watch
