// What the terminal and the page both say about a record.
#pragma once

#include <string>
#include <vector>

#include "cli/base/terminal.h"
#include "cli/records/accounting.h"

namespace pmix_watch::cli {

std::string describe_evidence(const std::string& key, const std::string& value);
std::string headline(const Record& record);  // "Step 4711.0 stalled and was killed: ..."
Colour verdict_colour(Verdict verdict);
std::string describe_who(const Who& who);  // "rank 37 on n2", "n[1-2]"
std::string describe_suspects(const Record& record);
std::vector<std::string> caveats(const Record& record);

// Label and value.
std::vector<TableRow> launch_facts(const Record& record, const Accounting& accounting);

struct Event {
    Millis since_start;
    std::string text;
    bool is_trouble = false;
};
std::vector<Event> timeline(const Record& record);

}  // namespace pmix_watch::cli
