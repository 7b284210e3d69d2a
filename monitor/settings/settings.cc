#include "settings/settings.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr Millis shortest_duration{1000};

// In the order of their enumerators, or of false and true.
constexpr std::string_view action_names = "record warn kill fail requeue";
constexpr std::string_view comment_names = "off user admin";
constexpr std::string_view nccl_names = "warn kill";
constexpr std::string_view keep_names = "all trouble";

bool is_one_of(std::string_view text, std::string_view choices) {
    return has_word(choices, lower_case(text));
}

std::optional<bool> parse_switch(std::string_view text) {
    if (is_one_of(text, "on yes true")) return true;
    if (is_one_of(text, "off no false")) return false;
    return std::nullopt;
}

std::optional<Millis> parse_timeout(std::string_view text) {
    const auto duration = parse_duration(text);
    return duration && *duration >= shortest_duration ? duration : std::nullopt;
}

std::optional<Millis> parse_limit(std::string_view text) {
    return is_one_of(text, "never infinite unlimited") ? forever : parse_timeout(text);
}

template <class Enum, const std::string_view& Names>
std::optional<Enum> parse_choice(std::string_view text) {
    const auto names = words(Names);
    const auto found = std::find(names.begin(), names.end(), lower_case(text));
    return found != names.end() ? std::optional(static_cast<Enum>(found - names.begin())) : std::nullopt;
}

std::optional<uint32_t> parse_requeues(std::string_view text) {
    constexpr uint32_t most = 100;
    const auto count = parse_number<uint32_t>(text);
    return count <= most ? count : std::nullopt;
}

std::optional<std::string> parse_url(std::string_view text) {
    const bool is_url = has_word("http://* https://* mailto:*", lower_case(text)) && printable(text) == text;
    return is_url ? std::optional(std::string(text)) : std::nullopt;
}

std::optional<EarlySignal> parse_early_signal(std::string_view text) {
    const auto parts = split(text, '@');
    const auto number = parse_signal(parts.front());
    const auto lead = parse_duration(parts.back());
    if (parts.size() != 2 || !number || !lead) return std::nullopt;
    return EarlySignal{*number, *lead};
}

std::optional<std::string> parse_path(std::string_view text) {
    return text.starts_with('/') ? std::optional(std::string(text)) : std::nullopt;
}

std::optional<std::string> parse_name(std::string_view text) {
    return words(text).size() == 1 ? std::optional(std::string(text)) : std::nullopt;
}

std::optional<std::vector<std::string>> parse_names(std::string_view text) {
    const auto names = words(text);
    if (names.empty()) return std::nullopt;
    return std::vector<std::string>(names.begin(), names.end());
}

template <auto Member, auto Parse>
bool assign(Settings& settings, std::string_view text) {
    const auto value = Parse(text);
    if (value) settings.*Member = *value;
    return value.has_value();
}

struct Key {
    std::string_view name;
    Source least_source;
    bool (*set)(Settings&, std::string_view);
    std::string_view forms;
    bool holds_duration = false;
};

constexpr Key keys[] = {
    {"timeout", Source::user, assign<&Settings::timeout, parse_timeout>, "a duration of 1s to 10 years",
     true},
    {"idle", Source::user, assign<&Settings::idle, parse_limit>, "never, or a duration of 1s to 10 years",
     true},
    {"busy", Source::user, assign<&Settings::busy, parse_limit>, "never, or a duration of 1s to 10 years",
     true},
    {"outside", Source::user, assign<&Settings::outside, parse_limit>,
     "never, or a duration of 1s to 10 years", true},
    {"asleep", Source::user, assign<&Settings::asleep, parse_limit>, "never, or a duration of 1s to 10 years",
     true},
    {"action", Source::user, assign<&Settings::action, parse_choice<OnStall, action_names>>,
     "record, warn, kill, fail or requeue"},
    {"requeues", Source::user, assign<&Settings::requeues, parse_requeues>, "a number from 0 to 100"},
    {"nccl", Source::user, assign<&Settings::kills_on_gpus, parse_choice<bool, nccl_names>>, "kill or warn"},
    {"signal", Source::user, assign<&Settings::signal, parse_early_signal>,
     "SIG@DURATION, such as USR1@30s, with a duration", true},
    {"trace", Source::user, assign<&Settings::trace, parse_switch>, "on or off"},
    {"slow", Source::user, assign<&Settings::slow, parse_switch>, "on or off"},
    {"report_dir", Source::site, assign<&Settings::report_dir, parse_path>, "an absolute path"},
    {"kills", Source::site, assign<&Settings::allows_kills, parse_switch>, "on or off"},
    {"default", Source::policy, assign<&Settings::on_by_default, parse_switch>, "on or off"},
    {"partitions", Source::site, assign<&Settings::partitions, parse_names>, "partition names, such as A,B"},
    {"on_stall", Source::policy, assign<&Settings::on_stall, parse_path>, "the absolute path of a program"},
    {"on_stall_user", Source::policy, assign<&Settings::on_stall_user, parse_name>, "a user name"},
    {"policy", Source::site, assign<&Settings::policy, parse_path>, "the absolute path of a file"},
    {"core_dir", Source::site, assign<&Settings::core_dir, parse_path>, "an absolute path"},
    {"keep", Source::policy, assign<&Settings::keeps_only_trouble, parse_choice<bool, keep_names>>,
     "all or trouble"},
    {"comment", Source::policy, assign<&Settings::comment, parse_choice<CommentField, comment_names>>,
     "off, user or admin"},
    {"help_url", Source::policy, assign<&Settings::help_url, parse_url>,
     "an address that starts with https://, http:// or mailto:"},
};

