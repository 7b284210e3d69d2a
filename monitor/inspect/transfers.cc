#include "inspect/transfers.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <climits>

#include "base/text.h"

namespace pmix_watch::worker {
namespace {

// Newer C libraries make the call a few frames below the function that has its name.
constexpr size_t frames_of_a_system_call = 4;
constexpr uint64_t largest_file_read_at_once = 64 << 10;

// The name is read after the call, and may be gone by then. So only one that names a file is believed.
Transfer opening(const AddressSpace& space, uint64_t folder, uint64_t address_of_name, uint64_t flags) {
    const std::string name(split(space.read(address_of_name, PATH_MAX), '\0').front());
    const bool is_absolute = name.starts_with('/');
    if (name.empty() || (!is_absolute && static_cast<int>(folder) != AT_FDCWD)) return {};
    const std::string path = fmt::format("/proc/{}/{}/{}", space.pid(), is_absolute ? "root" : "cwd", name);
    struct statx status {};
    if (statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_INO | STATX_SIZE, &status) != 0) return {};
    const bool is_whole = (flags & O_TRUNC) != 0 ||
                          ((flags & O_ACCMODE) == O_RDONLY && status.stx_size <= largest_file_read_at_once);
    if (!is_whole) return {};
    return {.at = Transfer::At::whole_file, .file = std::hash<std::string>()(name) ^ status.stx_ino};
}

}  // namespace

std::optional<Transfer> transfer_in(const AddressSpace& space, const Snapshot& sample,
                                    const Backtrace& trace) {
    constexpr std::string_view instruction = arch::system_call_instruction;
    if (sample.stack.empty() || trace.frames.empty() || trace.frames.front().role != Role::system ||
        space.read(trace.frames.front().pc - instruction.size(), instruction.size()) != instruction)
        return std::nullopt;
    const auto argument = [&](size_t index) {
        const auto found = sample.registers.find(arch::system_call_arguments[index]);
        return found != sample.registers.end() ? found->second : 0;
    };
    for (size_t index = 0; index < std::min(trace.frames.size(), frames_of_a_system_call); ++index) {
        const std::string_view name = symbol_of(trace.frames[index]);
        if (name.empty() || name.ends_with("_cancel") || name.ends_with("_cancel_arch")) continue;
        if (has_word("read write readv writev __read_nocancel __write_nocancel", name))
            return Transfer{Transfer::At::position, argument(0)};
        if (has_word("pread* pwrite*", name)) return Transfer{Transfer::At::offset, argument(0), argument(3)};
        // The C library makes all of these with openat.
        if (has_word("open open64 openat openat64 __open_nocancel __open64_nocancel", name))
            return opening(space, argument(0), argument(1), argument(2));
        break;
    }
    return std::nullopt;
}

}  // namespace pmix_watch::worker
