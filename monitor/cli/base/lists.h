#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace pmix_watch::cli {

// What `convert` makes of each item.
auto mapped(const auto& items, auto convert) {
    std::vector<std::decay_t<decltype(std::invoke(convert, *std::begin(items)))>> results;
    results.reserve(std::size(items));
    for (const auto& item : items) results.push_back(std::invoke(convert, item));
    return results;
}

template <class T>
std::vector<T> sorted_unique(std::vector<T> items) {
    std::sort(items.begin(), items.end());
    items.erase(std::unique(items.begin(), items.end()), items.end());
    return items;
}

}  // namespace pmix_watch::cli
