#include "cli/show/rank_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace pmix_watch::cli {
namespace {

constexpr uint64_t most_tiles = 1000;
constexpr size_t most_node_rows = 64;
constexpr uint64_t most_ranks_by_node = 4096;
constexpr size_t most_groups = 128;

std::span<const Group> telling_groups(const Record& record) {
    return std::span(record.groups).first(std::min(record.groups.size(), most_groups));
}

// Cuts members 0 to count-1 into equal runs. `positions` gives those that a Who lists.
template <class Positions, class Label>
std::vector<Tile> make_tiles(const Record& record, uint64_t count, uint64_t per_tile, Positions positions,
                             Label label) {
    std::vector<Tile> tiles;
    for (uint64_t first = 0; first < count; first += per_tile)
        tiles.push_back({label(first, std::min(first + per_tile, count) - 1)});
    const auto for_tiles_of = [&](const Who& who, auto paint) {
        const RangeSet members = positions(who);
        for (const RangeSet::Range range : members.ranges())
            for (uint64_t tile = range.first / per_tile; tile <= range.last / per_tile && tile < tiles.size();
                 ++tile)
                paint(tiles[tile]);
    };
    for (const Group& group : telling_groups(record))
        for_tiles_of(group.who, [&](Tile& tile) {
            if (tile.group == nullptr) tile.group = &group;
        });
    for_tiles_of(record.suspects, [](Tile& tile) { tile.suspect = true; });
    return tiles;
}

std::vector<Tile> rank_tiles(const Record& record, uint64_t per_tile) {
    return make_tiles(
        record, record.rank_count, per_tile,
        [](const Who& who) { return RangeSet::parse(who.ranks).value_or(RangeSet()); },
        [](uint64_t first, uint64_t last) {
            return first == last ? std::to_string(first) : fmt::format("{}-{}", first, last);
        });
}

uint64_t members_per_tile(uint64_t count) {
    return std::max<uint64_t>((count + most_tiles - 1) / most_tiles, 1);
}

std::string row_title(std::string_view members, uint64_t per_tile) {
    return per_tile == 1 ? std::string(members) : fmt::format("{}, {} to a tile", members, per_tile);
}

TileRow node_row(const Record& record) {
    const std::vector<std::string> names = NodeSet::listed(record.nodes).names();
    std::map<std::string_view, uint32_t> position_of;
    for (uint32_t position = 0; position < names.size(); ++position) position_of[names[position]] = position;
    const auto positions = [&](const Who& who) {
        RangeSet found;
        for (const std::string& node : NodeSet::listed(who.nodes).names())
            if (position_of.contains(node)) found.insert(position_of[node]);
        return found;
    };
    const auto label = [&](uint64_t first, uint64_t last) {
        return first == last ? names[first] : names[first] + " to " + names[last];
    };
    const uint64_t per_tile = members_per_tile(names.size());
    return {row_title("Nodes", per_tile), make_tiles(record, names.size(), per_tile, positions, label)};
}

std::vector<TileRow> rows_by_node(const Record& record) {
    const std::vector<Tile> tiles = rank_tiles(record, 1);
    std::vector<TileRow> rows;
    for (const auto& [node, list] : record.placement) {
        rows.push_back({node});
        const RangeSet ranks = RangeSet::parse(list).value_or(RangeSet());
        for (const RangeSet::Range range : ranks.ranges())
            for (uint64_t rank = range.first; rank <= range.last && rank < tiles.size(); ++rank)
                rows.back().tiles.push_back(tiles[rank]);
    }
    // Puts n9 before n10.
    std::stable_sort(rows.begin(), rows.end(), [](const TileRow& left, const TileRow& right) {
        return left.title.size() < right.title.size();
    });
    return rows;
}

}  // namespace

RankMap rank_map(const Record& record) {
    if (!record.placement.empty() && record.placement.size() <= most_node_rows &&
        record.rank_count <= most_ranks_by_node)
        return {true, rows_by_node(record)};
    const uint64_t per_tile = members_per_tile(record.rank_count);
    return {false, {node_row(record), {row_title("Ranks", per_tile), rank_tiles(record, per_tile)}}};
}

}  // namespace pmix_watch::cli
