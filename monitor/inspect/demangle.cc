#include "inspect/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace pmix_watch {
namespace {

// Compilers name the pieces of a function NAME._omp_fn.0, NAME.part.0, NAME.cold and so on.
std::string_view whole_function(std::string_view name) {
    return name.substr(0, name.find('.', 1));
}

std::string_view without_parameters(std::string_view signature) {
    int depth = 0;
    for (size_t index = signature.rfind(')') + 1; index-- > 0;) {
        depth += signature[index] == ')' ? 1 : signature[index] == '(' ? -1 : 0;
        if (depth == 0) return signature.substr(0, index);
    }
    return signature;
}

// Only a template's name comes with one.
std::string_view without_return_type(std::string_view name) {
    int depth = 0;
    size_t start = 0;
    for (size_t index = 0; index < name.size() && name.ends_with('>'); ++index) {
        if (name.substr(index).starts_with("operator")) break;
        depth += name[index] == '<' || name[index] == '('   ? 1
                 : name[index] == '>' || name[index] == ')' ? -1
                                                            : 0;
        if (depth == 0 && name[index] == ' ') start = index + 1;
    }
    return name.substr(start);
}

std::string cxx_name(std::string_view mangled) {
    const std::unique_ptr<char, void (*)(void*)> signature(
        abi::__cxa_demangle(std::string(mangled).c_str(), nullptr, nullptr, nullptr), std::free);
    if (!signature) return std::string(mangled);
    std::string name(without_return_type(without_parameters(signature.get())));
    constexpr std::string_view anonymous = "(anonymous namespace)::";
    for (size_t at = name.find(anonymous); at != std::string::npos; at = name.find(anonymous))
        name.erase(at, anonymous.size());
    return name;
}

}  // namespace

std::string source_name(std::string_view symbol, std::string_view debug_name) {
    symbol = whole_function(symbol.empty() ? debug_name : symbol);
    if (symbol.starts_with("_Z")) return cxx_name(symbol);
    // Fortran module procedures: gfortran's __MODULE_MOD_NAME and Intel's MODULE_mp_NAME_.
    if (const size_t at = symbol.find("_MOD_");
        at != std::string_view::npos && at > 2 && symbol.starts_with("__"))
        return std::string(symbol.substr(2, at - 2)) + "::" + std::string(symbol.substr(at + 5));
    if (const size_t at = symbol.find("_mp_");
        at != std::string_view::npos && symbol.ends_with('_') && at + 5 < symbol.size())
        return std::string(symbol.substr(0, at)) +
               "::" + std::string(symbol.substr(at + 4, symbol.size() - at - 5));
    return std::string(debug_name.empty() ? symbol : whole_function(debug_name));
}

}  // namespace pmix_watch
