// The option, the variable and the line in plugstack.conf.
#include "settings/settings.h"
#include "target.h"

namespace pmix_watch {
namespace {

std::string site_part(const Settings& settings) {
    return encode(Settings{.report_dir = settings.report_dir,
                           .on_by_default = settings.on_by_default,
                           .partitions = settings.partitions,
                           .on_stall = settings.on_stall,
                           .on_stall_user = settings.on_stall_user});
}

}  // namespace

void fuzz(std::string_view input) {
    for (const Source source : {Source::site, Source::user}) {
        Settings settings;
        for (const std::string& error : apply_settings(settings, input, source)) expect_safe_to_print(error);
        expect(settings.shortest_limit() >= Millis(1000), "no limit is under 1 s");
        expect(parse_duration(format_duration(settings.timeout)) == settings.timeout, "a timeout reads back");
        expect(source == Source::site || site_part(settings) == site_part({}), "a user sets no site setting");
    }
}

std::vector<std::string> seeds() {
    return {"1.5h, idle = never,busy=1-02:03:04,action=warn,signal=SIGUSR1@1h 30min,",
            "'timeout=10:30' off help",
            "report_dir=/shared default=on partitions=a,b on_stall=/bin/mail on_stall_user=ops"};
}

}  // namespace pmix_watch
