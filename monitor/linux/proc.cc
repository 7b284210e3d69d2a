#include "linux/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <ctime>
#include <functional>
#include <memory>

#include "base/text.h"
#include "base/unique_fd.h"
#include "linux/arch/arch.h"

namespace pmix_watch::proc {
namespace {

constexpr size_t most_descriptors = 1 << 16;
constexpr size_t most_mappings = 1 << 14;
constexpr size_t most_data_files = 256;
constexpr uint64_t largest_thread_stack = 8 << 20;
constexpr size_t largest_file = 16 << 20;

constexpr long calls_on_a_descriptor[] = {
    SYS_read,   SYS_write,   SYS_pread64, SYS_pwrite64,  SYS_readv,     SYS_writev,
    SYS_preadv, SYS_pwritev, SYS_fsync,   SYS_fdatasync, SYS_ftruncate, SYS_fallocate,
    SYS_fstat,  SYS_flock,   SYS_fcntl,   SYS_ioctl,     SYS_getdents64};

// Kernel functions in which a thread waits interruptibly for a file system.
constexpr std::string_view file_system_waits =
    "fuse_* request_wait_answer nfs* rpc_* ptlrpc_* ll_* osc_* cl_sync_io_wait* ceph_* cxi* kx* FhgfsOps_* "
    "p9_client_* cifs_* autofs_wait folio_wait_bit* wait_on_page_bit*";

uint64_t number(std::string_view text, int base = 10) {
    if (text.starts_with("0x")) text.remove_prefix(2);
    return parse_number<uint64_t>(text, base).value_or(0);
}

// The value on the line "NAME: VALUE". Never the first line, which in `status` the process can choose.
std::string_view field(std::string_view text, std::string_view name) {
    const size_t at = text.find(fmt::format("\n{}:", name));
    if (at == std::string_view::npos) return {};
    text.remove_prefix(at + name.size() + 2);
    return trimmed(text.substr(0, text.find('\n')));
}

std::vector<pid_t> pids_among(const auto& texts) {
    std::vector<pid_t> pids;
    for (const auto& text : texts)
        if (const auto pid = parse_number<pid_t>(text)) pids.push_back(*pid);
    return pids;
}

std::string_view without_deleted_mark(std::string_view path) {
    constexpr std::string_view mark = " (deleted)";
    return path.ends_with(mark) ? path.substr(0, path.size() - mark.size()) : path;
}

bool is_plain_file(std::string_view path) {
    return path.starts_with('/') && !has_word("/dev/* /proc/* /sys/* /SYSV* /memfd:*", path);
}

std::optional<uint64_t> inode_of_socket(std::string_view link) {
    constexpr std::string_view socket = "socket:[";
    if (!link.starts_with(socket) || !link.ends_with(']')) return std::nullopt;
    return parse_number<uint64_t>(link.substr(socket.size(), link.size() - socket.size() - 1));
}

// The mount point on the first line of a mountinfo that passes the test.
std::string find_mount(const std::string& path,
                       const std::function<bool(const std::vector<std::string_view>&)>& test) {
    const std::string text = read_file(path, largest_file);
    for (const std::string_view line : split(text, '\n'))
        if (const auto fields = words(line); fields.size() >= 10 && test(fields))
            return std::string(fields[4]);
    return "";
}

}  // namespace

bool is_in_first_namespace(std::string_view kind) {
    // The kernel fixes these two numbers.
    return Reader().link(getpid(), fmt::format("ns/{}", kind)) ==
           (kind == "pid" ? "pid:[4026531836]" : "user:[4026531837]");
}

std::string Reader::path(pid_t pid, std::string_view name) const {
    return fmt::format("{}/proc/{}/{}", root_, pid, name);
}

std::string Reader::read_thread_file(pid_t pid, pid_t tid, std::string_view name) const {
    return read_file(fmt::format("{}/proc/{}/task/{}/{}", root_, pid, tid, name), largest_file);
}

std::optional<Stat> parse_stat(std::string_view text) {
    // The name may hold spaces and brackets of its own.
    const size_t open = text.find('('), close = text.rfind(')');
    if (open == std::string_view::npos || close == std::string_view::npos || close < open)
        return std::nullopt;
    const auto fields = words(text.substr(close + 1));
    if (fields.size() < 50) return std::nullopt;
    const auto column = [&](size_t as_in_the_manual) { return number(fields[as_in_the_manual - 3]); };
    static const auto clock_tick = static_cast<uint64_t>(1'000'000'000 / sysconf(_SC_CLK_TCK));
    return Stat{.name = std::string(text.substr(open + 1, close - open - 1)),
                .state = fields[0][0],
                .parent = static_cast<pid_t>(column(4)),
                .session = static_cast<pid_t>(column(6)),
                .threads = column(20),
                .start_time = column(22),
                .stack_start = column(28),
                .mapped_bytes = column(23),
                .page_faults = column(10) + column(12),
                .reaped_faults = column(11),
                .reaped_cpu = Nanos((column(16) + column(17)) * clock_tick),
                .is_in_exec = column(23) > 0 && column(26) == 0,  // memory, and no start of code
                .is_exiting = (column(9) & 4) != 0,               // PF_EXITING
                .wait_status = static_cast<int>(column(52))};
}

std::optional<Stat> Reader::stat(pid_t pid) const {
    return parse_stat(read_file(path(pid, "stat")));
}

std::optional<ThreadStatus> Reader::thread_status(pid_t pid, pid_t tid) const {
    const std::string text = read_thread_file(pid, tid, "status");
    const std::string_view state = field(text, "State");
    if (state.empty() || state[0] == 'Z' || state[0] == 'X') return std::nullopt;
    const auto signals = [&](std::string_view name) { return SignalSet{number(field(text, name), 16)}; };
    return ThreadStatus{state[0],
                        state[0] == 't' || number(field(text, "TracerPid")) != 0,
                        number(field(text, "CoreDumping")) != 0,
                        number(field(text, "voluntary_ctxt_switches")),
                        std::string(field('\n' + text.substr(0, text.find('\n')), "Name")),
                        number(field(text, "nonvoluntary_ctxt_switches")),
                        signals("SigCgt"),
                        signals("SigIgn"),
                        signals("SigBlk"),
                        signals("ShdPnd")};
}

Nanos Reader::thread_cpu(pid_t pid, pid_t tid) const {
    return Nanos(number(split(read_thread_file(pid, tid, "schedstat"), ' ').front()));
}

Nanos Reader::time_starved(pid_t pid) const {
    const std::string text = read_thread_file(pid, pid, "schedstat");
    const auto times = split(text, ' ');
    return Nanos(times.size() > 1 ? number(times[1]) : 0);
}

bool Reader::waits_on_file_system(pid_t pid, pid_t tid) const {
    const std::string trace =
        read_thread_file(pid, tid, "wchan") + '\n' + read_thread_file(pid, tid, "stack");
    const auto frames = words(trace);
    return std::ranges::any_of(frames, [](std::string_view frame) {
        // Reading /dev/fuse is what a file system's own daemon does when it has no work.
        return has_word(file_system_waits, frame.substr(0, frame.find('+'))) &&
               !frame.starts_with("fuse_dev_");
    });
}

std::optional<SystemCall> parse_system_call(std::string_view text) {
    // "NUMBER SIX_ARGUMENTS SP PC", or "-1 SP PC" outside a system call.
    const auto fields = words(text);
    if (fields.size() != 9 && fields.size() != 3) return std::nullopt;
    const bool untimed_futex =
        fields.size() == 9 && number(fields[0]) == SYS_futex && number(fields[4], 16) == 0;
    SystemCall call{untimed_futex, number(fields[fields.size() - 2], 16), number(fields.back(), 16)};
    if (fields.size() != 9) return call;
    call.number = parse_number<long>(fields[0]).value_or(-1);
    for (size_t index = 0; index < call.arguments.size(); ++index)
        call.arguments[index] = number(fields[index + 1], 16);
    if (std::count(std::begin(calls_on_a_descriptor), std::end(calls_on_a_descriptor), call.number) > 0)
        call.descriptor = call.arguments[0];
    return call;
}

bool SystemCall::waits_for_file_lock() const {
    return number == SYS_flock ||
           (number == SYS_fcntl && (arguments[1] == F_SETLKW || arguments[1] == F_OFD_SETLKW));
}

std::optional<SystemCall> Reader::system_call(pid_t pid, pid_t tid) const {
    return parse_system_call(read_thread_file(pid, tid, "syscall"));
}

Maps parse_maps(std::string_view text) {
    Maps maps{.is_cut = text.size() > largest_file};
    for (const std::string_view line : split(text, '\n')) {
        const auto fields = words(line);
        if (fields.size() < 5 || fields[1].size() != 4) continue;
        const std::string_view access = fields[1];
        const std::string_view path =
            fields.size() > 5 ? without_deleted_mark(line.substr(fields[5].data() - line.data())) : "";
        const auto range = split(fields[0], '-');
        const uint64_t start = number(range.front(), 16), end = number(range.back(), 16);
        // UCX maps a single page for a moment as it is loaded, to try its hooks.
        maps.has_shared_memory |= access[1] == 'w' && access[3] == 's' && end - start > arch::page_size();
        std::vector<Mapping>* list = nullptr;
        if (has_word("/dev/* /sys/* anon_inode:*", path) && !has_word("/dev/shm/* /dev/zero", path))
            list = &maps.devices;
        else if (access[2] == 'x')
            list = path.empty() || path.starts_with("[anon") ? &maps.generated : &maps.code;
        else if (path.starts_with("/dev/shm/sem."))
            list = &maps.semaphores;
        else if (access == "rw-p" && end - start > largest_thread_stack)
            list = &maps.buffers;
        else if (is_plain_file(path) && maps.data.size() < most_data_files &&
                 (maps.code.empty() || maps.code.back().path != path))
            list = &maps.data;
        // A library's headers lie just before its code.
        while (list == &maps.code && !maps.data.empty() && maps.data.back().path == path)
            maps.data.pop_back();
        const bool is_full = list != nullptr && list->size() >= most_mappings;
        maps.is_cut |= is_full && (list == &maps.code || list == &maps.devices);
        if (list == nullptr || is_full) continue;
        list->push_back({start, end, number(fields[2], 16),
                         fields[4] == "0" ? "" : fmt::format("{}:{}", fields[3], fields[4]),
                         std::string(path)});
    }
    return maps;
}

// The descriptor stays bound to the program that ran when it was opened, so the check follows the opening.
std::string Reader::read_for(const Identity& user, pid_t pid, std::string_view name, size_t limit) const {
    const UniqueFd file(open(path(pid, name).c_str(), O_RDONLY | O_CLOEXEC));
    return file && is_debuggable_by(pid, user) ? read_all(file.get(), limit).value_or("") : "";
}

Maps Reader::maps(pid_t pid, const Identity& user) const {
    return parse_maps(read_for(user, pid, "maps", largest_file));
}

std::vector<pid_t> Reader::threads(pid_t pid) const {
    return pids_among(list_directory(path(pid, "task"), most_threads));
}

std::string Reader::thread_name(pid_t pid, pid_t tid) const {
    return std::string(trimmed(read_thread_file(pid, tid, "comm")));
}

std::vector<pid_t> Reader::children(pid_t pid) const {
    std::string text;
    for (const pid_t tid : threads(pid)) text += read_thread_file(pid, tid, "children");
    return pids_among(words(text));
}

std::string Reader::link(pid_t pid, std::string_view name) const {
    char target[PATH_MAX];
    const ssize_t size = readlink(path(pid, name).c_str(), target, sizeof target);
    return std::string(without_deleted_mark({target, static_cast<size_t>(std::max<ssize_t>(size, 0))}));
}

std::string Reader::command(pid_t pid, const Identity& user) const {
    std::string text = read_for(user, pid, "cmdline", 1);
    std::replace(text.begin(), text.end(), '\0', ' ');
    return printable(trimmed(text));
}

Variables Reader::environment(pid_t pid, const Identity& user, std::string_view patterns) const {
    const std::string text = read_for(user, pid, "environ", largest_file / 8);
    Variables variables;
    for (const std::string_view entry : split(text, '\0'))
        if (const size_t equals = entry.find('=');
            equals != std::string_view::npos && has_word(patterns, entry.substr(0, equals)))
            variables.emplace(entry.substr(0, equals), entry.substr(equals + 1, 16 * PATH_MAX));
    return variables;
}

Io Reader::io(pid_t pid) const {
    const std::string text = '\n' + read_file(path(pid, "io"));
    return {number(field(text, "rchar")), number(field(text, "wchar")), number(field(text, "read_bytes")),
            number(field(text, "write_bytes"))};
}

uint64_t Reader::mapped_file_bytes(pid_t pid) const {
    const std::string text = read_file(path(pid, "statm"));
    const auto pages = words(text);
    return pages.size() > 2 ? number(pages[2]) * arch::page_size() : 0;
}

std::optional<OpenFile> Reader::open_file(pid_t pid, uint64_t descriptor) const {
    std::string target = link(pid, fmt::format("fd/{}", descriptor));
    if (target.empty()) return std::nullopt;
    const std::string text = '\n' + read_file(path(pid, fmt::format("fdinfo/{}", descriptor)), 1);
    const uint64_t flags = number(field(text, "flags"), 8);
    return OpenFile{std::move(target), number(field(text, "pos")), (flags & O_ACCMODE) != O_RDONLY,
                    (flags & O_APPEND) != 0};
}

uint64_t Reader::inode_at(pid_t pid, uint64_t descriptor) const {
    struct statx status {};
    statx(AT_FDCWD, path(pid, fmt::format("fd/{}", descriptor)).c_str(), AT_STATX_DONT_SYNC, STATX_INO,
          &status);
    return status.stx_ino;
}

Descriptors Reader::descriptors(pid_t pid) const {
    Descriptors found;
    for (const std::string& name : list_directory(path(pid, "fd"), most_descriptors)) {
        ++found.count;
        std::string target = link(pid, "fd/" + name);
        if (const auto inode = inode_of_socket(target)) found.sockets.insert(*inode);
        if (is_plain_file(target) && found.files.size() < most_data_files)
            found.files.push_back(number(name));
        if (target.starts_with("/dev/") && !has_word("/dev/shm/* /dev/pts/* /dev/null", target))
            found.devices.insert(std::move(target));
    }
    return found;
}

std::optional<uint64_t> Reader::descriptor_limit(pid_t pid) const {
    const std::string text = read_file(path(pid, "limits"));
    const size_t at = text.find("Max open files");
    const auto fields = words(std::string_view(text).substr(std::min(at, text.size())));
    return fields.size() > 3 ? parse_number<uint64_t>(fields[3]) : std::nullopt;
}

std::optional<uint64_t> Reader::socket_at(pid_t pid, std::string_view descriptor) const {
    return parse_number<uint32_t>(descriptor) ? inode_of_socket(link(pid, fmt::format("fd/{}", descriptor)))
                                              : std::nullopt;
}

std::string Reader::mount_of(pid_t pid, uint64_t descriptor) const {
    const std::string information = read_file(path(pid, fmt::format("fdinfo/{}", descriptor)));
    return find_mount(path(pid, "mountinfo"),
                      [id = field(information, "mnt_id")](const auto& mount) { return mount[0] == id; });
}

// A line is "ID: TYPE MODE ACCESS PID ...". Those who wait for it follow, with an arrow after the id.
std::optional<pid_t> Reader::holder_of_awaited_lock(pid_t pid) const {
    const std::string text = read_file(path("/proc/locks"), largest_file);
    std::optional<pid_t> holder;
    for (const std::string_view line : split(text, '\n')) {
        const auto fields = words(line);
        if (fields.size() < 6) continue;
        if (fields[1] != "->")
            holder = parse_number<pid_t>(fields[4]);
        else if (parse_number<pid_t>(fields[5]) == pid)
            return holder;
    }
    return std::nullopt;
}

// Of cgroup v2 if no controller is named. A site may mount them anywhere.
std::string Reader::cgroup_mount(std::string_view controller) const {
    return path(find_mount(path("/proc/self/mountinfo"), [=](const auto& mount) {
        const std::string_view type = mount[mount.size() - 3];
        return mount[3] == "/" &&
               (controller.empty() ? type == "cgroup2"
                                   : type == "cgroup" && contains(mount.back(), controller));
    }));
}

bool Reader::is_frozen(pid_t pid) const {
    const std::string text = read_file(path(pid, "cgroup"));
    for (const std::string_view line : split(text, '\n')) {
        const auto parts = split(line, ':');
        if (parts.size() != 3 || (!parts[1].empty() && !contains(parts[1], "freezer"))) continue;
        const std::string group = cgroup_mount(parts[1]).append(parts[2]);
        if (parts[1].empty() ? contains(read_file(group + "/cgroup.events"), "frozen 1")
                             : read_file(group + "/freezer.state").starts_with("FR"))
            return true;
    }
    return false;
}

bool Reader::is_debuggable_by(pid_t pid, const Identity& user) const {
    const uid_t uid = user.uid;
    // The kernel hands the files of a process that is not dumpable to root.
    struct stat memory {};
    if (::stat(path(pid, "mem").c_str(), &memory) != 0 || memory.st_uid != uid) return false;
    const std::string text = read_file(path(pid, "status"), largest_file);
    const auto uids = words(field(text, "Uid")), gids = words(field(text, "Gid"));
    if (uids.size() != 4 || gids.size() != 4 ||
        !std::ranges::all_of(uids, [=](auto id) { return number(id) == uid; }) ||
        std::count(gids.begin(), gids.end(), gids[0]) != 4)
        return false;
    if (const uint64_t gid = number(gids[0]);
        uid != 0 && gid != user.gid && std::ranges::count(user.groups, gid) == 0)
        return false;
    // Capabilities in a user namespace of the job's own making are no privilege.
    return uid == 0 || number(field(text, "CapPrm"), 16) == 0 ||
           link(pid, "ns/user") != link(getpid(), "ns/user");
}

bool Reader::is_leaving(pid_t pid) const {
    const auto now = stat(pid);
    // A main thread that has ended alone stays a zombie, while the process goes on.
    return !now || now->is_dead() || (now->is_exiting && (now->state != 'Z' || now->is_doomed()));
}

std::optional<uid_t> Reader::uid_inside(pid_t pid, uid_t uid) const {
    const std::string text = read_file(path(pid, "uid_map"));
    for (const std::string_view line : split(text, '\n'))
        if (const auto range = words(line);
            range.size() == 3 && uid >= number(range[1]) && uid - number(range[1]) < number(range[2]))
            return static_cast<uid_t>(number(range[0]) + uid - number(range[1]));
    return std::nullopt;
}

}  // namespace pmix_watch::proc
