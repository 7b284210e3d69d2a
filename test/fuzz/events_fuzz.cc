// What the plugin tells the monitor. A step's variables are its user's word.
#include "model/node_set.h"
#include "target.h"
#include "wire/events.h"

namespace pmix_watch {

void fuzz(std::string_view input) {
    const auto event = decode<Event>(input);
    if (!event) return;
    const std::string bytes = encode(*event);
    expect(encode(decode<Event>(bytes).value()) == bytes, "an event reads back");
    if (const auto* started = std::get_if<StepStarted>(&*event)) {
        expect_safe_to_print(format_duration(started->settings.shortest_limit()));
        for (const auto& [name, value] : started->variables)
            expect_safe_to_print(NodeSet::parse(value).value_or(NodeSet()).text());
    }
}

std::vector<std::string> seeds() {
    const StepStarted started{.user = {1000, 100, {4, 24}},
                              .settings = resolve_settings("partitions=a", {"5m,signal=USR1@9s"}).settings,
                              .array = std::pair(7U, 0U),
                              .command = {"./solver", "input"},
                              .variables = {{"SLURM_STEP_NODELIST", "n[1-4]"}}};
    return {encode(Event(started)), encode(Event(TaskForked{})), encode(Event(TaskExited{})),
            encode(Event(TaskStarted{.directory = "/home", .variables = started.variables}))};
}

}  // namespace pmix_watch
