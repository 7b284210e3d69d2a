#include "redirect.h"

#include <cstring>

#include "wrappers.h"

namespace pmix_watch::recorder {
namespace {

Hook hook_for(const char* symbol) {
    if (symbol[0] == 'P') ++symbol;
    return std::strncmp(symbol, "MPI_", 4) == 0 ? hook_named(symbol + 4) : Hook{};
}

bool is_function(const Elf64_Sym& symbol) {
    return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
}

void find_real_functions(const LoadedObject& mpi) {
    for (const Elf64_Sym& symbol : mpi.symbols())
        if (const char* name = mpi.name_of(symbol); is_function(symbol) && name[0] == 'P')
            if (const Hook hook = hook_for(name); hook.real != nullptr)
                *hook.real = reinterpret_cast<void*>(mpi.base() + symbol.st_value);
}

// For all that is bound from now on: lazily, by dlsym, or in a library that is loaded later.
bool redirect_symbols(const LoadedObject& mpi) {
    const std::span<Elf64_Sym> symbols = mpi.symbols();
    return mpi.edit(symbols.data(), symbols.size_bytes(), [&] {
        for (Elf64_Sym& symbol : symbols)
            if (const Hook hook = hook_for(mpi.name_of(symbol)); is_function(symbol) && hook.is_ready())
                symbol.st_value = reinterpret_cast<uintptr_t>(hook.wrapper) - mpi.base();
    });
}

// For what is bound already. A slot that leads to a PMPI tool stays as it is.
void redirect_slots(const LoadedObject& caller, std::span<const Elf64_Rela> relocations,
                    const LoadedObject& mpi) {
    for (const Elf64_Rela& relocation : relocations) {
        const auto type = ELF64_R_TYPE(relocation.r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64) continue;
        const Hook hook = hook_for(caller.name_of(relocation));
        auto** slot = reinterpret_cast<void**>(caller.base() + relocation.r_offset);
        if (hook.is_ready() && mpi.holds(*slot))
            caller.edit(slot, sizeof *slot, [&] { __atomic_store_n(slot, hook.wrapper, __ATOMIC_RELEASE); });
    }
}

}  // namespace

bool redirect_calls(const LoadedObject& mpi) {
    find_real_functions(mpi);
    if (!redirect_symbols(mpi)) return false;
    LoadedObject::for_each([&](const LoadedObject& caller) {
        if (caller.base() == mpi.base()) return false;
        redirect_slots(caller, caller.data_relocations(), mpi);
        redirect_slots(caller, caller.call_relocations(), mpi);
        return false;
    });
    return true;
}

}  // namespace pmix_watch::recorder
