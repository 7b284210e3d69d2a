// The option, the variable, the line in plugstack.conf and the policy.
#include "settings/settings.h"
#include "target.h"

namespace pmix_watch {
namespace {

std::string site_part(const Settings& settings) {
    return encode(Settings{.report_dir = settings.report_dir,
                           .on_by_default = settings.on_by_default,
                           .partitions = settings.partitions,
                           .on_stall = settings.on_stall,
                           .on_stall_user = settings.on_stall_user,
                           .policy = settings.policy,
                           .keeps_only_trouble = settings.keeps_only_trouble,
                           .comment = settings.comment,
                           .help_url = settings.help_url});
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
    const Policy policy = parse_policy(input, "/policy");
    for (const PolicyLine& line : policy.lines) expect_safe_to_print(line.text());
    const ResolvedSettings resolved = resolve_settings("", {}, "gpu", policy.for_job({{"partition", "gpu"}}));
    for (const std::string& error : resolved.site_errors) expect_safe_to_print(error);
    expect(policy.errors.empty() || !resolved.settings.kills(), "a bad policy kills nothing");
}

std::vector<std::string> seeds() {
    return {"1.5h, idle = never,busy=1-02:03:04,action=warn,signal=SIGUSR1@1h 30min,",
            "'timeout=10:30' off help",
            "partition=gpu,big qos=long action=requeue requeues=3 # dear\r\nuser=bob off\nkeep=trouble "
            "comment=admin nccl=kill",
            "report_dir=/shared default=on partitions=a,b on_stall=/bin/mail on_stall_user=ops"};
}

}  // namespace pmix_watch
