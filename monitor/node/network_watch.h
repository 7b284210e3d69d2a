// Follows the ranks' sockets: who has reached the server, where data moves, and what does not get through.
#pragma once

#include "linux/sockets.h"
#include "node/failed_calls.h"
#include "process/local_rank.h"

namespace pmix_watch {

class NetworkWatch {
public:
    explicit NetworkWatch(WatchContext& context);

    // Until then, only what shows whether they have reached the server is kept.
    void note_mpi() { saw_mpi_ = true; }
    // These three in turn, with the ranks' descriptors listed after the first. That returns whether any
    // socket of the node may have come or gone.
    bool take_news(const LocalRanks& ranks);
    void read_sockets(const LocalRanks& ranks, bool only_wireup);
    void update_stages(LocalRanks& ranks, Instant now);

    // The next reading is of the whole node, whose other sockets may explain a failure.
    void read_all_next() { needs_table_ = true; }

    // Since the last call for this rank.
    uint64_t bytes_moved(const LocalRank& rank);
    bool talks_only_to_own_node(const LocalRank& rank) const;
    const TcpSocket* socket_of(uint64_t inode) const {
        return by_inode_.contains(inode) ? by_inode_.at(inode) : nullptr;
    }
    bool reach_server(const std::set<uint64_t>& inodes, uint16_t server_port) const;
    uint64_t departed_clients() const { return departed_clients_; }  // of the PMIx server, as far as seen

    // Closed sockets matter only while the launch wires up.
    void wireup_is_over() { closed_.reset(); }
    // Frees what read_sockets() reads again.
    void rest();

    // The evidence for network findings is worth sending only after trouble.
    void report(const LocalRanks& ranks, bool after_trouble, View& view) const;

private:
    uint64_t connection_parity(const LocalRanks& ranks) const;
    bool needs_table(const LocalRanks& ranks, bool only_wireup) const;
    bool read_known_sockets(const LocalRanks& ranks, bool only_wireup);
    void read_table(const LocalRanks& ranks);
    void note_sockets(const std::vector<TcpSocket>& sockets);
    void note_closed(const TcpSocket& socket);
    void count_departed_clients();
    void find_sockets_of_stepd(const std::vector<TcpSocket>& sockets);
    void note_open(const TcpSocket& socket);
    void note_failed_call(const TcpSocket& call);
    void note_calls_to_self(const LocalRanks& ranks);
    void infer_stage(LocalRank& rank, Instant now) const;
    void update_pmix_stage(LocalRank& rank, Instant now);
    std::vector<const TcpSocket*> connections_of(const LocalRank& rank) const;
    std::set<uint16_t> ports_of(const LocalRanks& ranks) const;  // on which they listen
    std::set<std::string> reached_addresses(const LocalRanks& ranks,
                                            const std::set<uint16_t>& own_ports) const;

    WatchContext& context_;
    std::optional<ClosedSockets> closed_;
    std::map<std::string, std::string> addresses_;
    std::vector<TcpSocket> sockets_;
    Lease memory_;
    bool saw_mpi_ = context_.setup.launcher != Launcher::srun;
    bool has_ranks_ = false;
    bool list_failed_ = false;
    bool needs_table_ = false;
    Instant table_read_at_;
    std::set<uint64_t> listed_;  // the ranks' sockets of any kind by then
    std::set<unsigned> images_;  // and their processes
    std::string census_;
    std::map<uint64_t, TcpSocket*> by_inode_;
    std::map<uint64_t, uint64_t> bytes_by_inode_;
    std::set<uint64_t> of_root_;  // inodes of those that listen or dial
    std::set<uint64_t> of_stepd_;
    std::set<uint16_t> server_ports_;
    RangeSet claimed_clients_;  // ports from which a known rank reached the server
    std::set<std::pair<uint16_t, uint16_t>> closed_on_node_;  // both ports, in both orders
    std::set<uint16_t> finished_clients_;
    RangeSet closing_clients_;  // at the last reading
    uint64_t departed_clients_ = 0;
    std::set<std::string> reached_;  // addresses that a rank has had a connection with
    std::set<Fact> facts_;
    FailedCalls failed_calls_;
    uint64_t notices_at_start_ = 0;  // by ICMP
};

}  // namespace pmix_watch
