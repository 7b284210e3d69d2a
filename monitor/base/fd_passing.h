// Bytes over a Unix socket, with at most one descriptor riding along. Neither call blocks.
#pragma once

#include <sys/socket.h>

#include <cstring>
#include <string_view>

#include "base/unique_fd.h"

namespace pmix_watch {

inline ssize_t send_with_fd(int socket, std::string_view bytes, int fd) {
    iovec data{const_cast<char*>(bytes.data()), bytes.size()};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
    msghdr message{};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    if (fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        cmsghdr* header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(sizeof fd);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

// Without a place for `fd`, the kernel discards whatever descriptors came.
inline ssize_t receive_with_fd(int socket, char* buffer, size_t size, UniqueFd* fd, int flags = 0) {
    iovec data{buffer, size};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    msghdr message{};
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = control;
    message.msg_controllen = fd != nullptr ? CMSG_LEN(sizeof(int)) : 0;
    const ssize_t received = recvmsg(socket, &message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const cmsghdr* header = received > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
    if (fd != nullptr && header != nullptr && header->cmsg_type == SCM_RIGHTS) {
        int passed = -1;
        std::memcpy(&passed, CMSG_DATA(header), sizeof passed);
        *fd = UniqueFd(passed);
    }
    return received;
}

}  // namespace pmix_watch
