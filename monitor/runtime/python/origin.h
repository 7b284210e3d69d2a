// Whose code a Python file or an extension module is, as far as its path tells.
#pragma once

#include <cstdint>
#include <string_view>

namespace pmix_watch::python {

struct Origin {
    enum class Kind : uint8_t {
        loose,      // a file that nobody has installed, so the user's
        package,    // an installed one
        support,    // the standard library, mpi4py, and whatever else only starts code or passes calls on
        generated,  // no file, such as <string>
    };
    Kind kind = Kind::loose;
    std::string_view package;  // a part of the path
};

Origin origin_of(std::string_view path);

}  // namespace pmix_watch::python
