// One rank reads or writes at about 600 KiB/s, as TEXT says, while the rest wait. It does so for NUMBER
// seconds. The ways that begin with "same" or "log" get nowhere.
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support.h"

enum { block_size = 1 << 15, file_size = 1 << 30 };

static char block[block_size];

static int connect_to_head(void) {
    struct addrinfo* head = NULL;
    require(getaddrinfo("head", "27001", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &head) == 0, "head");
    const int server = socket(head->ai_family, SOCK_STREAM, 0);
    require(connect(server, head->ai_addr, head->ai_addrlen) == 0, "connect");
    freeaddrinfo(head);
    return server;
}

static bool write_whole_file(long number) {
    char name[32];
    (void)snprintf(name, sizeof name, "part.%ld", number);
    FILE* file = fopen(name, "w");
    return file != NULL && fwrite(block, sizeof block, 1, file) == 1 && fclose(file) == 0;
}

static bool move_block(const char* way, int file, char* mapped, long number) {
    const off_t offset = number * block_size;
    if (strcmp(way, "write") == 0) return write(file, block, sizeof block) > 0;
    if (strcmp(way, "read") == 0) return read(file, block, sizeof block) > 0;
    if (strcmp(way, "download") == 0) return recv(file, block, sizeof block, MSG_WAITALL) > 0;
    if (strcmp(way, "offsets") == 0) return pwrite(file, block, sizeof block, offset) > 0;
    if (strcmp(way, "files") == 0) return write_whole_file(number);
    if (strcmp(way, "mapped") == 0) return memset(mapped + offset, 1, block_size) != NULL;
    if (strcmp(way, "same_position") == 0)
        return lseek(file, 0, SEEK_SET) == 0 && write(file, block, sizeof block) > 0;
    if (strcmp(way, "same_offset") == 0) return pwrite(file, block, sizeof block, 0) > 0;
    if (strcmp(way, "same_file") == 0) return write_whole_file(0);
    if (strcmp(way, "log_file") == 0) return dprintf(file, "the server is away; try %ld\n", number) > 0;
    return strcmp(way, "log_output") == 0 && printf("%01000ld\n", number) > 0;
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    const char* way = arguments.text;
    start();
    if (arguments.is_chosen) {
        const int file = strcmp(way, "download") == 0
                             ? connect_to_head()
                             : open("data", (strcmp(way, "read") == 0 ? O_RDONLY : O_RDWR) | O_CREAT, 0600);
        const bool maps = strcmp(way, "mapped") == 0;
        if (maps || strcmp(way, "read") == 0) require(truncate("data", file_size) == 0, "truncate");
        char* mapped = maps ? mmap(NULL, file_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : block;
        const double end = now() + arguments.number;
        for (long number = 0; now() < end; ++number, sleep_for(0.05))
            require(move_block(way, file, mapped, number), way);
    }
    return finish();
}
