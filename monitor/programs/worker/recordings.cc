#include "programs/worker/recordings.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <memory>

#include "programs/worker/recording_reader.h"

namespace pmix_watch::worker {
namespace {

template <class T>
bool copy_from(const UniqueFd& file, T& start) {
    return pread(file.get(), &start, sizeof start, 0) == sizeof start;
}

Pulse read_pulse(const UniqueFd& file, Rank rank) {
    recording::Pulse copy;
    return copy_from(file, copy) ? pulse_of(copy, rank) : Pulse{trace::Absence::damaged};
}

}  // namespace

bool Recordings::add(const AddRecording& request, const UniqueFd& handle) {
    struct stat status {};
    if (fstat(handle.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size != sizeof(recording::Recording))
        return false;
    UniqueFd file(
        open(fmt::format("/proc/self/fd/{}", handle.get()).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    // Only memory has seals, and reading memory cannot block.
    if (fcntl(file.get(), F_GET_SEALS) < 0) return false;
    files_.insert_or_assign(request.rank, std::move(file));
    return true;
}

std::map<Rank, Pulse> Recordings::pulses() const {
    std::map<Rank, Pulse> pulses;
    for (const auto& [rank, file] : files_) pulses[rank] = read_pulse(file, rank);
    return pulses;
}

std::optional<Reading> Recordings::read(Rank rank) const {
    const auto file = files_.find(rank);
    const auto copy = std::make_unique<recording::Recording>();
    if (file == files_.end() || !copy_from(file->second, *copy)) return std::nullopt;
    auto reading = reading_of(*copy, rank);
    // The counts come first in the copy. If they still hold, no call began or ended during it.
    return reading && read_pulse(file->second, rank).events == reading->events ? reading : std::nullopt;
}

}  // namespace pmix_watch::worker
