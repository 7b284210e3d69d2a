#include "programs/worker/address_space.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "runtime/mpi/libraries.h"

namespace pmix_watch::worker {
namespace {

// The target of an instruction that ends at `end` with a 32-bit displacement, given its last bytes.
uint64_t relative_target(std::string_view code, uint64_t end) {
    int32_t displacement = 0;
    std::memcpy(&displacement, code.data() + code.size() - sizeof displacement, sizeof displacement);
    return end + displacement;
}

// `call *OPERAND` is FF, then a byte whose middle three bits are 2, then up to five more.
bool ends_in_indirect_call(std::string_view code) {
    for (const size_t length : {2, 3, 4, 6, 7})
        if (code[code.size() - length] == '\xff' && (code[code.size() - length + 1] & 0x38) == 0x10)
            return true;
    return false;
}

// The vDSO has no file, but is a whole ELF image in memory.
std::shared_ptr<ElfFile> file_from_image(const std::string& image) {
    UniqueFd copy(memfd_create("vdso", MFD_CLOEXEC));
    if (write(copy.get(), image.data(), image.size()) < 0) copy.reset();
    return std::make_shared<ElfFile>(std::move(copy));
}

}  // namespace

AddressSpace::AddressSpace(UniqueFd memory, const Attach& layout, const FileTable& files)
    : memory_(std::move(memory)), devices_(layout.devices) {
    for (const Mapping& mapping : layout.code) {
        if (const auto file = files.find(mapping.file); file != files.end()) {
            modules_.push_back({mapping, role_of(mapping.path), file->second});
        } else if (mapping.path == "[vdso]") {
            static const auto vdso = file_from_image(read(mapping.start, mapping.end - mapping.start));
            modules_.push_back({mapping, Role::system, vdso});
        }
    }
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

// A PLT stub is `jmp *SLOT(%rip)`, perhaps behind endbr64 and bnd.
std::optional<uint64_t> AddressSpace::slot_of_stub(uint64_t address) const {
    const std::string bytes = read(address, 11);
    std::string_view code = bytes;
    for (const std::string_view prefix : {"\xf3\x0f\x1e\xfa", "\xf2"})
        if (code.starts_with(prefix)) code.remove_prefix(prefix.size());
    if (code.size() < 6 || !code.starts_with("\xff\x25")) return std::nullopt;
    return relative_target(code.substr(0, 6), address + bytes.size() - code.size() + 6);
}

std::optional<CallSite> AddressSpace::call_before(uint64_t return_address) const {
    constexpr size_t longest_call = 7;
    const Module* module = module_at(return_address - 1);
    const std::string code = module != nullptr ? read(return_address - longest_call, longest_call) : "";
    if (code.size() != longest_call) return std::nullopt;

    CallSite site{.target = relative_target(code, return_address)};
    std::optional<uint64_t> slot;
    if (code[2] == '\xe8' && module_at(site.target) != nullptr) {
        site.address = return_address - 5;
        slot = slot_of_stub(site.target);
    } else if (code.substr(1, 2) == "\xff\x15") {
        site.address = return_address - 6;
        slot = site.target;
    } else {
        return ends_in_indirect_call(code) ? std::optional(CallSite{}) : std::nullopt;
    }
    if (!slot) return site;
    site.target = read_word(*slot).value_or(0);
    if (module->role == Role::application) {
        const auto& imports = module->file->mpi_imports();
        if (const auto import = imports.find(*slot - module->bias()); import != imports.end())
            site.import = import->second;
    }
    return site;
}

}  // namespace pmix_watch::worker
