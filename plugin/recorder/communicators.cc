#include "communicators.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>

namespace pmix_watch::recorder {
namespace {

using recording::Communicator;
using recording::Kind;
using recording::most_communicators;

constexpr uint64_t world_id = 1;

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
uint64_t children_made[most_communicators];
size_t places_used = 0;

struct GroupTally {
    uint64_t key;
    uint64_t count;
};
GroupTally groups_made[256];

uint64_t mix(uint64_t seed, uint64_t value) {
    uint64_t hash = (seed * 0x9e3779b97f4a7c15 + value) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 31) * 0x94d049bb133111eb;
    return hash ^ hash >> 29;
}

// Translating every member would take quadratic time in Open MPI, so only a few are asked for.
struct Shape {
    int rank = 0;
    int size = 0;
    int first = 0, second = 0, middle = 0, last = 0;  // as world ranks
};

Shape shape_of(Word handle) {
    Shape shape;
    Word group = 0, world = 0;
    abi.comm_rank(handle, &shape.rank);
    abi.comm_size(handle, &shape.size);
    abi.comm_group(handle, &group);
    abi.comm_group(abi.world, &world);
    const int asked[] = {0, std::min(1, shape.size - 1), shape.size / 2, shape.size - 1};
    int* const answers[] = {&shape.first, &shape.second, &shape.middle, &shape.last};
    for (size_t index = 0; index < std::size(asked); ++index)
        abi.translate_ranks(group, 1, &asked[index], world, answers[index]);
    abi.group_free(&group);
    abi.group_free(&world);
    return shape;
}

// Only its members make such a communicator, so they count by group. 0 once there are too many groups.
uint64_t id_of_group(uint64_t parent, int tag, const Shape& shape) {
    uint64_t key = parent;
    for (const int part : {tag, shape.size, shape.first, shape.second, shape.middle, shape.last})
        key = mix(key, static_cast<uint64_t>(part));
    for (GroupTally& tally : groups_made)
        if (tally.key == key || tally.count == 0) {
            tally.key = key;
            return mix(key, ++tally.count);
        }
    return 0;
}

void add(Word handle, const Communicator& communicator) {
    const size_t place =
        std::find(communicator_handles, std::end(communicator_handles), 0) - communicator_handles;
    if (place == most_communicators) return;
    shared->communicators[place] = communicator;
    children_made[place] = 0;
    places_used = std::max(places_used, place + 1);
    __atomic_store_n(&communicator_handles[place], handle, __ATOMIC_RELEASE);
}

}  // namespace

Communicator* search_communicator(Word handle) {
    for (size_t place = 0; place < places_used; ++place)
        if (communicator_handles[place] == handle) {
            communicator_hints[hash_to_byte(handle)] = static_cast<uint8_t>(place);
            return &shared->communicators[place];
        }
    return nullptr;
}

void follow_world() {
    Communicator world{.id = world_id, .stride = 1, .name = "MPI_COMM_WORLD"};
    abi.comm_rank(abi.world, &world.rank);
    abi.comm_size(abi.world, &world.size);
    add(abi.world, world);
}

void follow_communicator(recording::CallIndex type, const Communicator* parent, Word handle, int tag) {
    forget_communicator(handle);
    if (parent == nullptr) return;
    const Kind kind = recording::call_types[type].kind;
    const uint64_t birth = kind == Kind::create_group ? 0 : ++children_made[parent - shared->communicators];
    if (handle == 0 || handle == abi.no_communicator) return;

    Communicator child{.rank = parent->rank, .size = parent->size, .stride = parent->stride, .made_by = type};
    // A duplicate must not be asked: that of MPI_Comm_idup is not ready yet, and a file is no communicator.
    Shape shape;
    if (kind != Kind::duplicate) {
        shape = shape_of(handle);
        child.rank = shape.rank;
        child.size = shape.size;
        child.stride = shape.size > 1 ? shape.second - shape.first : 1;
    }
    child.made_at = kind == Kind::create_group ? 0 : parent->entered;
    pthread_mutex_lock(&table_lock);
    child.id = kind == Kind::create_group ? id_of_group(parent->id, tag, shape)
                                          : mix(mix(parent->id, birth), static_cast<uint64_t>(shape.first));
    if (child.id != 0) add(handle, child);
    pthread_mutex_unlock(&table_lock);
}

void forget_communicator(Word handle) {
    Communicator* communicator = handle != abi.world && handle != 0 ? find_communicator(handle) : nullptr;
    if (communicator != nullptr) free_place(*communicator);
}

void retire_handle(const Communicator& communicator) {
    communicator_handles[&communicator - shared->communicators] = ~Word{0};
}

void free_place(Communicator& communicator) {
    communicator.id = 0;
    __atomic_store_n(&communicator_handles[&communicator - shared->communicators], 0, __ATOMIC_RELEASE);
}

void name_communicator(Word handle, const char* name) {
    Communicator* communicator = find_communicator(handle);
    if (communicator == nullptr) return;
    std::memset(communicator->name, 0, sizeof communicator->name);
    std::memcpy(communicator->name, name, strnlen(name, sizeof communicator->name - 1));
}

}  // namespace pmix_watch::recorder
