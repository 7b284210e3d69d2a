// Ranks and nodes as tiles, few enough to draw at any scale.
#pragma once

#include <string>
#include <vector>

#include "record/record.h"

namespace pmix_watch::cli {

struct Tile {
    std::string label;  // "37", "3700-3749", "n2"
    // The most telling group among its members, so that one stuck rank shows among thousands.
    // Null where the record does not list them.
    const Group* group = nullptr;
    bool suspect = false;
};

struct TileRow {
    std::string title;
    std::vector<Tile> tiles;
};

struct RankMap {
    bool by_node = false;  // a row of ranks for each node; else one row of nodes and one of ranks
    std::vector<TileRow> rows;
};

RankMap rank_map(const Record& record);

}  // namespace pmix_watch::cli
