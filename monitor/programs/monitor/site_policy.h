#pragma once

#include "wire/events.h"

namespace pmix_watch {

// What the site has set for one job: the plugin's line, and the lines of its policy that fit.
class SiteSettings {
public:
    // With a policy, this reads a file and may ask slurmctld.
    explicit SiteSettings(const StepStarted& step);

    // Nothing if a launch with these texts is not to be watched.
    std::optional<ResolvedSettings> below(const UserTexts& of_user) const;

private:
    std::string text_, partition_;
    Policy policy_;
};

}  // namespace pmix_watch
