// /proc text, in which a job chooses the names, and what is made of those names.
#include "base/text.h"
#include "linux/proc.h"
#include "runtime/mpi/calls.h"
#include "runtime/mpi/libraries.h"
#include "target.h"

namespace pmix_watch {

void fuzz(std::string_view input) {
    if (const auto stat = proc::parse_stat(input)) expect_safe_to_print(printable(stat->name));
    proc::parse_system_call(input);
    for (const Mapping& mapping : proc::parse_maps(input).code)
        expect(contains(input, mapping.path) && role_of(mapping.path) <= Role::mpi, "a path is the input's");
    if (const auto call = call_of_symbol(input))
        expect(has_word("MPI_* MPIX_* PMI* shmem*", *call), "a call has a C name");
}

std::vector<std::string> seeds() {
    std::string stat = "7 (a) b) S";
    for (int column = 4; column <= 52; ++column) stat += ' ' + std::to_string(column);
    return {stat, "202 0x55 0x189 0x0 0x0 0x0 0xffffffff 0x7ffc10 0x7f20\n", "pmpi_allreduce_f08_@plt",
            "1000-2000 r-xp 00003000 fe:01 77  /lib/libmpi.so.40 (deleted)\n"
            "4000-5000 rw-s 00000000 00:05 9   /dev/infiniband/uverbs0\n"};
}

}  // namespace pmix_watch
