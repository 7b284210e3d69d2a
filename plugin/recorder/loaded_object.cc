#include "loaded_object.h"

#include <sys/mman.h>

#include <algorithm>

namespace pmix_watch::recorder {
namespace {

constexpr uintptr_t page_size = 4096;

uintptr_t page_of(uintptr_t address) {
    return address & ~(page_size - 1);
}

// The GNU hash table does not state how many symbols there are. Its last chain ends with the last one.
size_t count_symbols(const uint32_t* table) {
    const uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
    const uint32_t* buckets = table + 4 + 2 * filter_words;
    const uint32_t* chains = buckets + bucket_count;
    uint32_t last = bucket_count > 0 ? *std::max_element(buckets, chains) : 0;
    if (last < first_hashed) return first_hashed;
    while ((chains[last - first_hashed] & 1) == 0) ++last;
    return last + 1;
}

}  // namespace

LoadedObject::LoadedObject(const dl_phdr_info& info)
    : path_(info.dlpi_name), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {
    const auto dynamic = std::find_if(segments_.begin(), segments_.end(),
                                      [](const Elf64_Phdr& segment) { return segment.p_type == PT_DYNAMIC; });
    if (dynamic == segments_.end()) return;
    const auto value = [&](Elf64_Sxword tag) -> uintptr_t {
        for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(base_ + dynamic->p_vaddr);
             entry->d_tag != DT_NULL; ++entry)
            if (entry->d_tag == tag) return entry->d_un.d_val;
        return 0;
    };
    // The loader has added the base to these, unless the section is read-only.
    const auto address = [&](Elf64_Sxword tag) {
        const uintptr_t found = value(tag);
        return reinterpret_cast<void*>(found == 0 || found >= base_ ? found : found + base_);
    };
    strings_ = static_cast<const char*>(address(DT_STRTAB));
    soname_ = value(DT_SONAME);
    symbols_ = static_cast<Elf64_Sym*>(address(DT_SYMTAB));
    hash_ = static_cast<const uint32_t*>(address(DT_HASH));
    gnu_hash_ = static_cast<const uint32_t*>(address(DT_GNU_HASH));
    data_relocations_ = {static_cast<Elf64_Rela*>(address(DT_RELA)), value(DT_RELASZ) / sizeof(Elf64_Rela)};
    call_relocations_ = {static_cast<Elf64_Rela*>(address(DT_JMPREL)),
                         value(DT_PLTRELSZ) / sizeof(Elf64_Rela)};
}

std::span<Elf64_Sym> LoadedObject::symbols() const {
    return {symbols_, gnu_hash_ != nullptr ? count_symbols(gnu_hash_) : hash_ != nullptr ? hash_[1] : 0};
}

const Elf64_Phdr* LoadedObject::segment_at(const void* address, uint32_t type) const {
    for (const Elf64_Phdr& segment : segments_)
        if (segment.p_type == type &&
            reinterpret_cast<uintptr_t>(address) - base_ - segment.p_vaddr < segment.p_memsz)
            return &segment;
    return nullptr;
}

bool LoadedObject::protect(void* start, size_t size, bool writable) const {
    const Elf64_Phdr* segment = segment_at(start, PT_LOAD);
    if (segment == nullptr) return false;
    const auto first = reinterpret_cast<uintptr_t>(start);
    // The loader seals only the whole pages of this segment.
    const Elf64_Phdr* relro = segment_at(start, PT_GNU_RELRO);
    const bool sealed = relro != nullptr && first < page_of(base_ + relro->p_vaddr + relro->p_memsz);
    if ((segment->p_flags & PF_W) != 0 && !sealed) return true;
    const int protection =
        PROT_READ | ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0) | (writable ? PROT_WRITE : 0);
    return mprotect(reinterpret_cast<void*>(page_of(first)), first + size - page_of(first), protection) == 0;
}

}  // namespace pmix_watch::recorder
