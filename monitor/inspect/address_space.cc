#include "inspect/address_space.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "linux/arch/arch.h"
#include "runtime/mpi/calls.h"
#include "runtime/mpi/libraries.h"

namespace pmix_watch::worker {
namespace {

// The vDSO has no file, but is a whole ELF image in memory.
std::shared_ptr<ElfFile> file_from_image(const std::string& image) {
    UniqueFd copy(memfd_create("vdso", MFD_CLOEXEC));
    if (write(copy.get(), image.data(), image.size()) < 0) copy.reset();
    return std::make_shared<ElfFile>(std::move(copy));
}

}  // namespace

AddressSpace::AddressSpace(UniqueFd memory, const Attach& layout, const FileTable& files)
    : pid_(layout.pid), memory_(std::move(memory)), devices_(layout.devices) {
    for (const Mapping& mapping : layout.code) {
        if (const auto file = files.find(mapping.file); file != files.end()) {
            modules_.push_back({mapping, Role::application, file->second});
        } else if (mapping.path == "[vdso]") {
            static const auto vdso = file_from_image(read(mapping.start, mapping.end - mapping.start));
            modules_.push_back({mapping, Role::system, vdso});
        }
    }
    std::vector<std::pair<std::string_view, const ModuleTraits*>> evidence;
    std::map<const ElfFile*, size_t> places;
    for (const Module& module : modules_)
        if (places.try_emplace(module.file.get(), evidence.size()).second)
            evidence.emplace_back(module.mapping.path, &module.file->traits());
    const std::vector<Role> roles = roles_of(evidence);
    for (Module& module : modules_) module.role = roles[places[module.file.get()]];
}

const Module* AddressSpace::module_at(uint64_t address) const {
    const auto found = std::partition_point(modules_.begin(), modules_.end(), [=](const Module& module) {
        return module.mapping.end <= address;
    });
    return found != modules_.end() && found->mapping.start <= address ? &*found : nullptr;
}

std::string AddressSpace::read(uint64_t address, size_t size) const {
    // Reading a device's registers can change its state.
    for (const Mapping& device : devices_)
        if (address < device.end && address + size > device.start)
            size = address < device.start ? device.start - address : 0;
    std::string bytes(size, '\0');
    bytes.resize(std::max<ssize_t>(pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address)), 0));
    return bytes;
}

std::optional<uint64_t> AddressSpace::read_word(uint64_t address) const {
    uint64_t word = 0;
    const std::string bytes = read(address, sizeof word);
    if (bytes.size() != sizeof word) return std::nullopt;
    std::memcpy(&word, bytes.data(), sizeof word);
    return word;
}

std::optional<uint64_t> AddressSpace::address_in_c_library(std::string_view name) const {
    const auto is_library = [](const Module& module) {
        return has_word("libc.so* libc-2.* ld-musl-*", base_name(module.mapping.path));
    };
    auto module = std::ranges::find_if(modules_, is_library);
    if (module == modules_.end())
        module =
            std::ranges::find_if(modules_, [](const Module& one) { return one.file->traits().is_program; });
    if (module == modules_.end()) return std::nullopt;
    const ElfFile::Addresses found = module->file->addresses_of({name});
    return found.empty() ? std::nullopt : std::optional(module->bias() + found.begin()->second);
}

bool AddressSpace::is_bound(const Module& module, uint64_t slot) const {
    const Module* target = module_at(read_word(module.bias() + slot).value_or(0));
    return target != nullptr && target != &module;
}

bool AddressSpace::allows_one_thread_in_mpi() const {
    constexpr uint32_t thread_multiple = 3;
    for (const Module& module : modules_)
        if (const auto level = module.file->address_of_thread_level())
            if (const auto word = read_word(module.bias() + *level))
                return static_cast<uint32_t>(*word) < thread_multiple;

    // A program that finds MPI with dlsym imports nothing, and a tool's MPI_Init may ask for more than the
    // program's.
    bool inits_plainly = false;
    for (const Module& module : modules_) {
        if (module.role != Role::application || !module.file->traits().imports_mpi) continue;
        for (const auto& [slot, import] : module.file->mpi_imports()) {
            if (!import.call.initializes() || !is_bound(module, slot)) continue;
            if (import.call.name != "MPI_Init") return false;
            inits_plainly = true;
        }
    }
    return inits_plainly && std::ranges::none_of(modules_, [](const Module& module) {
               return module.file->traits().interprets || !module.file->traits().is_readable;
           });
}

std::optional<CallSite> AddressSpace::call_before(uint64_t return_address, bool may_be_generated) const {
    const Module* module = module_at(return_address - 1);
    if (module == nullptr && !may_be_generated) return std::nullopt;
    const auto call = arch::call_ending(
        read(return_address - arch::longest_call, arch::longest_call), return_address, [&](uint64_t target) {
            return module_at(target) != nullptr || (module == nullptr && !read(target, 1).empty());
        });
    if (!call) return std::nullopt;

    CallSite site{call->address, call->target};
    std::optional<uint64_t> slot;
    if (call->slot != 0) slot = call->slot;
    if (call->target != 0) slot = arch::slot_of_stub(read(call->target, arch::longest_stub), call->target);
    if (!slot) return site;
    site.target = read_word(*slot).value_or(0);
    if (module != nullptr && module->role == Role::application) {
        const auto& imports = module->file->mpi_imports();
        if (const auto import = imports.find(*slot - module->bias()); import != imports.end())
            site.import = import->second.symbol;
    }
    return site;
}

}  // namespace pmix_watch::worker
