#include "loadable.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstring>

namespace pmix_watch::recorder {
namespace {

constexpr int most_nested_scripts = 4;
constexpr size_t most_segments = 32;
constexpr size_t most_dynamic_entries = 1024;

FileId id_of(const char* path) {
    struct stat status {};
    return stat(path, &status) == 0 ? FileId{status.st_dev, status.st_ino} : FileId{};
}

template <class T>
bool read_at(int file, uint64_t offset, T& value) {
    return pread(file, &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

template <size_t Size>
char* text_at(int file, uint64_t offset, char (&text)[Size]) {
    const ssize_t size = pread(file, text, Size - 1, static_cast<off_t>(offset));
    text[size > 0 ? size : 0] = '\0';
    return text;
}

struct Segments {
    Elf64_Phdr all[most_segments] = {};

    const Elf64_Phdr* of_type(uint32_t type) const {
        for (const Elf64_Phdr& segment : all)
            if (segment.p_type == type) return &segment;
        return nullptr;
    }
    uint64_t offset_of(uint64_t address) const {
        for (const Elf64_Phdr& segment : all)
            if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
                return address - segment.p_vaddr + segment.p_offset;
        return 0;
    }
};

// AddressSanitizer ends the program unless its own library is the first to be loaded. Linkers name it first.
bool needs_address_sanitizer(int file, const Segments& segments) {
    const Elf64_Phdr* dynamic = segments.of_type(PT_DYNAMIC);
    uint64_t strings = 0, first_needed = 0;
    Elf64_Dyn entry{};
    for (size_t index = 0; dynamic != nullptr && index < most_dynamic_entries; ++index) {
        if (!read_at(file, dynamic->p_offset + index * sizeof entry, entry) || entry.d_tag == DT_NULL) break;
        if (entry.d_tag == DT_NEEDED && first_needed == 0) first_needed = entry.d_un.d_val;
        if (entry.d_tag == DT_STRTAB) strings = segments.offset_of(entry.d_un.d_ptr);
        if (strings != 0 && first_needed != 0) break;
    }
    char name[32];
    return std::strstr(text_at(file, strings + first_needed, name), "asan") != nullptr;
}

bool is_fitting_elf(int file, const FileId& loader) {
    Elf64_Ehdr header{};
    Segments segments;
    if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64 ||
        header.e_phnum > most_segments ||
        pread(file, segments.all, header.e_phnum * sizeof(Elf64_Phdr), static_cast<off_t>(header.e_phoff)) <=
            0)
        return false;
    const Elf64_Phdr* interpreter = segments.of_type(PT_INTERP);
    char path[256];
    return interpreter != nullptr && id_of(text_at(file, interpreter->p_offset, path)) == loader &&
           !needs_address_sanitizer(file, segments);
}

bool is_fitting_program(const char* program, const FileId& loader, int scripts_left) {
    struct stat status {};
    if (stat(program, &status) != 0 || !S_ISREG(status.st_mode) ||
        (status.st_mode & (S_ISUID | S_ISGID)) != 0)
        return false;
    const int file = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return false;
    char line[256];
    const bool is_script = std::strncmp(text_at(file, 0, line), "#!", 2) == 0;
    const bool fits = !is_script && is_fitting_elf(file, loader);
    close(file);
    if (!is_script) return fits;
    char* interpreter = line + 2 + std::strspn(line + 2, " \t");
    interpreter[std::strcspn(interpreter, " \t\n")] = '\0';
    return scripts_left > 0 && is_fitting_program(interpreter, loader, scripts_left - 1);
}

// The loader splits LD_PRELOAD at colons and spaces, and expands what follows a dollar sign.
bool is_loadable(const char* library) {
    struct statvfs mount {};
    return library[0] == '/' && std::strpbrk(library, ": $") == nullptr && access(library, R_OK) == 0 &&
           statvfs(library, &mount) == 0 && (mount.f_flag & ST_NOEXEC) == 0;
}

}  // namespace

FileId system_loader() {
    return id_of("/lib64/ld-linux-x86-64.so.2");
}

bool can_preload(const char* library, const char* program, const FileId& loader) {
    return loader != FileId{} && is_fitting_program(program, loader, most_nested_scripts) &&
           is_loadable(library);
}

bool find_program(const char* command, const char* search_path, char (&found)[PATH_MAX]) {
    const size_t length = std::strlen(command);
    if (std::strchr(command, '/') != nullptr) search_path = "";
    for (const char* rest = search_path != nullptr ? search_path : "/bin:/usr/bin";; ++rest) {
        const size_t directory = std::strcspn(rest, ":");
        if (directory + length + 2 <= sizeof found) {
            std::memcpy(found, rest, directory);
            found[directory] = '/';
            std::memcpy(found + directory + (directory > 0 ? 1 : 0), command, length + 1);
            struct stat status {};
            if (stat(found, &status) == 0 && S_ISREG(status.st_mode) && access(found, X_OK) == 0) return true;
        }
        rest += directory;
        if (*rest == '\0') return false;
    }
}

}  // namespace pmix_watch::recorder
