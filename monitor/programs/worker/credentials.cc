#include "programs/worker/credentials.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>

#include "base/text.h"
#include "programs/worker/serve.h"

namespace pmix_watch::worker {
namespace {

constexpr rlimit no_core{0, 0};

[[maybe_unused]] rlimit memory_limit(Job job) {
    constexpr rlim_t most = rlim_t{1} << 30;
    return {job == Job::stacks ? 96 << 20 : job == Job::lines ? 160 << 20 : most, most};
}

// What reads a job's files should be the first to go when memory runs out.
void attract_oom_killer() {
    const UniqueFd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
    [[maybe_unused]] const ssize_t written = write(score.get(), "500", 3);
}

// A job of root's own keeps its uid, which alone would keep the capabilities.
bool drop_capabilities() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct none[2] = {};
    return syscall(SYS_capset, &header, none) == 0;
}

}  // namespace

Outcome failure(std::string_view what) {
    return {std::string(what) + ": " + std::strerror(errno)};
}

Outcome become(const Become& request) {
    Identity identity = request.identity;
    if (!request.account.empty()) {
        const passwd* account = getpwnam(request.account.c_str());
        if (account == nullptr) return {"there is no user " + request.account};
        identity = {account->pw_uid, account->pw_gid, {}};
    }
    if (!request.report_dir.empty()) provide_user_folder(request.report_dir, identity.uid);

    if (request.spool_user) provide_spool_folder(*request.spool_user);
    attract_oom_killer();
#ifndef __SANITIZE_ADDRESS__  // whose shadow memory alone is more
    const rlimit memory = memory_limit(request.job);
    setrlimit(RLIMIT_DATA, &memory);
#endif
    setrlimit(RLIMIT_CORE, &no_core);
    if ((geteuid() == 0 && setgroups(identity.groups.size(), identity.groups.data()) != 0) ||
        setresgid(identity.gid, identity.gid, identity.gid) != 0 ||
        setresuid(identity.uid, identity.uid, identity.uid) != 0 || !drop_capabilities())
        return failure("changing user");
    // Changing user resets both of these.
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // A site's program may need a setgid mailer.
    if (request.account.empty()) prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return {};
}

}  // namespace pmix_watch::worker
