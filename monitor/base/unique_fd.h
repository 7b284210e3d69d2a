#pragma once

#include <unistd.h>

#include <utility>

namespace pmix_watch {

class UniqueFd {
public:
    UniqueFd() = default;
    explicit UniqueFd(long fd) : fd_(static_cast<int>(fd)) {}
    UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
    UniqueFd& operator=(UniqueFd&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~UniqueFd() { reset(); }

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }
    int release() { return std::exchange(fd_, -1); }
    void reset() {
        if (fd_ >= 0) close(release());
    }

private:
    int fd_ = -1;
};

}  // namespace pmix_watch
