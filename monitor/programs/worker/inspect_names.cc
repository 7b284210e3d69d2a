#include "base/hosts.h"
#include "programs/worker/serve.h"

namespace pmix_watch::worker {

FactList serve(const InspectNames& request, UniqueFd /*none*/) {
    FactList facts;
    for (const std::string& name : request.names) {
        const auto addresses = addresses_of(name, Family::any);
        const std::string address = addresses.empty() ? "" : addresses.front();
        facts.insert(fact::Resolves{name, address});
        if (const std::string reverse_name = wrong_reverse_name(address, Family::any); !reverse_name.empty())
            facts.insert(fact::ReverseName{address, reverse_name});
    }
    return facts;
}

}  // namespace pmix_watch::worker