std::string unknown_setting(std::string_view name, Source source) {
    std::string text = "unknown setting \"" + printable(name, 64) + "\"; the settings are DURATION";
    for (const Key& key : keys)
        if (source <= key.least_source) text += ", " + std::string(key.name) + "=";
    return text + ", off and help, and a duration is " + std::string(duration_forms);
}

// Returns what is wrong with the item, if anything.
std::optional<std::string> apply_item(Settings& settings, Item item, Source source) {
    if (source == Source::policy && item.name.empty() && parse_switch(item.value)) item.name = "default";
    // The plugin has to know of it before the policy is read.
    if (source == Source::policy && is_one_of(item.name.empty() ? item.value : item.name, "trace"))
        return "trace cannot be set by a policy: put it on the plugin's line";
    if (source == Source::policy && item.name == "default") settings.partitions.clear();
    if (item.name.empty()) {
        if (const auto on = parse_switch(item.value)) {
            settings.off = !*on;
            return std::nullopt;
        }
        if (is_one_of(item.value, "trace slow"))
            return apply_item(settings, {lower_case(item.value), "on"}, source);
        if (is_one_of(item.value, "help")) {
            settings.help = true;
            return std::nullopt;
        }
        if (!contains("0123456789.-+", item.value.substr(0, 1))) return unknown_setting(item.value, source);
        item.name = "timeout";
    }
    const Key* key = std::find_if(std::begin(keys), std::end(keys),
                                  [&](const Key& known) { return known.name == item.name; });
    if (key == std::end(keys)) return unknown_setting(item.name, source);
    if (source > key->least_source) return item.name + "= is a site setting: only plugstack.conf can set it";
    if (key->set(settings, item.value)) return std::nullopt;
    return "bad setting " + item.name + "=\"" + printable(item.value, 64) + "\": use " +
           std::string(key->forms) +
           (key->holds_duration ? ", written as " + std::string(duration_forms) : "");
}

std::vector<Item> items_of(std::string_view text) {
    return text.size() <= longest_settings_text ? itemize(text) : std::vector<Item>();
}

// The bare option, `on`, a timeout or an action.
bool asks_for_users_limits(const std::string& text) {
    const std::vector<Item> items = items_of(text);
    return items.empty() || std::ranges::any_of(items, [](const Item& item) {
               return item.name.empty()
                          ? parse_switch(item.value).value_or(!is_one_of(item.value, "trace slow"))
                          : has_word("timeout action", item.name);
           });
}

}  // namespace

Millis Settings::shortest_limit() const {
    return std::min({timeout, idle_limit(), busy_limit(), outside.value_or(forever), asleep});
}

bool Settings::watches(std::string_view partition) const {
    if (off) return false;
    if (asked) return true;
    if (partitions.empty()) return on_by_default;
    return on_by_default && std::find(partitions.begin(), partitions.end(), partition) != partitions.end();
}

std::vector<std::string> apply_settings(Settings& settings, std::string_view text, Source source) {
    if (text.size() > longest_settings_text)
        return {"the settings are longer than " + std::to_string(longest_settings_text) + " bytes"};
    if (source == Source::user) {
        settings.asked = true;
        settings.off = false;
    }
    const std::vector<Item> items = itemize(text);
    // Naming partitions asks for them to be watched, unless default= says otherwise.
    if (source == Source::site)
        settings.on_by_default |=
            std::ranges::any_of(items, [](const Item& item) { return item.name == "partitions"; });

    return apply_items(settings, items, source);
}

std::vector<std::string> apply_items(Settings& settings, const std::vector<Item>& items, Source source) {
    std::vector<std::string> errors;
    for (const Item& item : items)
        if (auto error = apply_item(settings, item, source)) errors.push_back(std::move(*error));
    return errors;
}

std::string spelt_out(const Item& item) {
    const auto is_timed = [&](const Key& key) { return key.name == item.name && key.holds_duration; };
    const size_t start = item.value.rfind('@') + 1;
    const auto duration = item.name.empty() || std::ranges::any_of(keys, is_timed)
                              ? parse_duration(item.value.substr(start))
                              : std::nullopt;
    if (!duration) return item.name.empty() ? item.value : item.name + '=' + item.value;
    return (item.name.empty() ? "timeout" : item.name) + '=' + item.value.substr(0, start) +
           format_duration(*duration);
}

