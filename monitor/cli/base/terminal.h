// What reaches the user's screen: colour, tables, notes and progress.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/duration.h"

namespace pmix_watch::cli {

enum class Colour : uint8_t { plain = 0, bold = 1, red = 31, green = 32, yellow = 33 };

// The text itself, unless standard output is a terminal that wants colour.
std::string painted(std::string_view text, Colour colour);

size_t display_width(std::string_view text);
std::string padded(std::string_view text, size_t width);
std::string counted(uint64_t count, std::string_view noun);  // "1 rank", "2 ranks"
std::string in_quotes(std::string_view hostile_text);

using TableRow = std::vector<std::string>;
std::string table(const std::vector<TableRow>& rows, std::string_view indent = "  ");

void print(std::string_view text);
void note(std::string_view message);  // one line on standard error

// A counter on standard error, if that is a terminal and the work takes long.
class Progress {
public:
    Progress() = default;
    Progress(const Progress&) = delete;
    ~Progress();
    void advance(uint64_t records);
    void show_time(Millis done, Millis whole);

private:
    void show(const std::string& text);

    uint64_t done_ = 0;
    Instant next_showing_ = Clock::now() + Millis(500);
};

}  // namespace pmix_watch::cli
