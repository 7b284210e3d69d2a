// The settings, and their one parser: for the option, the variable and plugstack.conf.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"
#include "base/duration.h"
#include "base/signals.h"
#include "settings/policy.h"

namespace pmix_watch {

inline constexpr size_t longest_settings_text = 4096;

// Each may set less than the one before.
enum class Source : uint8_t { site, policy, user };

// Each does more than the one before.
enum class OnStall : uint8_t { record, warn, kill, fail, requeue };
std::string_view action_name(OnStall action);

enum class CommentField : uint8_t { off, user, admin };

struct EarlySignal {
    int number = 0;
    Millis lead{};  // how long before the kill
    bool operator==(const EarlySignal&) const = default;
    PW_FIELDS(number, lead)
};

struct Settings {
    Millis timeout = std::chrono::minutes(10);
    std::optional<Millis> idle;  // as somebody set it; `forever` is "never"
    std::optional<Millis> busy;
    std::optional<Millis> outside;
    Millis asleep = forever;
    bool idle_is_users = false;  // the user has changed it
    bool busy_is_users = false;
    OnStall action = OnStall::kill;
    uint32_t requeues = 2;
    bool kills_on_gpus = false;
    std::optional<EarlySignal> signal;
    bool trace = false;
    bool slow = false;
    bool asked = false;  // the user wants this step watched, with a user's limits
    bool off = false;
    bool help = false;

    std::string report_dir;
    bool allows_kills = true;  // monitors read it anew before they act
    bool on_by_default = false;
    std::vector<std::string> partitions;
    std::string on_stall;
    std::string on_stall_user = "nobody";
    std::string policy;
    bool keeps_only_trouble = false;
    CommentField comment = CommentField::off;
    std::string help_url;
    std::string core_dir;

    bool kills() const { return action >= OnStall::kill; }
    bool ends_job() const { return action >= OnStall::fail; }
    Millis idle_limit() const { return idle.value_or(asked ? timeout : forever); }
    Millis busy_limit() const { return busy.value_or(asked ? 6 * timeout : forever); }
    Millis shortest_limit() const;
    bool watches(std::string_view partition) const;

    PW_FIELDS(timeout, idle, busy, outside, asleep, idle_is_users, busy_is_users, action, requeues,
              kills_on_gpus, signal, trace, slow, asked, off, help, report_dir, allows_kills, on_by_default,
              partitions, on_stall, on_stall_user, policy, keeps_only_trouble, comment, help_url, core_dir)
};

// Lays `text` over `settings`. Returns one sentence for each bad setting; the good ones take effect.
std::vector<std::string> apply_settings(Settings& settings, std::string_view text, Source source);
std::vector<std::string> apply_items(Settings& settings, const std::vector<Item>& items, Source source);

// As it was typed, but a duration has its unit.
std::string spelt_out(const Item& item);

struct ResolvedSettings {
    Settings settings;
    std::vector<std::string> site_errors;
    std::vector<std::string> user_errors;
};

// The site's line, then every line of `policy`, then the user's texts from weakest to strongest. Any error
// turns killing off.
ResolvedSettings resolve_settings(std::string_view site, const std::vector<std::string>& user_layers,
                                  std::string_view partition = "", const Policy& policy = {});

// One text for a job's option and that of one of its steps.
std::string laid_over(std::string_view jobs_option, std::string_view steps_option);

// The option that gives a step these settings, whatever the site's limits are.
std::string option_for(const Settings& settings);

std::string_view settings_help();

}  // namespace pmix_watch
