#include "inspect/source_lines.h"

#include <dwarf.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/text.h"
#include "inspect/demangle.h"

namespace pmix_watch::worker {
namespace {

constexpr int deepest_scope = 128;

struct Scope {
    std::string linkage_name;
    std::string name;
    std::string path;
    uint64_t line = 0;
};

bool is_system_header(std::string_view path) {
    return has_word("/usr/include/* /usr/lib/*", path) || contains(path, "/include/c++/") ||
           contains(path, "/sysroot/usr/include/");
}

std::string text_of(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute attribute;
    const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
    return text != nullptr ? text : "";
}

uint64_t number_of(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(&die, name, &attribute), &number) == 0 ? number : 0;
}

// Appends the functions whose code holds the address, innermost first. A lambda or an OpenMP region is
// described inside a function that does not hold its code, so every branch is searched.
bool find_functions(Dwarf_Die& parent, uint64_t address, int depth, std::vector<Dwarf_Die>& found) {
    Dwarf_Die die;
    if (depth > deepest_scope || dwarf_child(&parent, &die) != 0) return false;
    do {
        const int tag = dwarf_tag(&die);
        const bool holds =
            (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) && dwarf_haspc(&die, address) > 0;
        const bool below = find_functions(die, address, depth + 1, found);
        if (holds) found.push_back(die);
        if (holds || below) return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

// Clang leaves out the index of units, so fall back on asking each one.
Dwarf_Die* unit_at(Dwfl_Module* module, uint64_t address, Dwarf_Addr& bias) {
    Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
    if (unit != nullptr && dwarf_haspc(unit, address - bias) > 0) return unit;
    for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;)
        if (dwarf_haspc(unit, address - bias) > 0) break;
    return unit;
}

std::vector<Scope> scopes_at(Dwfl_Module* module, uint64_t address) {
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = module != nullptr ? unit_at(module, address, bias) : nullptr;
    if (unit == nullptr) return {Scope{}};

    Scope scope;
    if (Dwarf_Line* row = dwarf_getsrc_die(unit, address - bias)) {
        int line = 0;
        dwarf_lineno(row, &line);
        const char* path = dwarf_linesrc(row, nullptr, nullptr);
        scope = {.path = path != nullptr ? path : "", .line = static_cast<uint64_t>(line)};
    }
    std::vector<Dwarf_Die> functions;
    find_functions(*unit, address - bias, 0, functions);
    if (functions.empty()) return {scope};

    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(unit, &files, nullptr);
    std::vector<Scope> scopes;
    for (Dwarf_Die& function : functions) {
        scope.linkage_name = text_of(function, DW_AT_linkage_name);
        scope.name = text_of(function, DW_AT_name);
        scopes.push_back(scope);
        const char* path = dwarf_filesrc(files, number_of(function, DW_AT_call_file), nullptr, nullptr);
        scope = {.path = path != nullptr ? path : "", .line = number_of(function, DW_AT_call_line)};
    }
    return scopes;
}

// libdw maps a file writable, which counts against the limit though it writes nothing.
void allow_mapping_of(const UniqueFd& file) {
    struct stat status {};
    rlimit limit{};
    if (fstat(file.get(), &status) != 0 || getrlimit(RLIMIT_DATA, &limit) != 0) return;
    limit.rlim_cur += std::min<rlim_t>(limit.rlim_max - limit.rlim_cur, status.st_size);
    setrlimit(RLIMIT_DATA, &limit);
}

}  // namespace

void SourceLines::add(ElfFile& file, const std::string& path) {
    static const Dwfl_Callbacks callbacks{.find_debuginfo = dwfl_standard_find_debuginfo};
    Session session(dwfl_begin(&callbacks), dwfl_end);
    UniqueFd opened = file.open();
    allow_mapping_of(opened);
    Dwfl_Module* reported =
        opened ? dwfl_report_elf(session.get(), path.c_str(), path.c_str(), opened.get(), 0, true) : nullptr;
    if (reported != nullptr) opened.release();
    dwfl_report_end(session.get(), nullptr, nullptr);
    sessions_.try_emplace(&file, std::move(session), reported);
}

std::vector<Source> SourceLines::describe(const Module& module, uint64_t address_in_process) {
    const uint64_t address = address_in_process - module.bias();
    const auto session = sessions_.find(module.file.get());
    std::vector<Scope> scopes =
        scopes_at(session != sessions_.end() ? session->second.second : nullptr, address);
    if (const auto symbol = module.file->function_at(address); symbol && scopes.back().linkage_name.empty())
        scopes.back().linkage_name = symbol->name;
    std::vector<Source> sources;
    for (const Scope& scope : scopes) {
        const Frame frame{source_name(scope.linkage_name, scope.name),
                          std::string(scope.line != 0 ? base_name(scope.path) : ""),
                          static_cast<uint32_t>(scope.line),
                          std::string(base_name(module.mapping.path)),
                          address,
                          module.file->build_id()};
        // Without lines, only its name gives away a template of the standard library.
        const bool from_library =
            is_system_header(scope.path) || (scope.path.empty() && frame.function.starts_with("std::"));
        sources.push_back({frame, from_library});
    }
    return sources;
}

}  // namespace pmix_watch::worker
