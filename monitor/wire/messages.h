// What monitors tell each other. Any message may be lost, doubled or late.
#pragma once

#include <variant>

#include "model/address.h"
#include "model/view.h"
#include "wire/status.h"

namespace pmix_watch {

inline constexpr size_t largest_message = 64 * 1024;
inline constexpr size_t largest_view = largest_message - 4096;

// `speaker` is a monitor at or below the sender that still has the user's stderr.
struct Answer {
    uint64_t serial = 0;
    View view;
    std::optional<Address> speaker;
    PW_FIELDS(serial, view, speaker)
};

// Down the tree: what do your ranks, and those below you, do now?
struct Ask {
    using Reply = Answer;
    using Result = View;
    uint64_t serial = 0;       // counts up for each sender
    Millis patience{};         // reply within this, with whatever has come
    bool alone = false;        // the sender turns to your children itself
    bool every_stack = false;  // of progressing ranks too
    bool confirming = false;   // a kill may follow
    balance::Span samples = balance::Span::none;
    PW_FIELDS(serial, patience, alone, every_stack, confirming, samples)
};

struct Receipt {
    NodeSet missing;  // nodes that are not known to have carried a command out
    void merge(const Receipt& other) { missing.insert(other.missing); }
    PW_FIELDS(missing)
};

struct Acknowledgement {
    uint64_t serial = 0;
    Receipt receipt;
    PW_FIELDS(serial, receipt)
};

struct SignalRanks {  // early, and stop each rank that then comes to its exit
    int signal = 0;
    PW_FIELDS(signal)
};
struct Halt {};             // stop the ranks, so that no signal handler can start
struct Rescue {};           // write out what they have not flushed
struct Strike {};           // stop their launchers, and kill them
struct Release {};          // continue whatever is stopped
struct EndIfRanksEnded {};  // the script has ended, so a daemon that has outlived its ranks is not waited for

struct SampleRanks {  // fast, for `pmix-watch slow`
    Millis duration{};
    PW_FIELDS(duration)
};

// Down the tree, in the same way.
struct Command {
    using Reply = Acknowledgement;
    using Result = Receipt;
    uint64_t serial = 0;
    Millis patience{};
    bool alone = false;
    std::variant<SignalRanks, Halt, Rescue, Strike, Release, EndIfRanksEnded, SampleRanks> what;
    PW_FIELDS(serial, patience, alone, what)
};

// Up the tree: the last views of subtrees whose ranks have all ended, by their tops.
struct Final {
    std::map<Address, View> views;
    std::optional<Address> speaker;
    PW_FIELDS(views, speaker)
};

// Down the tree: the step is over, so send what has come by then.
struct LastCall {
    Millis within{};
    PW_FIELDS(within)
};

struct Ping {};
struct Pong {};

// From the step of a launcher's daemons to the monitor that watches the launcher.
struct Hello {
    pid_t launcher = 0;
    NodeSet nodes;
    PW_FIELDS(launcher, nodes)
};

struct Welcome {
    bool accepted = false;
    PW_FIELDS(accepted)
};

// From a step to the monitor of the rank that started it.
struct Pulse {
    pid_t parent = 0;  // of its srun
    Millis since_progress{};
    bool sleeps = false;
    PW_FIELDS(parent, since_progress, sleeps)
};

// To a monitor that still has the user's stderr.
struct Say {
    uint64_t serial = 0;
    std::string text;
    PW_FIELDS(serial, text)
};

struct Said {
    uint64_t serial = 0;
    bool written = false;
    PW_FIELDS(serial, written)
};

// To that monitor: the lead may have something to say in a moment, or no longer.
struct Stay {
    bool needed = false;
    PW_FIELDS(needed)
};

// To that monitor: keep the step from ending until its job has, or no longer.
struct AwaitJob {
    bool needed = false;
    PW_FIELDS(needed)
};

// A question from `pmix-watch status`, on its way to the lead.
struct Inquiry {
    status::Question question;
    PW_FIELDS(question)
};

using Message = std::variant<Ask, Answer, Final, LastCall, Ping, Pong, Hello, Welcome, Say, Said, Stay,
                             Inquiry, Command, Acknowledgement, Pulse, AwaitJob>;

// This layout never changes, so that any release can tell that a message is another's.
struct Envelope {
    std::string version;
    uid_t uid = 0;  // the job's, as SPANK gave it
    Address from;
    std::string from_ip;  // for an answer, in case the sender's name resolves wrongly at the receiver
    uint32_t to_launch = 0;
    std::string message;
    PW_FIELDS(version, uid, from, from_ip, to_launch, message)
};

}  // namespace pmix_watch
