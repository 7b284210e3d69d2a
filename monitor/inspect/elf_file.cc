#include "inspect/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/fd_passing.h"
#include "runtime/mpi/calls.h"
#include "runtime/runtimes.h"

namespace pmix_watch::worker {
namespace {

std::string_view string_at(Elf* elf, size_t table, size_t offset) {
    const char* text = elf_strptr(elf, table, offset);
    return text != nullptr ? text : "";
}

size_t entry_count(const GElf_Shdr& header) {
    return header.sh_entsize == 0 ? 0 : header.sh_size / header.sh_entsize;
}

// What a compiler has split off a function has a dot in its name.
bool is_marked(std::string_view name, const GroupRuntime::Mark& mark) {
    return name.starts_with(mark.symbol) && (name.starts_with("_Z") ? name.find('.') == std::string_view::npos
                                                                    : name.size() == mark.symbol.size());
}

struct Opened {
    UniqueFd file;
    off_t size = 0;
};

Opened reopen(const UniqueFd& handle) {
    struct stat status {};
    errno = EINVAL;
    if (fstat(handle.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
    return {UniqueFd(::open(fmt::format("/proc/self/fd/{}", handle.get()).c_str(), O_RDONLY | O_CLOEXEC)),
            status.st_size};
}

// A container's FUSE image serves only processes in the container's user namespace, which its owner may join.
// A child does that, since there is no way back. Anybody can then read the open file, but not ask for its
// size.
Opened reopen_inside(const UniqueFd& user_namespace, const UniqueFd& handle) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) != 0) return {};
    const UniqueFd ours(ends[0]), theirs(ends[1]);
    const pid_t child = fork();
    if (child == 0) {
        if (setns(user_namespace.get(), CLONE_NEWUSER) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) {
            const auto [file, size] = reopen(handle);
            send_with_fd(theirs.get(), {reinterpret_cast<const char*>(&size), sizeof size}, file.get());
        }
        _exit(EXIT_SUCCESS);
    }
    Opened opened;
    if (child > 0 && waitpid(child, nullptr, 0) == child)
        receive_with_fd(ours.get(), reinterpret_cast<char*>(&opened.size), sizeof opened.size, &opened.file);
    return opened;
}

}  // namespace

ElfFile::~ElfFile() {
    dwarf_cfi_end(unwind_tables_.value_or(nullptr));
    elf_end(elf_.value_or(nullptr));
    if (image_ && !image_->empty()) munmap(image_->data(), image_->size());
}

UniqueFd ElfFile::open() {
    if (image_) return {};
    Opened opened = reopen(handle_);
    open_error_ = errno;
    if (!opened.file && open_error_ == EACCES && user_namespace_)
        opened = reopen_inside(*user_namespace_, handle_);
    if (opened.file) open_error_ = 0;
    handle_.reset();
    user_namespace_.reset();
    void* start = mmap(nullptr, opened.size, PROT_READ, MAP_PRIVATE, opened.file.get(), 0);
    image_ = start != MAP_FAILED ? std::span(static_cast<char*>(start), opened.size) : std::span<char>();
    return std::move(opened.file);
}

Elf* ElfFile::elf() {
    if (!elf_) {
        if (!image_) open();
        elf_version(EV_CURRENT);
        elf_ = image_ && !image_->empty() ? elf_memory(image_->data(), image_->size()) : nullptr;
    }
    return *elf_;
}

// Most of a program's thousands of libraries are never on a stack, and cost nothing after a first look.
void ElfFile::rest() {
    if (unwind_tables_ || functions_ || mpi_imports_) return;
    elf_end(elf_.value_or(nullptr));
    elf_.reset();
    release_pages();
}

void ElfFile::release_pages() {
    if (image_) madvise(image_->data(), image_->size(), MADV_DONTNEED);
}

template <class Visit>
void ElfFile::for_each_section(Visit visit) {
    for (Elf_Scn* section = elf_nextscn(elf(), nullptr); section != nullptr;
         section = elf_nextscn(elf(), section))
        if (GElf_Shdr header; gelf_getshdr(section, &header) != nullptr) visit(section, header);
}

std::optional<uint64_t> ElfFile::address_of_offset(uint64_t offset, size_t page_size) {
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(elf(), index, &segment) != nullptr; ++index)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
            (segment.p_offset & ~(page_size - 1)) <= offset && offset < segment.p_offset + segment.p_filesz)
            return segment.p_vaddr + offset - segment.p_offset;
    return std::nullopt;
}

