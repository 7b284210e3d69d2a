#pragma once

#include <string>

#include "record/record.h"

namespace pmix_watch {

// The record as a JSON document that meets docs/record.schema.json.
std::string record_json(Record record);

std::string utc_text(WallTime time);  // "2026-01-31T12:00:00.000Z"

}  // namespace pmix_watch
