// A call in which a rank can be found. The worker classifies it, by its runtime's table.
#pragma once

#include <string>

#include "base/codec.h"

namespace pmix_watch {

struct Call {
    enum class Kind : uint8_t {
        individual,    // starts a communication or waits for one; so does any call that is in no table
        local,         // neither waits nor communicates
        polling,       // asks whether something has happened, and returns at once
        collective,    // may wait for every rank of a group to make the same call
        dynamic,       // waits for something that another launch can do
        initializing,  // these two are collective over the launch
        finalizing,
    };
    enum class Family : uint8_t { none, unnamed, mpi, shmem, pmi, group };  // the last is of any GroupRuntime
    // MPI is free to take a window's lock as late as the flush or the unlock.
    enum class Object : uint8_t { none, window, window_lock, file, read_file, written_file };

    std::string name;
    Kind kind = Kind::individual;
    Family family = Family::none;
    Object object = Object::none;

    bool empty() const { return name.empty(); }
    bool communicates() const { return kind != Kind::local && kind != Kind::polling; }
    // Whether making it is. A loop of nothing but locks and flushes is a poll.
    bool is_progress() const { return communicates() && !takes_window_lock(); }
    bool is_collective() const { return kind == Kind::collective; }
    bool initializes() const { return kind == Kind::initializing; }
    bool finalizes() const { return kind == Kind::finalizing; }
    bool is_of_group() const { return family == Family::group; }
    bool joins_group() const { return is_of_group() && initializes(); }
    // A group meets at a store, where anybody can put what it waits for.
    bool reaches_other_launches() const { return kind == Kind::dynamic || joins_group(); }
    bool is_rendezvous() const { return is_of_group() && reaches_other_launches(); }
    bool takes_window_lock() const { return object == Object::window_lock; }
    bool is_one_sided() const { return object == Object::window || takes_window_lock(); }
    bool is_on_file() const { return object >= Object::file; }

    auto operator<=>(const Call&) const = default;
    PW_FIELDS(name, kind, family, object)
};

}  // namespace pmix_watch
