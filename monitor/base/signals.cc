#include "base/signals.h"

#include <csignal>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr std::pair<int, std::string_view> names[] = {
    {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"},     {SIGILL, "ILL"},   {SIGTRAP, "TRAP"},
    {SIGABRT, "ABRT"}, {SIGBUS, "BUS"},   {SIGFPE, "FPE"},       {SIGKILL, "KILL"}, {SIGUSR1, "USR1"},
    {SIGSEGV, "SEGV"}, {SIGUSR2, "USR2"}, {SIGPIPE, "PIPE"},     {SIGALRM, "ALRM"}, {SIGTERM, "TERM"},
    {SIGCHLD, "CHLD"}, {SIGCONT, "CONT"}, {SIGSTOP, "STOP"},     {SIGTSTP, "TSTP"}, {SIGTTIN, "TTIN"},
    {SIGTTOU, "TTOU"}, {SIGURG, "URG"},   {SIGXCPU, "XCPU"},     {SIGXFSZ, "XFSZ"}, {SIGPROF, "PROF"},
    {SIGIO, "IO"},     {SIGPWR, "PWR"},   {SIGVTALRM, "VTALRM"}, {SIGSYS, "SYS"},   {SIGWINCH, "WINCH"}};

}  // namespace

std::optional<int> parse_signal(std::string_view text) {
    std::string name = lower_case(trimmed(text));
    if (name.starts_with("sig")) name.erase(0, 3);
    for (const auto& [number, known] : names)
        if (lower_case(known) == name) return number;
    const auto number = parse_number<int>(name);
    return number && *number > 0 && *number < NSIG ? number : std::nullopt;
}

std::string signal_name(int number) {
    for (const auto& [known, name] : names)
        if (known == number) return "SIG" + std::string(name);
    return "SIG" + std::to_string(number);
}

}  // namespace pmix_watch
