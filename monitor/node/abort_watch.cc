#include "node/abort_watch.h"

namespace pmix_watch {
namespace {

constexpr Millis time_for_the_notice = 200ms;

// The code goes there and back. In a long step, other connections will have had the same port.
bool carried_a_code(const TcpSocket& call) {
    constexpr uint64_t code = 4, opening_and_closing = 3;
    return call.bytes_received >= code && call.bytes_moved <= 2 * code + opening_and_closing;
}

}  // namespace

AbortWatch::AbortWatch(const WatchContext& context) : context_(context) {
    if (context_.setup.abort_port == 0) return;
    calls_ = context_.kernel.closed_sockets();
    calls_.keep_only_calls_to(context_.setup.abort_port);
}

void AbortWatch::take_calls(Millis patience) {
    for (const TcpSocket& call : calls_.take(was_aborted_ ? 0ms : patience))
        was_aborted_ |= call.peer.port == context_.setup.abort_port && carried_a_code(call);
}

void AbortWatch::note_failure_of_ranks() {
    take_calls(0ms);
    take_calls(time_for_the_notice);
}

void AbortWatch::report(View& view) {
    take_calls(0ms);
    if (was_aborted_) view.add(fact::Aborted{}, Members::of_node(context_.setup.node));
}

}  // namespace pmix_watch
