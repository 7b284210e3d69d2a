#include "linux/rdma.h"

#include <fmt/core.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include <algorithm>

#include "linux/netlink_socket.h"

namespace pmix_watch {
namespace {

constexpr size_t most_devices = 64;
constexpr size_t most_counters = 4096;
constexpr size_t most_queue_pairs = 1 << 16;

// The headers of Linux 4.18 lack these.
constexpr uint16_t get_statistics = 17, protection_domain = 60;
constexpr uint16_t counter_table = 80, counter_entry = 81, counter_name = 82, counter_value = 83;
// RC, UC, and both ends of XRC, as enum ib_qp_type numbers them.
constexpr uint8_t connected_types[] = {2, 3, 9, 10};

void ask_rdma(uint16_t command, uint16_t flags, const std::string& attributes, const netlink::Take& take) {
    const UniqueFd socket = netlink::open(NETLINK_RDMA);
    const auto type = static_cast<uint16_t>(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command));
    if (netlink::send(socket, type, NLM_F_REQUEST | flags, attributes)) netlink::receive(socket, take);
}

template <class T = uint32_t>
T number_in(std::string_view attributes, uint16_t type) {
    return netlink::as<T>(netlink::attribute_in(attributes, type));
}

// The number of ports, by device.
std::map<uint32_t, uint32_t> rdma_devices() {
    std::map<uint32_t, uint32_t> devices;
    ask_rdma(RDMA_NLDEV_CMD_GET, NLM_F_DUMP, "", [&](std::string_view device) {
        devices[number_in(device, RDMA_NLDEV_ATTR_DEV_INDEX)] = number_in(device, RDMA_NLDEV_ATTR_PORT_INDEX);
        return devices.size() < most_devices;
    });
    return devices;
}

void add_known(std::optional<uint64_t>& total, std::optional<uint64_t> amount) {
    if (amount) total = total.value_or(0) + *amount;
}

// Each driver names its counters as it likes. A packet is taken for a kibibyte, where no bytes are counted.
class PortTotal {
public:
    void add(std::string_view counter, uint64_t value) {
        const std::string name = lower_case(counter);
        if (has_word("port_xmit_data port_rcv_data", name))
            add_known(bytes_, 4 * value);
        else if (has_word("*bytes *octets", name))
            add_known(bytes_, value);
        else if (has_word("sent_pkts rcvd_pkts tx_pkts rx_pkts", name))
            add_known(packets_, 1024 * value);
    }
    std::optional<uint64_t> bytes() const { return bytes_ ? bytes_ : packets_; }

private:
    std::optional<uint64_t> bytes_, packets_;
};

// Slingshot follows a value with "@TIME". Reading a counter may cost a command to the card, so only the
// wanted are read.
std::optional<uint64_t> bytes_in(const std::string& folder, std::string_view wanted) {
    PortTotal port;
    for (const std::string& name : list_directory(folder, most_counters)) {
        if (!has_word(wanted, lower_case(name))) continue;
        const std::string text = read_file(fmt::format("{}/{}", folder, name));
        if (const auto value = parse_number<uint64_t>(trimmed(split(text, '@').front())))
            port.add(name, *value);
    }
    return port.bytes();
}

}  // namespace

std::vector<QueuePair> queue_pairs() {
    std::vector<QueuePair> pairs;
    for (const auto& device : rdma_devices()) {
        const auto add_pair = [&](std::string_view entry) {
            const std::string_view domain = netlink::attribute_in(entry, protection_domain);
            pairs.push_back({{device.first, number_in(entry, RDMA_NLDEV_ATTR_RES_LQPN)},
                             number_in<pid_t>(entry, RDMA_NLDEV_ATTR_RES_PID),
                             domain.empty() ? std::nullopt : std::optional(netlink::as<uint32_t>(domain)),
                             std::count(std::begin(connected_types), std::end(connected_types),
                                        number_in<uint8_t>(entry, RDMA_NLDEV_ATTR_RES_TYPE)) > 0,
                             number_in(entry, RDMA_NLDEV_ATTR_RES_SQ_PSN),
                             number_in(entry, RDMA_NLDEV_ATTR_RES_RQ_PSN)});
        };
        ask_rdma(RDMA_NLDEV_CMD_RES_QP_GET, NLM_F_DUMP,
                 netlink::attribute(RDMA_NLDEV_ATTR_DEV_INDEX, device.first), [&](std::string_view part) {
                     netlink::for_each_attribute(netlink::attribute_in(part, RDMA_NLDEV_ATTR_RES_QP),
                                                 RDMA_NLDEV_ATTR_RES_QP_ENTRY, add_pair);
                     return pairs.size() < most_queue_pairs;
                 });
    }
    return pairs;
}

std::optional<uint64_t> verbs_bytes_in_sysfs(const proc::Reader& node) {
    constexpr std::string_view of_drivers = "*bytes *octets *_pkts";
    std::optional<uint64_t> total;
    const std::string devices = node.path("/sys/class/infiniband/");
    for (const std::string& name : list_directory(devices, most_devices)) {
        std::optional<uint64_t> of_ports;
        for (const std::string& number : list_directory(devices + name + "/ports", most_devices)) {
            const std::string port = (devices + name).append("/ports/").append(number);
            const auto standard = bytes_in(port + "/counters", "port_xmit_data port_rcv_data");
            add_known(of_ports, standard ? standard : bytes_in(port + "/hw_counters", of_drivers));
        }
        add_known(total, of_ports ? of_ports : bytes_in(devices + name + "/hw_counters", of_drivers));
    }
    return total;
}

std::optional<uint64_t> verbs_bytes_by_netlink() {
    std::optional<uint64_t> total;
    for (const auto& [device, ports] : rdma_devices())
        for (uint32_t number = 1; number <= std::min<uint32_t>(ports, most_devices); ++number) {
            PortTotal port;
            const auto add_counter = [&](std::string_view entry) {
                port.add(split(netlink::attribute_in(entry, counter_name), '\0').front(),
                         number_in<uint64_t>(entry, counter_value));
            };
            ask_rdma(get_statistics, NLM_F_ACK,
                     netlink::attribute(RDMA_NLDEV_ATTR_DEV_INDEX, device) +
                         netlink::attribute(RDMA_NLDEV_ATTR_PORT_INDEX, number),
                     [&](std::string_view reply) {
                         netlink::for_each_attribute(netlink::attribute_in(reply, counter_table),
                                                     counter_entry, add_counter);
                         return false;
                     });
            add_known(total, port.bytes());
        }
    return total;
}

std::optional<uint64_t> slingshot_bytes(const proc::Reader& node) {
    std::optional<uint64_t> total;
    const std::string devices = node.path("/sys/class/cxi/");
    for (const std::string& name : list_directory(devices, most_devices))
        add_known(total, bytes_in(devices + name + "/device/telemetry",
                                  "hni_sts_tx_ok_octets hni_sts_rx_ok_octets"));
    return total;
}

}  // namespace pmix_watch
