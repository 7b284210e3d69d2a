#include "linux/exit_events.h"

#include <arpa/inet.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "linux/proc.h"

namespace pmix_watch {
namespace {

constexpr uint32_t exit_event = 0x80000000;  // its name's scope differs between the kernel's headers
constexpr size_t most_filtered = 1024;       // a filter must fit into a socket's option memory
constexpr uint32_t event_offset = sizeof(nlmsghdr) + sizeof(cn_msg);

// Older headers lack pidfd_open and PIDFD_GET_INFO. Their numbers are the same on both processors.
struct PidfdInfo {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t wait_status;
};
constexpr long pidfd_open_call = 434;
constexpr unsigned long pidfd_get_info = _IOWR(0xFF, 11, PidfdInfo);
constexpr uint64_t pidfd_info_exit = 1U << 3;

bool ask_for_events(const UniqueFd& socket) {
    const proc_cn_mcast_op operation = PROC_CN_MCAST_LISTEN;
    cn_msg header{};
    header.id = {CN_IDX_PROC, CN_VAL_PROC};
    header.len = sizeof operation;
    return netlink::send(socket, NLMSG_DONE, 0, netlink::bytes_of(header) + netlink::bytes_of(operation));
}

}  // namespace

ConnectorExits::ConnectorExits() {
    // Elsewhere the kernel ignores the request without a word, or its pids mean other processes.
    if (!proc::is_in_first_namespace("pid") || !proc::is_in_first_namespace("user")) return;
    socket_ = netlink::open(NETLINK_CONNECTOR, CN_IDX_PROC);
    bool acknowledged = false;
    if (ask_for_events(socket_))
        netlink::receive_events(socket_, [&](std::string_view) { return !(acknowledged = true); });
    if (!acknowledged) socket_.reset();
    listen_for({});
}

void ConnectorExits::listen_for(const std::set<pid_t>& processes) const {
    // The filter's loads are big-endian.
    constexpr sock_filter accept = BPF_STMT(BPF_RET | BPF_K, UINT32_MAX), drop = BPF_STMT(BPF_RET | BPF_K, 0);
    std::vector<sock_filter> filter = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, uint32_t{event_offset + offsetof(proc_event, what)}),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(exit_event), 1, 0), drop,
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 uint32_t{event_offset + offsetof(proc_event, event_data.exit.process_tgid)})};
    if (processes.size() <= most_filtered)
        for (const pid_t pid : processes)
            filter.insert(filter.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(pid), 0, 1), accept});
    filter.push_back(processes.size() <= most_filtered ? drop : accept);
    const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
    const int any = 0;
    if (setsockopt(fd(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) != 0)
        setsockopt(fd(), SOL_SOCKET, SO_DETACH_FILTER, &any, sizeof any);
}

bool ConnectorExits::take(const std::function<void(pid_t, int)>& visit) const {
    return netlink::receive_events(socket_, [&](std::string_view body) {
        const auto event = netlink::as<proc_event>(body.substr(std::min(sizeof(cn_msg), body.size())));
        if (static_cast<uint32_t>(event.what) == exit_event)
            visit(event.event_data.exit.process_tgid, static_cast<int>(event.event_data.exit.exit_code));
        return true;
    });
}

ThreadHangUp::ThreadHangUp(pid_t tid) {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.disabled = attributes.exclude_kernel = 1;
    event_ = UniqueFd(syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
    // An event without a mapped page always counts as hung up.
    void* page = event_ ? mmap(nullptr, getpagesize(), PROT_READ, MAP_SHARED, fd(), 0) : MAP_FAILED;
    if (page != MAP_FAILED)
        page_ = page;
    else
        event_.reset();
}

ThreadHangUp::~ThreadHangUp() {
    if (page_ != nullptr) munmap(page_, getpagesize());
}

KeptStatus::KeptStatus(pid_t process) : pidfd_(static_cast<int>(syscall(pidfd_open_call, process, 0))) {}

std::optional<int> KeptStatus::wait_status() const {
    PidfdInfo info{pidfd_info_exit};
    if (ioctl(pidfd_.get(), pidfd_get_info, &info) != 0 || (info.mask & pidfd_info_exit) == 0)
        return std::nullopt;
    return info.wait_status;
}

}  // namespace pmix_watch