ResolvedSettings resolve_settings(std::string_view site, const std::vector<std::string>& user_layers,
                                  std::string_view partition, const Policy& policy) {
    ResolvedSettings resolved;
    resolved.site_errors = apply_settings(resolved.settings, site, Source::site);
    resolved.site_errors.insert(resolved.site_errors.end(), policy.errors.begin(), policy.errors.end());
    for (const PolicyLine& line : policy.lines) apply_items(resolved.settings, line.settings, Source::policy);
    resolved.settings.help = false;
    const Settings of_site = resolved.settings;
    Settings& settings = resolved.settings;
    for (const std::string& layer : user_layers)
        for (std::string& error : apply_settings(settings, layer, Source::user))
            resolved.user_errors.push_back(std::move(error));
    // Asking for a gentler kill or a sharper answer must not bring stricter limits.
    if (of_site.watches(partition)) settings.asked = std::ranges::any_of(user_layers, asks_for_users_limits);

    Settings by_default = settings;
    by_default.idle = of_site.idle;
    by_default.busy = of_site.busy;
    settings.idle_is_users = settings.idle_limit() != by_default.idle_limit();
    settings.busy_is_users = settings.busy_limit() != by_default.busy_limit();
    if (!resolved.site_errors.empty() || !resolved.user_errors.empty())
        resolved.settings.action = std::min(resolved.settings.action, OnStall::warn);
    return resolved;
}

std::string laid_over(std::string_view jobs_option, std::string_view steps_option) {
    const auto never_empty = [](std::string_view text) {
        return items_of(text).empty() && text.size() <= longest_settings_text ? "on" : unquoted(text);
    };
    Settings of_job;
    apply_settings(of_job, jobs_option, Source::user);
    if (!of_job.off)
        return std::string(never_empty(jobs_option)) + ',' + std::string(never_empty(steps_option));
    // Any option of the step's takes the job's `off` back.
    std::string text;
    for (const Item& item : items_of(jobs_option))
        if (!item.name.empty() || !parse_switch(item.value))
            text += item.name + (item.name.empty() ? "" : "=") + item.value + ',';
    return text + std::string(never_empty(steps_option));
}

std::string option_for(const Settings& settings) {
    std::string option = "--pmix-watch=" + format_duration(settings.timeout);
    if (settings.idle || !settings.asked) option += ",idle=" + format_duration(settings.idle_limit());
    if (settings.busy || !settings.asked) option += ",busy=" + format_duration(settings.busy_limit());
    if (settings.outside) option += ",outside=" + format_duration(*settings.outside);
    if (settings.asleep != forever) option += ",asleep=" + format_duration(settings.asleep);
    if (settings.ends_job()) option += ",action=" + std::string(action_name(settings.action));
    if (settings.kills_on_gpus) option += ",nccl=kill";
    if (settings.signal)
        option +=
            ",signal=" + signal_name(settings.signal->number) + '@' + format_duration(settings.signal->lead);
    if (settings.slow) option += ",slow";
    return settings.trace ? option + ",trace" : option;
}

std::string_view action_name(OnStall action) {
    const auto names = words(action_names);
    return names[std::min<size_t>(static_cast<size_t>(action), names.size() - 1)];
}

std::string_view settings_help() {
    return R"(--pmix-watch[=A,B,...] ends a hung MPI or training step and says which rank held it up.

  DURATION, timeout=DURATION  warn after this long without progress, and kill a deadlock (10m)
  idle=DURATION|never         kill when the ranks that hold things up are asleep (timeout)
  busy=DURATION|never         kill when they compute or poll (6 x timeout)
  outside=DURATION|never      kill when no rank communicates, though none waits (never)
  asleep=DURATION|never       kill when every process is asleep, in any program (never)
  action=kill|warn|record     warn does everything but the kill, and record is silent too (kill)
  action=fail|requeue         kill, and also end the job as failed, or run it again elsewhere
  requeues=N                  fail the job once pmix-watch has requeued it this often (2)
  nccl=warn|kill              what a training job on GPUs gets (warn)
  signal=SIG@DURATION         send SIG first, and kill that much later
  trace, trace=on|off         record each rank's MPI calls, to say exactly what it waits for (off)
  slow, slow=on|off           sample all along, to name a slow rank or node in the record (off)
  off                         do not watch
  help                        print this list

A duration is 90 (seconds), 90s, 10m, 10min, 1.5h, 1h30m, MM:SS, HH:MM:SS or D-HH:MM:SS.
The variable SLURM_PMIX_WATCH takes the same settings. The option beats the variable, which beats
the site, whose defaults may differ from those in brackets. Steps inherit their job's settings.

In plugstack.conf only: report_dir=DIR, default=off|on, partitions=A,B, on_stall=PROGRAM,
on_stall_user=NAME, policy=FILE, keep=all|trouble, comment=off|user|admin, help_url=URL,
core_dir=DIR, kills=on|off.
)";
}

}  // namespace pmix_watch
