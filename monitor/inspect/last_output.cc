#include "inspect/last_output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstring>

#include "linux/proc.h"
#include "wire/framing.h"

namespace pmix_watch::worker {
namespace {

constexpr Millis patience_with_reader{300};

// A stream that is locked is in the middle of a change or a write.
Unflushed unflushed_in_c(const AddressSpace& space) {
    constexpr unsigned magic = 0xfbad;
    constexpr uint64_t owner_of_lock = 8;
    const auto address = space.address_in_c_library("_IO_2_1_stdout_");
    const std::string bytes = address ? space.read(*address, sizeof(FILE)) : "";
    if (bytes.size() != sizeof(FILE)) return {};
    FILE stream;  // NOLINT(misc-non-copyable-objects): it is another process's, and is only read
    std::memcpy(&stream, bytes.data(), sizeof stream);
    const auto from = reinterpret_cast<uint64_t>(stream._IO_write_base);
    const uint64_t size = reinterpret_cast<uint64_t>(stream._IO_write_ptr) - from;
    if (static_cast<unsigned>(stream._flags) >> 16 != magic || stream._mode > 0 ||
        size > Unflushed::most_bytes ||
        space.read_word(reinterpret_cast<uint64_t>(stream._lock) + owner_of_lock) != 0)
        return {};
    std::string text = space.read(from, size);
    return text.size() == size ? Unflushed{stream._fileno, std::move(text)} : Unflushed();
}

// A file that is opened anew has a position of its own, so it is only ever added to.
UniqueFd open_again(pid_t pid, int descriptor) {
    const proc::Reader proc;
    const auto file = proc.open_file(pid, descriptor);
    const std::string path = proc.path(pid, "fd/" + std::to_string(descriptor));
    struct stat status {};
    if (!file || !file->is_written || stat(path.c_str(), &status) != 0) return {};
    const bool is_at_end = file->appends || file->position == static_cast<uint64_t>(status.st_size);
    const bool is_stream = S_ISFIFO(status.st_mode) || file->path.starts_with("/dev/pts/");
    if (!is_stream && !(S_ISREG(status.st_mode) && is_at_end)) return {};
    return UniqueFd(open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

bool write_until(const UniqueFd& file, std::string_view bytes, Instant deadline) {
    const size_t size = bytes.size();
    while (file && !bytes.empty() && wait_until_ready(file.get(), POLLOUT, deadline)) {
        const ssize_t written = write(file.get(), bytes.data(), bytes.size());
        if (written < 0 && errno != EAGAIN) break;
        bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
    return bytes.size() < size;
}

}  // namespace

bool rescue_output(const AddressSpace& space, python::Reader& python) {
    // In the order in which a normal exit flushes them.
    std::map<int, std::string> by_descriptor;
    for (const Unflushed& part : python.unflushed(space)) by_descriptor[part.descriptor] += part.bytes;
    const Unflushed of_c = unflushed_in_c(space);
    by_descriptor[of_c.descriptor] += of_c.bytes;

    const Instant deadline = Clock::now() + patience_with_reader;
    bool wrote = false;
    for (const auto& [descriptor, bytes] : by_descriptor)
        if (!bytes.empty()) wrote |= write_until(open_again(space.pid(), descriptor), bytes, deadline);
    return wrote;
}

}  // namespace pmix_watch::worker
