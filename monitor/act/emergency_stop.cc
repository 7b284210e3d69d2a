#include "act/emergency_stop.h"

#include "linux/threads.h"
#include "settings/plugstack.h"
#include "slurm/api.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_plugstack = 10s;

// A misspelt kills=off must not let kills go on.
std::string bar_in_plugstack() {
    const auto [slurm_conf, named] = slurm::configuration_paths();
    const PluginLines now = read_plugstack(plugstack_path(slurm_conf, named));
    if (now.plugins.empty()) return "plugstack.conf on {nodes}, which no longer names the plugin";
    if (!now.settings.allows_kills) return "the site's kills=off";
    return now.errors.empty() ? "" : "an error in plugstack.conf on {nodes}";
}

}  // namespace

void heed_emergency_stop(View view, const std::string& node, std::function<void(View)> done) {
    auto finish = [view = std::move(view), node, done = std::move(done)](const std::string& bar) mutable {
        if (!bar.empty())
            view.add(fact::Restraint{fact::Restraint::Effect::switched_off, bar}, Members::of_node(node));
        done(std::move(view));
    };
    const auto if_late = [] { return std::string("plugstack.conf on {nodes}, which cannot be read"); };
    in_background(bar_in_plugstack,
                  loop().with_deadline<std::string>(patience_with_plugstack, if_late, std::move(finish)));
}

}  // namespace pmix_watch
