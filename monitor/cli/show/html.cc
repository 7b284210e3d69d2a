#include "cli/show/html.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/show/page_style.h"

namespace pmix_watch::cli {

std::string page_start(std::string_view title) {
    return fmt::format(R"html(<!DOCTYPE html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<title>pmix-watch: {}</title>
<style>{}</style>
)html",
                       escaped(title), page_style);
}

std::string escaped(std::string_view text) {
    std::string html;
    for (const char letter : text)
        html += contains("<>&\"'", {&letter, 1}) ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
    return html;
}

std::string element(std::string_view tag, std::string_view text) {
    return text.empty() && tag != "td" ? "" : fmt::format("<{0}>{1}</{0}>", tag, escaped(text));
}

std::string section(std::string_view title, const std::string& html) {
    return html.empty() ? "" : element("h2", title) + '\n' + html + '\n';
}

std::string table_of(std::string_view style, const std::string& rows) {
    return rows.empty() ? ""
                        : fmt::format("<div class=scroll><table class={}>\n{}</table></div>", style, rows);
}

}  // namespace pmix_watch::cli
