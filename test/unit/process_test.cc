// What a process's /proc files, libraries and symbols are taken to mean.
#include <unistd.h>

#include "catch.h"
#include "inspect/demangle.h"
#include "linux/proc.h"
#include "runtime/mpi/launchers.h"
#include "runtime/mpi/libraries.h"

using namespace pmix_watch;
using Pairs = std::vector<std::pair<std::string, std::string>>;

namespace {

// Each numeric column holds its own number in proc(5).
std::string stat_line(const std::string& name, int last_column = 52) {
    std::string line = "1 (" + name + ") S";
    for (int column = 4; column <= last_column; ++column) line += ' ' + std::to_string(column);
    return line + '\n';
}

}  // namespace

TEST_CASE("stat is read by column, whatever the process calls itself") {
    for (const char* name : {"solver", "", "a) Z 1 (b", "two\nlines"}) {
        const proc::Stat stat = proc::parse_stat(stat_line(name)).value();
        CHECK(stat.name == name);
        CHECK(stat.state == 'S');
        CHECK(stat.parent == 4);
        CHECK(stat.session == 6);
        CHECK(stat.threads == 20);
        CHECK(stat.start_time == 22);
        CHECK(stat.mapped_bytes == 23);
        CHECK(stat.stack_start == 28);
        CHECK(stat.wait_status == 52);
    }
    CHECK(proc::parse_stat(stat_line("later kernel", 53)));
    CHECK_FALSE(proc::parse_stat(stat_line("cut", 51)));
    CHECK_FALSE(proc::parse_stat(""));
    CHECK_FALSE(proc::parse_stat(") ("));
}

TEST_CASE("a zombie whose other threads run on is not dead") {
    CHECK(proc::Stat{.state = 'Z', .threads = 1}.is_dead());
    CHECK_FALSE(proc::Stat{.state = 'Z', .threads = 2}.is_dead());
}

TEST_CASE("the parsers agree with this kernel about this process") {
    CHECK(proc::Reader().stat(getpid()).value().parent == getppid());
    CHECK(proc::Reader().thread_status(getpid(), gettid()).value().state == 'R');
    CHECK(proc::Reader().descriptor_limit(getpid()) == static_cast<uint64_t>(sysconf(_SC_OPEN_MAX)));
    const auto here = reinterpret_cast<uint64_t>(&stat_line);
    std::string path;
    for (const Mapping& mapping : proc::Reader().maps(getpid(), {getuid(), getgid()}).code)
        if (mapping.start <= here && here < mapping.end) path = mapping.path;
    CHECK(path == proc::Reader().link(getpid(), "exe"));
}

TEST_CASE("only a futex without a timeout waits for a sibling thread") {
    const auto call =
        proc::parse_system_call("202 0x55 0x189 0x0 0x0 0x0 0xffffffff 0x7ffc10 0x7f20\n").value();
    CHECK(call.waits_for_sibling);
    CHECK(call.sp == 0x7ffc10);
    CHECK(call.pc == 0x7f20);
    CHECK_FALSE(
        proc::parse_system_call("202 0x55 0x189 0x0 0x7ffc 0x0 0x0 0x1 0x2").value().waits_for_sibling);
    CHECK_FALSE(proc::parse_system_call("7 0x55 0x1 0x0 0x0 0x0 0x0 0x1 0x2").value().waits_for_sibling);
    CHECK(proc::parse_system_call("-1 0x10 0x20").value().pc == 0x20);
    CHECK_FALSE(proc::parse_system_call("running\n"));
}

TEST_CASE("maps give code and devices, and nothing else") {
    const proc::Maps maps = proc::parse_maps(
        "1000-2000 r-xp 00003000 fe:01 77     /home/a b/solver (deleted)\n"
        "2000-3000 rw-p 00004000 fe:01 77     /home/a b/solver (deleted)\n"
        "3000-4000 rwxp 00000000 00:00 0 \n"
        "4000-5000 rw-s 00000000 00:05 9      /dev/infiniband/uverbs0\n"
        "5000-6000 rw-s 00000000 00:1a 3      /dev/shm/segment\n"
        "6000-7000 r-xp 00000000 00:00 0      [vdso]\n"
        "7000-80");
    CHECK(maps.code == std::vector<Mapping>{{0x1000, 0x2000, 0x3000, "fe:01:77", "/home/a b/solver"},
                                            {0x6000, 0x7000, 0, "", "[vdso]"}});
    REQUIRE(maps.devices.size() == 1);
    CHECK(maps.devices[0].path == "/dev/infiniband/uverbs0");
}

TEST_CASE("16,384 mappings of code are kept, and it shows that there are more") {
    std::string text;
    for (int count = 0; count < 16384; ++count) text += "1-2 r-xp 0 fe:01 7 /a\n";
    CHECK_FALSE(proc::parse_maps(text).is_cut);
    const proc::Maps cut = proc::parse_maps(text + "1-2 r-xp 0 fe:01 7 /a\n");
    CHECK((cut.is_cut && cut.code.size() == 16384));
}

TEST_CASE("libraries are known by name") {
    const std::map<Role, std::vector<std::string>> libraries = {
        {Role::mpi, {"/lib/libmpi.so.40.30.4", "libmpi_mpifh.so.40", "libmpich.so.12", "libpmix.so.2"}},
        {Role::transport, {"libopen-pal.so.40", "mca_btl_tcp.so", "libucp.so.0", "libtcp-fi.so"}},
        {Role::openmp, {"libgomp.so.1", "libiomp5.so"}},
        {Role::system, {"libc.so.6", "ld-linux-x86-64.so.2", "[vdso]"}},
        {Role::application, {"/opt/libmpi.so/solver", "libmpi4py.so", "libcurl.so.4", ""}}};
    for (const auto& [role, paths] : libraries)
        for (const std::string& path : paths) {
            CAPTURE(path);
            CHECK(role_of(path) == role);
        }
    CHECK(mpi_family("/lib/libmpi.so.40.30.4") == "Open MPI");
    CHECK(mpi_family("libmpi.so.12.5.0") == "MPICH");
    CHECK(mpi_family("libmpi.so.12.0.0") == "Intel MPI");
    CHECK_FALSE(mpi_family("libmpi_mpifh.so.40"));
}

TEST_CASE("launchers are told from their daemons") {
    CHECK(launcher_named("prterun") == Launcher::openmpi);
    CHECK(launcher_named("hydra_pmi_proxy") == Launcher::hydra);
    CHECK_FALSE(launcher_named("bash"));
    CHECK(is_daemon("orted"));
    CHECK_FALSE(is_daemon("mpiexec.hydra"));
}

TEST_CASE("a function is named as its author wrote it") {
    for (const auto& [symbol, name] : Pairs{{"wait_for_licence", "wait_for_licence"},
                                            {"solve._omp_fn.0", "solve"},
                                            {"_ZN4mesh6Solver4stepEid", "mesh::Solver::step"},
                                            {"_ZNK4mesh6Solver4sizeEv.cold", "mesh::Solver::size"},
                                            {"_ZN12_GLOBAL__N_14waitEv", "wait"},
                                            {"_Z3sumIdET_S0_", "sum<double>"},
                                            {"_Z3runPFviE", "run"},
                                            {"_ZN4TaskclEv", "Task::operator()"},
                                            {"_Zbroken", "_Zbroken"},
                                            {"__physics_MOD_advance", "physics::advance"},
                                            {"physics_mp_advance_", "physics::advance"},
                                            {"", ""}})
        CHECK(source_name(symbol) == name);
    CHECK(source_name("advance_", "advance") == "advance");
    CHECK(source_name("", "inlined") == "inlined");
}
