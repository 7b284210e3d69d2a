// A module's role comes from what it defines, imports and needs.
#include "runtime/mpi/libraries.h"

#include "catch.h"
#include "runtime/mpi/launchers.h"

using namespace pmix_watch;

namespace {

struct File {
    std::string name;
    std::string defines, imports, needs;
    Role role;
};

void check_roles(const std::vector<File>& files) {
    std::vector<ModuleTraits> traits(files.size());
    std::vector<std::pair<std::string_view, const ModuleTraits*>> modules;
    for (size_t index = 0; index < files.size(); ++index) {
        ModuleTraits& module = traits[index] = {.is_readable = true, .is_program = index == 0};
        for (const std::string_view symbol : words(files[index].defines)) module.note_symbol(symbol, true);
        for (const std::string_view symbol : words(files[index].imports)) module.note_symbol(symbol, false);
        for (const std::string_view name : words(files[index].needs)) module.needs.emplace_back(name);
        modules.emplace_back(files[index].name, &module);
    }
    const std::vector<Role> roles = roles_of(modules);
    for (size_t index = 0; index < files.size(); ++index) {
        CAPTURE(files[index].name);
        CHECK(roles[index] == files[index].role);
    }
}

}  // namespace

TEST_CASE("what MPI needs is part of it, and what only the program needs is the program's") {
    check_roles({{"solver", "", "MPI_Init", "a.so fortran.so blas.so both.so", Role::application},
                 {"a.so", "MPI_Init PMPI_Init", "", "back_end.so both.so", Role::mpi},
                 {"fortran.so", "pmpi_init_", "PMPI_Init", "a.so", Role::mpi},
                 {"back_end.so", "wait", "PMPI_Abort", "fabric.so", Role::transport},
                 {"fabric.so", "poll_queue", "", "", Role::transport},
                 {"blas.so", "dgemm_", "", "", Role::application},
                 {"both.so", "compress", "", "", Role::shared},
                 {"hmca_bcol.so", "progress", "shmat", "", Role::shared},
                 {"loaded_reduction.so", "combine", "", "", Role::application},
                 {"romio.so", "mca_io_romio_component", "PMPI_Allreduce", "a.so", Role::transport},
                 {"script_module.so", "", "MPI_Send", "a.so own.so", Role::application},
                 {"own.so", "", "", "", Role::application}});
}

TEST_CASE("a preloaded tool does not make a shell an MPI program") {
    ModuleTraits tool;
    tool.note_symbol("PMPI_Init", true);
    CHECK(tool.has_entry_points());
    tool.note_symbol("execve", true);
    CHECK_FALSE(tool.has_entry_points());
}

TEST_CASE("a name like MPI's claims nothing") {
    check_roles({{"solver", "PMPI_Init", "", "libmpi_solver.so libpsmile.so libmpi_stubs.so libmlxtend.so",
                  Role::application},
                 {"libmpi_solver.so", "solve", "MPI_Allreduce", "", Role::application},
                 {"libpsmile.so", "couple", "mpi_send_", "", Role::application},
                 {"libmpi_stubs.so", "MPI_Init", "", "", Role::application},
                 {"libmlxtend.so", "", "", "", Role::application},
                 {"tool.so", "MPI_Init", "PMPI_Init", "", Role::application}});
}

TEST_CASE("OpenMP and an allocator are known by what they define") {
    check_roles({{"solver", "", "", "libcraymp.so.1 with_runtime.so fast.so", Role::application},
                 {"libcraymp.so.1", "__kmpc_fork_call", "", "", Role::openmp},
                 {"with_runtime.so", "GOMP_parallel mesh solve refine write", "", "", Role::application},
                 {"fast.so", "malloc free", "", "", Role::system}});
}

TEST_CASE("PMIx's port is found under any protocol's name") {
    CHECK(pmix_port_in({{"PMIX_SERVER_URI61", "pmix-server.1;tcp4://127.0.0.1:4711"}}) == 4711);
    CHECK(pmix_port_in({{"PMIX_SERVER_URI2", "outer;tcp4://127.0.0.1:1"},
                        {"PMIX_SERVER_URI21", "a;tcp6://[::1]:2"}}) == 2);
    CHECK(pmix_port_in({{"PMIX_SERVER_URI", "a:0:/tmp/socket"}}) == 0);
}

TEST_CASE("only a rank and a server together show a launcher") {
    CHECK(launcher_behind({{"PMI_ID", "3"}, {"PMI_PORT", "n1:4711"}}) == Launcher::hydra);
    CHECK(launcher_behind({{"PMIX_RANK", "3"}, {"PMIX_SERVER_URI4", "a;tcp4://127.0.0.1:1"}}) ==
          Launcher::openmpi);
    CHECK_FALSE(launcher_behind({{"PMI_RANK", "3"}, {"OMPI_COMM_WORLD_RANK", "3"}}));
}