Dwarf_CFI* ElfFile::unwind_tables() {
    if (!unwind_tables_) unwind_tables_ = elf() != nullptr ? dwarf_getcfi_elf(elf()) : nullptr;
    return *unwind_tables_;
}

const std::vector<ElfFile::Function>& ElfFile::functions() {
    if (functions_) return *functions_;
    std::vector<Function>& found = functions_.emplace();
    for_each_section([&](Elf_Scn* section, const GElf_Shdr& header) {
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) return;
        const uint32_t table = header.sh_type == SHT_DYNSYM ? 1 : 0;
        name_tables_[table] = header.sh_link;
        Elf_Data* data = elf_getdata(section, nullptr);
        if (data != nullptr) found.reserve(found.size() + data->d_size / sizeof(GElf_Sym));
        GElf_Sym symbol;
        for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index)
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
                found.push_back(
                    {symbol.st_value, static_cast<uint32_t>(symbol.st_size), 2 * symbol.st_name + table});
    });
    release_pages();
    std::ranges::sort(found, {}, &Function::address);
    return found;
}

std::string_view ElfFile::name_of(const Function& function) {
    return string_at(elf(), name_tables_[function.name % 2], function.name / 2);
}

std::optional<ElfFile::Symbol> ElfFile::function_at(uint64_t address) {
    const auto& all = functions();
    const auto after = std::ranges::upper_bound(all, address, {}, &Function::address);
    if (after == all.begin()) return std::nullopt;
    // Of several names for one address the shortest is the public one.
    const auto first = std::ranges::lower_bound(all, std::prev(after)->address, {}, &Function::address);
    const Function& best = *std::ranges::min_element(
        first, after, {}, [this](const Function& one) { return name_of(one).size(); });
    if (address - best.address >= best.size) return std::nullopt;
    return Symbol{best.address, best.size, name_of(best)};
}

std::optional<uint64_t> ElfFile::address_of_function(std::string_view name) {
    if (const auto known = addresses_by_name_.find(name); known != addresses_by_name_.end())
        return known->second;
    const auto& all = functions();
    const auto found = std::ranges::find_if(all, [&](const Function& one) { return name_of(one) == name; });
    return addresses_by_name_[std::string(name)] =
               found != all.end() ? std::optional(found->address) : std::nullopt;
}

ElfFile::Addresses ElfFile::addresses_of(std::initializer_list<std::string_view> names) {
    Addresses found;
    for_each_section([&](Elf_Scn* section, const GElf_Shdr& header) {
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) return;
        Elf_Data* data = elf_getdata(section, nullptr);
        GElf_Sym symbol;
        for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
            const std::string_view name = string_at(elf(), header.sh_link, symbol.st_name);
            if (const auto* wanted = std::ranges::find(names, name);
                symbol.st_shndx != SHN_UNDEF && wanted != names.end())
                found[*wanted] = symbol.st_value;
        }
    });
    rest();
    return found;
}

const std::map<uint64_t, ElfFile::MpiImport>& ElfFile::mpi_imports() {
    if (mpi_imports_) return *mpi_imports_;
    auto& found = mpi_imports_.emplace();
    for_each_section([&](Elf_Scn* section, const GElf_Shdr& header) {
        Elf_Scn* table = elf_getscn(elf(), header.sh_link);
        GElf_Shdr table_header;
        if (header.sh_type != SHT_RELA || gelf_getshdr(table, &table_header) == nullptr) return;
        Elf_Data* relocations = elf_getdata(section, nullptr);
        Elf_Data* symbols = elf_getdata(table, nullptr);
        for (int index = 0; static_cast<size_t>(index) < entry_count(header); ++index) {
            GElf_Rela relocation;
            GElf_Sym symbol;
            if (gelf_getrela(relocations, index, &relocation) == nullptr) return;
            if (std::ranges::count(arch::import_relocations, GELF_R_TYPE(relocation.r_info)) == 0 ||
                gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation.r_info)), &symbol) == nullptr ||
                symbol.st_shndx != SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
                continue;
            const std::string_view name = string_at(elf(), table_header.sh_link, symbol.st_name);
            if (auto call = call_of_symbol(name)) found[relocation.r_offset] = {name, call_named(*call)};
        }
    });
    return found;
}

