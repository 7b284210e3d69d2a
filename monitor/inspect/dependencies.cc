#include "inspect/dependencies.h"

#include <fcntl.h>

#include <cstring>
#include <deque>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "inspect/elf_file.h"

namespace pmix_watch::worker {
namespace {

using Paths = std::vector<std::filesystem::path>;

constexpr size_t most_folders = 1024;
constexpr size_t largest_cache = 16 << 20;

// The layout of /etc/ld.so.cache. Before glibc 2.32, a table in an older layout comes first.
constexpr std::string_view cache_magic = "glibc-ld.so.cache1.1";
constexpr size_t cache_header_size = 48;
struct CacheEntry {
    uint32_t flags, name, path, os_version;  // names count from the magic
    uint64_t needs_of_processor;
};

Paths cached_paths(std::string_view cache, std::string_view name) {
    cache.remove_prefix(std::min(cache.find(cache_magic), cache.size()));
    if (cache.size() < cache_header_size) return {};
    const auto text_at = [&](size_t offset) {
        const std::string_view rest = cache.substr(std::min(offset, cache.size()));
        return rest.substr(0, rest.find('\0'));
    };
    uint32_t count = 0;
    std::memcpy(&count, cache.data() + cache_magic.size(), sizeof count);
    Paths paths;
    CacheEntry entry{};
    for (size_t at = cache_header_size; count-- > 0 && at + sizeof entry <= cache.size();
         at += sizeof entry) {
        std::memcpy(&entry, cache.data() + at, sizeof entry);
        if (entry.needs_of_processor == 0 && text_at(entry.name) == name)
            paths.emplace_back(text_at(entry.path));
    }
    return paths;
}

void add_folders(Paths& folders, std::string_view list, const std::filesystem::path& origin) {
    for (const std::string_view entry : split(list, ':')) {
        std::string folder(entry);
        for (const std::string_view variable : {"$ORIGIN", "${ORIGIN}"})
            if (entry.starts_with(variable)) folder.replace(0, variable.size(), origin.string());
        if (folder.starts_with('/') && folders.size() < most_folders) folders.emplace_back(folder);
    }
}

ElfFile elf_at(const std::filesystem::path& path) {
    return ElfFile(UniqueFd(open(path.c_str(), O_PATH | O_CLOEXEC)));
}

Paths candidates_for(const std::string& name, const Paths& folders, std::string_view cache) {
    if (contains(name, "/")) return {name};
    Paths paths;
    for (const auto& folder : folders) paths.push_back(folder / name);
    for (auto& path : cached_paths(cache, name)) paths.push_back(std::move(path));
    for (const char* folder : {"/usr/lib64", "/usr/lib"})
        paths.push_back(std::filesystem::path(folder) / name);
    return paths;
}

}  // namespace

Paths dependencies_of(const std::filesystem::path& program, std::string_view library_path, size_t most) {
    struct Object {
        std::filesystem::path path;
        Paths rpath;  // of those that needed it
    };
    std::error_code error;
    const auto real = std::filesystem::canonical(program, error);
    const auto machine = elf_at(real).machine();
    const std::string cache = read_file("/etc/ld.so.cache", largest_cache);

    Paths found;
    std::set<std::string> sought;
    for (std::deque<Object> queue{{real, {}}}; !queue.empty(); queue.pop_front()) {
        const Object& object = queue.front();
        ElfFile file = elf_at(object.path);
        const auto runpaths = file.dynamic_strings(DT_RUNPATH);
        Paths rpath;
        if (runpaths.empty())
            for (const auto& list : file.dynamic_strings(DT_RPATH))
                add_folders(rpath, list, object.path.parent_path());
        for (const auto& folder : object.rpath) add_folders(rpath, folder.native(), {});

        Paths folders = runpaths.empty() ? rpath : Paths();
        add_folders(folders, library_path, real.parent_path());
        for (const auto& list : runpaths) add_folders(folders, list, object.path.parent_path());

        for (const std::string& name : file.dynamic_strings(DT_NEEDED)) {
            if (sought.size() >= most) return found;
            if (!sought.insert(name).second) continue;
            const Paths paths = candidates_for(name, folders, cache);
            const auto path = std::ranges::find_if(
                paths, [&](const auto& one) { return elf_at(one).machine() == machine; });
            if (path == paths.end()) continue;
            found.push_back(*path);
            queue.push_back({*path, rpath});
        }
    }
    return found;
}

}  // namespace pmix_watch::worker
