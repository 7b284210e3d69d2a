#include "transport/inbox.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstring>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "wire/parcel.h"
#include "wire/socket_paths.h"

namespace pmix_watch {
namespace {

constexpr size_t most_connections = 64;
constexpr size_t most_swept = 4096;

UniqueFd new_socket() {
    return UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

bool call_with_path(int (*call)(int, const sockaddr*, socklen_t), const UniqueFd& socket,
                    const std::string& path) {
    sockaddr_un address{AF_UNIX};
    errno = ENAMETOOLONG;
    if (path.size() >= sizeof address.sun_path) return false;
    path.copy(address.sun_path, path.size());
    return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool is_dead(const std::string& path) {
    return !call_with_path(connect, new_socket(), path) && errno == ECONNREFUSED;
}

// Whoever comes by undoes the umask, since the monitor that made the directory may not have got that far.
bool provide_directory() {
    constexpr mode_t passable = 0711;
    mkdir(socket_directory, passable);
    struct stat status {};
    if (lstat(socket_directory, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != 0 ||
        (status.st_mode & 022) != 0)
        return false;
    return (status.st_mode & passable) == passable || chmod(socket_directory, passable) == 0;
}

}  // namespace

Inbox::Inbox(std::string path, uid_t user, size_t largest_payload, Receiver receiver,
             StrangerReceiver for_strangers)
    : path_(std::move(path)),
      user_(user),
      largest_payload_(largest_payload),
      receiver_(std::move(receiver)),
      for_strangers_(std::move(for_strangers)),
      socket_(new_socket()) {
    if (listen())
        watch_.emplace(socket_.get(), [this] { accept_all(); });
    else
        log_notice("cannot listen at " + path_ + ": " + std::strerror(errno));
}

Inbox::~Inbox() {
    if (watch_) unlink(path_.c_str());
}

// It gets its name only once it listens, so that a sweep never takes it for dead.
bool Inbox::listen() {
    if (!provide_directory()) return false;
    const std::string unnamed = std::string(socket_directory) + "/." + std::string(base_name(path_));
    unlink(unnamed.c_str());
    if (is_dead(path_)) unlink(path_.c_str());
    const bool listening = call_with_path(bind, socket_, unnamed) &&
                           ::listen(socket_.get(), SOMAXCONN) == 0 && chown(unnamed.c_str(), user_, 0) == 0 &&
                           (!for_strangers_ || chmod(unnamed.c_str(), 0666) == 0) &&
                           link(unnamed.c_str(), path_.c_str()) == 0;
    const int error = errno;
    unlink(unnamed.c_str());
    errno = error;
    return listening;
}

void Inbox::accept_all() {
    for (size_t count = 0; count < most_connections; ++count) {
        UniqueFd socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
        ucred peer{};
        socklen_t size = sizeof peer;
        if (!socket || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
        // A stranger takes no connection's place.
        const bool is_stranger = peer.uid != 0 && peer.uid != user_;
        if (is_stranger && (!for_strangers_ || connections_.size() >= most_connections)) continue;
        if (connections_.size() >= most_connections) connections_.erase(connections_.begin());
        Connection& connection = connections_[++accepted_];
        connection.socket = std::move(socket);
        connection.peer = is_stranger ? peer.uid : user_;
        connection.watch.emplace(connection.socket.get(), [this, id = accepted_] { read_from(id); });
        read_from(accepted_);
    }
}

void Inbox::read_from(uint64_t id) {
    Connection& connection = connections_.at(id);
    char block[16384];
    ssize_t size = 0;
    while (connection.bytes.size() <= sizeof(ParcelHeader) + largest_payload_ &&
           (size = read(connection.socket.get(), block, sizeof block)) > 0)
        connection.bytes.append(block, size);
    if (size < 0 && errno == EAGAIN) return;

    const std::string bytes = std::move(connection.bytes);
    const uid_t peer = connection.peer;
    connections_.erase(id);
    if (const auto payload = unwrapped(bytes, largest_payload_, peer))
        peer == user_ ? receiver_(*payload) : for_strangers_(*payload, peer);
}

bool Inbox::deliver(const std::string& path, std::string_view payload) {
    const std::string whole = wrapped(getuid(), payload);
    const UniqueFd socket = new_socket();
    return call_with_path(connect, socket, path) &&
           send(socket.get(), whole.data(), whole.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(whole.size());
}

void sweep_dead_inboxes() {
    for (const std::string& name : list_directory(socket_directory, most_swept))
        if (const std::string path = std::string(socket_directory) + '/' + name;
            !name.starts_with('.') && is_dead(path))
            unlink(path.c_str());
}

}  // namespace pmix_watch