std::vector<std::string> ElfFile::dynamic_strings(int64_t tag) {
    std::vector<std::string> strings;
    for_each_section([&](Elf_Scn* section, const GElf_Shdr& header) {
        Elf_Data* data = header.sh_type == SHT_DYNAMIC ? elf_getdata(section, nullptr) : nullptr;
        GElf_Dyn entry;
        for (int index = 0; gelf_getdyn(data, index, &entry) != nullptr; ++index)
            if (entry.d_tag == tag) strings.emplace_back(string_at(elf(), header.sh_link, entry.d_un.d_val));
    });
    return strings;
}

std::optional<unsigned> ElfFile::machine() {
    GElf_Ehdr header;
    return gelf_getehdr(elf(), &header) != nullptr ? std::optional<unsigned>(header.e_machine) : std::nullopt;
}

void ElfFile::note_definition(std::string_view name, uint64_t address) {
    if (name == "ompi_mpi_thread_provided") thread_level_ = address;
    for (const GroupRuntime& runtime : group_runtimes()) {
        for (const std::string_view own : runtime.own_symbols)
            if (name.starts_with(own)) runtime_ = foremost_of(runtime_, &runtime);
        for (const GroupRuntime::Mark& mark : runtime.marks)
            if (is_marked(name, mark)) marks_[&mark] = address;
    }
}

const ModuleTraits& ElfFile::traits() {
    if (traits_) return *traits_;
    ModuleTraits& traits = traits_.emplace();
    GElf_Ehdr file;
    traits.is_readable = gelf_getehdr(elf(), &file) != nullptr;
    if (!traits.is_readable) return traits;
    traits.needs = dynamic_strings(DT_NEEDED);
    for (std::string& name : dynamic_strings(DT_SONAME)) traits.soname = std::move(name);
    // Only a program has this place, where the loader leaves word for debuggers.
    traits.is_program = file.e_type == ET_EXEC || !dynamic_strings(DT_DEBUG).empty();

    for_each_section([&](Elf_Scn* section, const GElf_Shdr& header) {
        Elf_Data* data = header.sh_type == SHT_DYNSYM ? elf_getdata(section, nullptr) : nullptr;
        GElf_Sym symbol;
        for (int index = 0; header.sh_type == SHT_DYNSYM && gelf_getsym(data, index, &symbol) != nullptr;
             ++index) {
            const std::string_view name = string_at(elf(), header.sh_link, symbol.st_name);
            traits.note_symbol(name, symbol.st_shndx != SHN_UNDEF);
            if (symbol.st_shndx != SHN_UNDEF) note_definition(name, symbol.st_value);
        }
    });
    rest();
    return traits;
}

std::optional<uint64_t> ElfFile::address_of_thread_level() {
    traits();
    return thread_level_;
}

const GroupRuntime* ElfFile::group_runtime() {
    traits();
    return runtime_;
}

std::optional<uint64_t> ElfFile::address_of_mark(const GroupRuntime::Mark& mark) {
    traits();
    // A library that exports none of its runtime's functions may still name them.
    if (runtime_ != nullptr && marks_.empty() && !std::exchange(searched_for_marks_, true)) {
        for (const Function& function : functions())
            for (const std::string_view name = name_of(function);
                 const GroupRuntime::Mark& one : runtime_->marks)
                if (is_marked(name, one)) marks_[&one] = function.address;
        release_pages();
    }
    const auto found = marks_.find(&mark);
    return found != marks_.end() ? std::optional(found->second) : std::nullopt;
}

std::string ElfFile::build_id() {
    const void* bytes = nullptr;
    const ssize_t size = elf() != nullptr ? dwelf_elf_gnu_build_id(elf(), &bytes) : 0;
    std::string text;
    for (ssize_t index = 0; index < std::min<ssize_t>(size, 32); ++index)
        text += fmt::format("{:02x}", static_cast<const uint8_t*>(bytes)[index]);
    return text;
}

std::string_view ElfFile::section(std::string_view name) {
    std::string_view bytes;
    size_t names = 0;
    if (elf_getshdrstrndx(elf(), &names) != 0) return bytes;
    for_each_section([&](Elf_Scn* section, const GElf_Shdr& header) {
        if (string_at(elf(), names, header.sh_name) != name) return;
        const Elf_Data* data = elf_getdata(section, nullptr);
        if (data != nullptr && data->d_buf != nullptr)
            bytes = {static_cast<const char*>(data->d_buf), data->d_size};
    });
    return bytes;
}

}  // namespace pmix_watch::worker
