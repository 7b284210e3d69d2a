#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>

#include "base/text.h"
#include "inspect/dependencies.h"
#include "inspect/elf_file.h"
#include "programs/worker/serve.h"
#include "runtime/mpi/libraries.h"

namespace pmix_watch::worker {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_libraries = 400;

struct Banner {
    std::string_view before_version;
    std::string_view product;
    std::string_view subject;
};
constexpr Banner banners[] = {{"Intel(R) MPI Library ", "Intel MPI", "mpi"},
                              {"Open MPI v", "Open MPI", "mpi"},
                              {"MPICH Version:", "MPICH", "mpi"},
                              {"OpenPMIx ", "OpenPMIx", "pmix_client"}};

std::optional<std::string_view> version_after(std::string_view text, std::string_view banner) {
    for (size_t at = text.find(banner); at != std::string_view::npos; at = text.find(banner, at + 1)) {
        std::string_view version = trimmed(text.substr(at + banner.size(), 40));
        version = version.substr(0, version.find_first_not_of("0123456789.abrc"));
        if (contains(version, ".") && contains("0123456789", version.substr(0, 1))) return version;
    }
    return std::nullopt;
}

// Where the banner is a format, the version is a string of its own. Bundled parts have lower ones.
std::optional<std::string_view> highest_version_in(std::string_view text) {
    std::optional<std::pair<unsigned, std::string_view>> highest;
    for (const std::string_view string : split(text, '\0')) {
        if (string.size() < 5 || string.find_first_not_of("0123456789.") != std::string_view::npos) continue;
        const auto parts = split(string, '.');
        const unsigned major = parse_number<unsigned>(parts.front()).value_or(0);
        constexpr unsigned first_year = 2000;  // Intel's have two parts
        if (parts.size() == (major < first_year ? 3 : 2) && (!highest || major > highest->first))
            highest = {major, string};
    }
    return highest ? std::optional(highest->second) : std::nullopt;
}

fs::path find_program(const ProgramPath& program) {
    const fs::path directory = program.directory;
    if (contains(program.name, "/")) return directory / program.name;
    for (const std::string_view entry : split(program.search_path, ':'))
        if (fs::path path = directory / entry / program.name; access(path.c_str(), X_OK) == 0) return path;
    return {};
}

// Open MPI and PMIx load these by themselves, from beside their libraries.
std::vector<fs::path> components_beside(const fs::path& library) {
    std::vector<fs::path> components;
    std::error_code error;
    const fs::path home = fs::canonical(library, error).parent_path();
    for (const char* folder : {"openmpi", "openmpi3", "openmpi/lib/openmpi3", "pmix", "pmix2/lib/pmix"})
        for (fs::directory_iterator entry(home / folder, error);
             entry != fs::end(entry) && components.size() < most_libraries; entry.increment(error))
            if (entry->path().extension() == ".so") components.push_back(entry->path());
    return components;
}

Fact build_of(const fs::path& path) {
    ElfFile file{UniqueFd(open(path.c_str(), O_PATH | O_CLOEXEC))};
    std::string build = file.build_id();
    if (build.empty()) build = fmt::format("code:{:x}", std::hash<std::string_view>()(file.section(".text")));
    return fact::Library{path.filename(), path, build};
}

}  // namespace

FactList serve(const InspectVersion& request, UniqueFd library) {
    ElfFile file(std::move(library));
    for (const Banner& banner : banners) {
        if (is_pmix_library(request.path) != (banner.subject == "pmix_client")) continue;
        for (const std::string_view section : {".rodata", ".data"})
            if (const auto version = version_after(file.section(section), banner.before_version))
                return {fact::Version{std::string(banner.subject),
                                      std::string(banner.product) + ' ' + std::string(*version)}};
    }
    const auto family = mpi_family(request.path);
    const auto version = family ? highest_version_in(file.section(".rodata")) : std::nullopt;
    if (!family || !version) return {};
    return {fact::Version{"mpi", std::string(*family) + ' ' + std::string(*version)}};
}

FactList serve(const InspectProgram& request, UniqueFd /*none*/) {
    FactList facts;
    const fs::path program = find_program(request.program);
    if (program.empty()) return facts;
    std::set<fs::path> builds{program};
    for (const fs::path& library : dependencies_of(program, request.program.library_path, most_libraries)) {
        std::error_code error;
        const std::string real = fs::canonical(library, error);
        if (const auto family = mpi_family(real)) facts.insert(fact::MpiLibrary{std::string(*family), real});
        if (is_pmix_library(real) && !request.with_builds) facts.insert(fact::PmixLibrary{real});
        if (!request.with_builds || role_of(real) == Role::system) continue;
        builds.insert(library);
        if (has_word("libopen-pal.* libpmix.* libprrte.*", library.filename().string()))
            for (const fs::path& component : components_beside(library)) builds.insert(component);
    }
    if (request.with_builds)
        for (const fs::path& path : builds) facts.insert(build_of(path));
    return facts;
}

}  // namespace pmix_watch::worker
