#include "node/network_watch.h"

#include <fmt/core.h>

#include "base/text.h"

namespace pmix_watch {
namespace {

using State = TcpSocket::State;

constexpr size_t most_socket_facts = 1024;
constexpr size_t most_other_sockets = 2048;
constexpr size_t bytes_for_a_socket = 3 * sizeof(TcpSocket);  // with the tables that hold it
constexpr size_t most_read_singly = 256;
constexpr size_t most_closed = 1 << 14;
// The second retransmission comes after most of a second; one is routine.
constexpr unsigned retransmits_of_a_dead_link = 2;
// A PMIx server sends a client that it refuses a status or two, and one that it accepts the job's data.
constexpr uint64_t bytes_of_a_welcome = 20;
constexpr Millis time_to_give_up{3000};

// An epoll descriptor forgets a socket when its last holder closes it.
bool has_closed_pmi_socket(const Kernel& kernel, const PmiTraffic& pmi) {
    if (pmi.server_hung_up) return true;
    const std::string about = read_file(kernel.path("/proc/self/fdinfo/") + std::to_string(pmi.watch->get()));
    return read_failure() == 0 && !contains(about, "tfd:");
}

void advance(LocalRank& rank, Stage stage, Instant at) {
    rank.stage = stage;
    rank.stage_is_inferred = false;
    if (!rank.connected_at) rank.connected_at = at;
}

// A client that was refused leaves a closed socket just as one that has finalized does, and then fails.
bool was_refused(const LocalRank& rank) {
    return rank.stage_is_inferred && rank.entry.has_failed() &&
           rank.entry.ending->at < rank.connected_at.value_or(Instant()) + time_to_give_up;
}

bool is_to_server(const TcpSocket& socket, uint16_t server_port) {
    return socket.peer.port == server_port && socket.stays_on_node();
}

// Listeners are noted by their user, so some are of other jobs.
bool is_another_jobs(const Fact& fact, const LocalRanks& ranks, const std::set<uint16_t>& own_ports) {
    const auto is_live = [](const auto& rank) { return rank.second.is_live(); };
    const auto* listener = fact.as<fact::Listens>();
    return listener != nullptr && !listener->is_slurmstepd && !own_ports.empty() &&
           std::ranges::all_of(ranks, is_live) && !own_ports.contains(listener->port);
}

}  // namespace

NetworkWatch::NetworkWatch(WatchContext& context)
    : context_(context), closed_(context.kernel.closed_sockets()) {
    if (!context_.setup.spans_nodes) return;
    addresses_ = own_addresses();
    notices_at_start_ = context_.kernel.unreachable_notices();
}

bool NetworkWatch::take_news(const LocalRanks& ranks) {
    has_ranks_ = !ranks.empty();
    for (const auto& [pid, rank] : ranks)
        if (rank.entry.server_port != 0) server_ports_.insert(rank.entry.server_port);
    const std::vector<TcpSocket> closed = closed_ ? closed_->take() : std::vector<TcpSocket>();
    for (const TcpSocket& socket : closed) {
        note_closed(socket);
        if (socket.bytes_moved == 0) note_failed_call(socket);
        failed_calls_.note_socket(socket);
        // Only the open sockets tell what became of a call that failed, or that went to the node itself.
        needs_table_ |= context_.setup.spans_nodes && !socket.peer.is_loopback() &&
                        !socket.peer.is_unspecified() &&
                        (socket.bytes_moved == 0 || addresses_.contains(socket.peer.address));
    }
    if (!saw_mpi_ && server_ports_.empty()) return false;
    const std::string before = std::exchange(census_, tcp_census());
    const bool has_changed = before != census_ || !closed.empty() || !closed_;
    if (has_changed && context_.setup.spans_nodes && closed_)
        note_sockets(context_.kernel
                         .tcp_sockets({.user = context_.setup.user.uid,
                                       .most = most_other_sockets,
                                       .most_others = most_other_sockets / 4,
                                       .only_listeners = true})
                         .value_or(std::vector<TcpSocket>()));
    return has_changed || needs_table_;
}

// Reading the table walks all of the kernel's, however few sockets it has.
bool NetworkWatch::needs_table(const LocalRanks& ranks, bool only_wireup) const {
    const bool is_old = !only_wireup && context_.kernel.now() - table_read_at_ >= context_.pace.window / 2;
    return std::ranges::any_of(ranks, [&](const auto& entry) {
        const LocalRank& rank = entry.second;
        if ((needs_table_ || list_failed_ || is_old) &&
            (saw_mpi_ || !rank.sockets.empty() || rank.entry.has_failed()))
            return true;
        if (only_wireup && rank.stage != Stage::unconnected) return false;
        // A child may have come and gone at the server.
        const auto is_new = [&](const Process& process) { return !images_.contains(process.image); };
        return !std::ranges::includes(listed_, rank.sockets) ||
               (!only_wireup && rank.stage != Stage::unconnected && rank.entry.server_port != 0 &&
                std::ranges::any_of(rank.tree.processes(), is_new));
    });
}

// False where reading the table is the better way.
bool NetworkWatch::read_known_sockets(const LocalRanks& ranks, bool only_wireup) {
    std::vector<TcpSocket*> known;
    for (const auto& [pid, rank] : ranks)
        for (const uint64_t inode : rank.sockets)
            if (const auto found = by_inode_.find(inode);
                found != by_inode_.end() && found->second->state != State::listening &&
                (!only_wireup || is_to_server(*found->second, rank.entry.server_port)))
                known.push_back(found->second);
    return known.size() <= most_read_singly && context_.kernel.read_again(known);
}

void NetworkWatch::read_table(const LocalRanks& ranks) {
    SocketChoice choice{context_.setup.user.uid, server_ports_, memory_.most() / bytes_for_a_socket};
    choice.most_others = saw_mpi_ ? std::min(most_other_sockets, choice.most / 64) : 0;
    auto sockets = context_.kernel.tcp_sockets(choice);
    list_failed_ = !sockets;
    needs_table_ = false;
    table_read_at_ = context_.kernel.now();
    sockets_ = std::move(sockets).value_or(std::vector<TcpSocket>());
    memory_.hold(sockets_.size() * bytes_for_a_socket);
    listed_.clear();
    images_.clear();
    for (const auto& [pid, rank] : ranks) {
        listed_.insert(rank.sockets.begin(), rank.sockets.end());
        for (const Process& process : rank.tree.processes()) images_.insert(process.image);
    }
}

void NetworkWatch::read_sockets(const LocalRanks& ranks, bool only_wireup) {
    if (needs_table(ranks, only_wireup) || !read_known_sockets(ranks, only_wireup)) read_table(ranks);
    note_sockets(sockets_);
    count_departed_clients();
    by_inode_.clear();
    for (TcpSocket& socket : sockets_) by_inode_[socket.inode] = &socket;
    by_inode_.erase(0);
    std::erase_if(bytes_by_inode_, [&](const auto& entry) { return !by_inode_.contains(entry.first); });
}

void NetworkWatch::note_sockets(const std::vector<TcpSocket>& sockets) {
    if (context_.setup.spans_nodes && closed_) find_sockets_of_stepd(sockets);
    for (const TcpSocket& socket : sockets) {
        if (socket.state == State::closing)
            note_closed(socket);
        else if (context_.setup.spans_nodes)
            note_open(socket);
        failed_calls_.note_socket(socket);
    }
}

// The end that closed first lingers for a minute.
void NetworkWatch::count_departed_clients() {
    RangeSet closing;
    for (const TcpSocket& socket : sockets_) {
        if (socket.state != State::closing || !socket.stays_on_node()) continue;
        if (server_ports_.contains(socket.peer.port)) closing.insert(socket.local.port);
        if (server_ports_.contains(socket.local.port)) closing.insert(socket.peer.port);
    }
    departed_clients_ += closing.without(closing_clients_).size();
    closing_clients_ = std::move(closing);
}

void NetworkWatch::rest() {
    by_inode_.clear();
    bytes_by_inode_.clear();
    sockets_ = std::vector<TcpSocket>();
    memory_.hold(0);
    census_.clear();
    listed_.clear();
    images_.clear();
}

// Listing a process's descriptors is dear, so it waits for a socket that could be news.
void NetworkWatch::find_sockets_of_stepd(const std::vector<TcpSocket>& sockets) {
    std::set<uint64_t> of_root;
    for (const TcpSocket& socket : sockets)
        if (socket.uid == 0 && (socket.state == State::listening || socket.state == State::connecting))
            of_root.insert(socket.inode);
    if (!std::includes(of_root_.begin(), of_root_.end(), of_root.begin(), of_root.end()))
        of_stepd_ = context_.kernel.descriptors(context_.setup.stepd).sockets;
    of_root_ = std::move(of_root);
}

void NetworkWatch::note_closed(const TcpSocket& socket) {
    if (!socket.stays_on_node() || closed_on_node_.size() > most_closed) return;
    // Only an mpirun's server is not known from the start.
    if (context_.setup.launcher == Launcher::srun && has_ranks_ &&
        !server_ports_.contains(socket.peer.port) && !server_ports_.contains(socket.local.port))
        return;
    closed_on_node_.insert({socket.peer.port, socket.local.port});
    closed_on_node_.insert({socket.local.port, socket.peer.port});
}

void NetworkWatch::note_open(const TcpSocket& socket) {
    const bool stepds = of_stepd_.contains(socket.inode);
    if ((!stepds && socket.uid != context_.setup.user.uid) || socket.local.is_loopback() ||
        facts_.size() > most_socket_facts)
        return;
    if (socket.state == State::listening)
        facts_.insert(fact::Listens{socket.local.port, stepds});
    else if (socket.state == State::connecting && socket.retransmits > 0)
        note_failed_call(socket);
}

void NetworkWatch::note_failed_call(const TcpSocket& call) {
    if (!context_.setup.spans_nodes || call.peer.is_loopback() || call.peer.is_unspecified()) return;
    const auto own = addresses_.find(call.peer.address);
    if (own != addresses_.end())
        facts_.insert(fact::TalksToSelf{own->first, own->second});
    else
        failed_calls_.add(call);
}

std::vector<const TcpSocket*> NetworkWatch::connections_of(const LocalRank& rank) const {
    std::vector<const TcpSocket*> found;
    for (const uint64_t inode : rank.sockets)
        if (const auto socket = by_inode_.find(inode); socket != by_inode_.end())
            found.push_back(socket->second);
    return found;
}

bool NetworkWatch::reach_server(const std::set<uint64_t>& inodes, uint16_t server_port) const {
    return server_port != 0 && std::ranges::any_of(inodes, [&](uint64_t inode) {
               const TcpSocket* socket = socket_of(inode);
               return socket != nullptr && is_to_server(*socket, server_port);
           });
}

void NetworkWatch::update_pmix_stage(LocalRank& rank, Instant now) {
    for (const TcpSocket* socket : connections_of(rank))
        if (is_to_server(*socket, rank.entry.server_port) && socket->bytes_received >= bytes_of_a_welcome) {
            claimed_clients_.insert(socket->local.port);
            return advance(rank, Stage::connected, now);
        }
    if (rank.stage == Stage::connected && !list_failed_) rank.stage = Stage::finalized;
}

// MPI_Init sets up shared memory, a device or sockets, and MPI_Finalize takes them down and closes the PMI
// socket.
void NetworkWatch::infer_stage(LocalRank& rank, Instant now) const {
    const Process* program = rank.tree.program();
    const bool has_transport =
        program != nullptr &&
        (program->maps.has_shared_memory || !program->maps.devices.empty() || !connections_of(rank).empty());
    // A rank's own PMI library keeps its sockets and memory to the end, so nothing shows that it finalized.
    const bool has_let_go =
        !rank.has_own_pmi && rank.had_program && !rank.sockets.contains(rank.entry.unwatched_socket);
    // A rank that is just exiting has neither.
    if (has_let_go && !rank.tree.processes().empty() && !rank.tree.processes().front().stat.is_exiting)
        advance(rank, Stage::finalized, now);
    else if (has_transport)
        advance(rank, Stage::connected, now);
}

// Where a rank here listens on the port that the peer does, a call to the wrong node is taken, and then
// dropped.
void NetworkWatch::note_calls_to_self(const LocalRanks& ranks) {
    const auto runs_on = [](const auto& rank) {
        return rank.second.is_live() && rank.second.stage != Stage::finalized;
    };
    if (!std::ranges::all_of(ranks, runs_on)) return;
    for (const TcpSocket& socket : sockets_)
        if (socket.state == State::closing && addresses_.contains(socket.peer.address) &&
            facts_.contains(fact::Listens{socket.local.port}))
            note_failed_call(socket);
}

void NetworkWatch::update_stages(LocalRanks& ranks, Instant now) {
    std::vector<LocalRank*> unconnected;
    for (auto& [pid, rank] : ranks) {
        if (was_refused(rank)) {
            rank.stage = Stage::unconnected;
            rank.connected_at.reset();
        }
        for (const TcpSocket* socket : connections_of(rank))
            if (socket->state == State::established && reached_.size() < most_socket_facts)
                reached_.insert(socket->peer.address);
        const PmiTraffic& pmi = rank.entry.pmi;
        if (pmi.first_message || (pmi.watch && rank.stage != Stage::unconnected))
            advance(rank,
                    rank.is_live() && has_closed_pmi_socket(context_.kernel, pmi)
                        ? Stage::finalized
                        : std::max(rank.stage, Stage::connected),
                    pmi.first_message.value_or(now));
        else if (rank.entry.server_port != 0 && rank.is_live())
            update_pmix_stage(rank, now);
        else if (rank.has_unseen_server() && rank.is_live())
            infer_stage(rank, now);
        if (rank.stage == Stage::unconnected && rank.entry.server_port != 0) unconnected.push_back(&rank);
    }
    note_calls_to_self(ranks);

    // A quick rank connects and finalizes between two looks. Its closed socket does not say whose it was.
    for (const auto& [server, client] : closed_on_node_)
        if (server_ports_.contains(server) && client != 0 && !claimed_clients_.contains(client))
            finished_clients_.insert(client);
    std::erase_if(closed_on_node_,
                  [&](const auto& ports) { return !closed_ && !server_ports_.contains(ports.first); });
    if (finished_clients_.size() < unconnected.size()) return;
    for (LocalRank* rank : unconnected) {
        if (rank->entry.has_failed()) continue;
        advance(*rank, Stage::finalized, rank->is_live() ? now : rank->entry.ending->at);
        rank->stage_is_inferred = true;
    }
}

uint64_t NetworkWatch::bytes_moved(const LocalRank& rank) {
    uint64_t moved = 0;
    const uint16_t store_port = rank.membership.rendezvous.port;
    for (const TcpSocket* socket : connections_of(rank)) {
        if (store_port != 0 && (socket->local.port == store_port || socket->peer.port == store_port))
            continue;
        uint64_t& before = bytes_by_inode_.try_emplace(socket->inode, socket->bytes_moved).first->second;
        moved +=
            socket->bytes_moved - std::min(socket->bytes_moved, std::exchange(before, socket->bytes_moved));
    }
    return moved;
}

bool NetworkWatch::talks_only_to_own_node(const LocalRank& rank) const {
    std::vector<const TcpSocket*> sockets = connections_of(rank);
    std::erase_if(sockets, [](const TcpSocket* socket) { return socket->state == State::listening; });
    return !sockets.empty() && std::ranges::all_of(sockets, &TcpSocket::stays_on_node);
}

uint64_t NetworkWatch::connection_parity(const LocalRanks& ranks) const {
    const std::set<uint16_t> listening = ports_of(ranks);
    std::set<const TcpSocket*> connections;
    for (const auto& [pid, rank] : ranks)
        for (const TcpSocket* socket : connections_of(rank))
            if (rank.is_live() && !is_to_server(*socket, rank.entry.server_port)) connections.insert(socket);
    // One that a rank has not accepted yet belongs to no process.
    for (const TcpSocket& socket : sockets_)
        if (socket.inode == 0 && listening.contains(socket.local.port)) connections.insert(&socket);

    uint64_t parity = 0;
    for (const TcpSocket* socket : connections) {
        const auto& [low, high] = std::minmax(socket->local, socket->peer);
        if (socket->state == State::established)
            parity ^= std::hash<std::string>()(
                fmt::format("{} {} {} {}", low.address, low.port, high.address, high.port));
    }
    return parity;
}

std::set<uint16_t> NetworkWatch::ports_of(const LocalRanks& ranks) const {
    std::set<uint16_t> ports;
    for (const auto& [pid, rank] : ranks)
        for (const TcpSocket* socket : connections_of(rank))
            if (socket->state == State::listening) ports.insert(socket->local.port);
    return ports;
}

std::set<std::string> NetworkWatch::reached_addresses(const LocalRanks& ranks,
                                                      const std::set<uint16_t>& own_ports) const {
    // A rank that has ended may never have been seen to listen.
    std::set<std::string> reached = failed_calls_.callers([&](uint16_t port) {
        const Fact listener = fact::Listens{port};
        return (facts_.contains(listener) || failed_calls_.was_listened_on(port)) &&
               !is_another_jobs(listener, ranks, own_ports);
    });
    reached.insert(reached_.begin(), reached_.end());
    for (const auto& [pid, rank] : ranks)
        for (const TcpSocket* socket : connections_of(rank))
            if (socket->state == State::established) reached.insert(socket->peer.address);
    return reached;
}

void NetworkWatch::report(const LocalRanks& ranks, bool after_trouble, View& view) const {
    const Members here = Members::of_node(context_.setup.node);
    if (!finished_clients_.empty()) view.add(fact::UsedMpi{}, here);
    if (std::ranges::any_of(ranks, [](const auto& rank) { return rank.second.seen.has_value(); })) {
        view.connection_parity = connection_parity(ranks);
        if (list_failed_) view.add(fact::unwatched("the TCP sockets cannot be listed"), here);
    }
    if (!after_trouble) return;

    if (finished_clients_.size() + claimed_clients_.size() > ranks.size())
        view.add(fact::MoreClients{}, here);
    const std::set<uint16_t> own_ports = ports_of(ranks);
    for (const Fact& fact : facts_)
        if (!is_another_jobs(fact, ranks, own_ports)) view.add(fact, here);
    const std::vector<Endpoint> blocked =
        failed_calls_.blocked(sockets_, reached_addresses(ranks, own_ports));
    const bool icmp_came = !blocked.empty() && context_.kernel.unreachable_notices() > notices_at_start_;
    for (const Endpoint& peer : blocked)
        view.add(fact::ConnectFailed{peer.address, peer.port, failed_calls_.was_filtered(peer, icmp_came)},
                 here);
    for (const auto& [address, interface] : addresses_) view.add(fact::HasAddress{address, interface}, here);
    for (const auto& [pid, rank] : ranks)
        for (const TcpSocket* socket : connections_of(rank))
            if (rank.is_live() && socket->state == State::established &&
                socket->retransmits >= retransmits_of_a_dead_link)
                view.add(fact::Retransmits{socket->peer.address, socket->peer.port}, here);
}

}  // namespace pmix_watch
