// The dynamic symbols and relocations of a library or program in this process, as the loader sees them.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace pmix_watch::recorder {

class LoadedObject {
public:
    explicit LoadedObject(const dl_phdr_info& info);

    // Stops when `visit` returns true.
    template <class Visit>
    static void for_each(Visit visit) {
        dl_iterate_phdr([](dl_phdr_info* info, size_t,
                           void* data) { return (*static_cast<Visit*>(data))(LoadedObject(*info)) ? 1 : 0; },
                        &visit);
    }

    const char* path() const { return path_; }
    const char* soname() const { return soname_ != 0 ? strings_ + soname_ : ""; }
    uintptr_t base() const { return base_; }
    bool holds(const void* address) const { return segment_at(address, PT_LOAD) != nullptr; }

    std::span<Elf64_Sym> symbols() const;
    const char* name_of(const Elf64_Sym& symbol) const { return strings_ + symbol.st_name; }
    const char* name_of(const Elf64_Rela& entry) const {
        return name_of(symbols_[ELF64_R_SYM(entry.r_info)]);
    }
    std::span<const Elf64_Rela> data_relocations() const { return data_relocations_; }
    std::span<const Elf64_Rela> call_relocations() const { return call_relocations_; }

    // Runs `change` with the bytes writable. False if they cannot be made so.
    template <class Change>
    bool edit(void* start, size_t size, Change change) const {
        if (!protect(start, size, true)) return false;
        change();
        protect(start, size, false);
        return true;
    }

private:
    const Elf64_Phdr* segment_at(const void* address, uint32_t type) const;
    bool protect(void* start, size_t size, bool writable) const;

    const char* path_;
    uintptr_t base_;
    std::span<const Elf64_Phdr> segments_;
    const char* strings_ = nullptr;
    size_t soname_ = 0;
    Elf64_Sym* symbols_ = nullptr;
    const uint32_t* hash_ = nullptr;
    const uint32_t* gnu_hash_ = nullptr;
    std::span<const Elf64_Rela> data_relocations_;
    std::span<const Elf64_Rela> call_relocations_;
};

}  // namespace pmix_watch::recorder
