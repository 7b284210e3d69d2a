#include "cli/base/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/text.h"
#include "cli/base/system.h"

namespace pmix_watch::cli {
namespace {

bool progress_is_shown = false;

bool is_capable_terminal(int fd) {
    return isatty(fd) == 1 && variable("TERM") != "dumb";
}

void erase_progress() {
    if (std::exchange(progress_is_shown, false)) fprintf(stderr, "\r%50s\r", "");
}

}  // namespace

std::string painted(std::string_view text, Colour colour) {
    static const bool wanted = is_capable_terminal(STDOUT_FILENO) && variable("NO_COLOR").empty();
    if (!wanted || colour == Colour::plain) return std::string(text);
    return fmt::format("\033[{}m{}\033[0m", static_cast<int>(colour), text);
}

size_t display_width(std::string_view text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string padded(std::string_view text, size_t width) {
    return std::string(text).append(width - std::min(width, display_width(text)), ' ');
}

std::string counted(uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string in_quotes(std::string_view hostile_text) {
    return '"' + printable(hostile_text) + '"';
}

std::string table(const std::vector<TableRow>& rows, std::string_view indent) {
    constexpr size_t widest_column = 100;  // so that one long cell does not push every line out
    std::vector<size_t> widths;
    for (const TableRow& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], std::min(display_width(row[column]), widest_column));
    }
    std::string text;
    for (const TableRow& row : rows) {
        std::string line(indent);
        for (size_t column = 0; column < row.size(); ++column)
            if (widths[column] > 0) line += padded(row[column], widths[column]) + "  ";
        text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
}

void print(std::string_view text) {
    fwrite(text.data(), 1, text.size(), stdout);
}

void note(std::string_view message) {
    fflush(stdout);
    erase_progress();
    fmt::print(stderr, "pmix-watch: {}\n", printable(message, 4096));
}

Progress::~Progress() {
    erase_progress();
}

void Progress::advance(uint64_t records) {
    done_ += records;
    if (Clock::now() >= next_showing_) show(fmt::format("{} files read", done_));
}

void Progress::show_time(Millis done, Millis whole) {
    constexpr int width = 20;
    show(fmt::format("sampling [{:{}}] {:3} s", std::string(std::min(done, whole) * width / whole, '#'),
                     width, std::chrono::ceil<std::chrono::seconds>(whole - done).count()));
}

void Progress::show(const std::string& text) {
    if (Clock::now() < next_showing_) return;
    next_showing_ = Clock::now() + Millis(200);
    if (!is_capable_terminal(STDERR_FILENO)) return;
    fmt::print(stderr, "\rpmix-watch: {}", text);
    progress_is_shown = true;
}

}  // namespace pmix_watch::cli
