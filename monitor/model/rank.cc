#include "model/rank.h"

#include <sys/wait.h>

#include "base/signals.h"

namespace pmix_watch {

Exit Exit::from_wait_status(int status) {
    return WIFSIGNALED(status) ? Exit{Kind::signal, WTERMSIG(status)} : Exit{Kind::code, WEXITSTATUS(status)};
}

std::string Exit::text() const {
    switch (kind) {
        case Kind::code: return "exited with code " + std::to_string(value);
        case Kind::signal: return "was killed by " + signal_name(value);
        default: return "exited";
    }
}

}  // namespace pmix_watch
