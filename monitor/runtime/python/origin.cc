#include "runtime/python/origin.h"

#include "base/text.h"

namespace pmix_watch::python {

Origin origin_of(std::string_view path) {
    using Kind = Origin::Kind;
    if (path.starts_with("<frozen ") || contains(path, "/mpi4py/")) return {Kind::support};
    if (path.starts_with('<')) return {Kind::generated};
    for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
        const size_t at = path.rfind(folder);
        if (at == std::string_view::npos) continue;
        const std::string_view below = path.substr(at + folder.size());
        const std::string_view package = below.substr(0, below.find_first_of("/."));
        return package == "_cffi_backend" ? Origin{Kind::support} : Origin{Kind::package, package};
    }
    const bool is_standard = contains(path, "/lib/python3.") || contains(path, "/lib64/python3.");
    return {is_standard || base_name(path).starts_with("libffi") ? Kind::support : Kind::loose};
}

}  // namespace pmix_watch::python
