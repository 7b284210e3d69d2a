// The list of runtimes, and the one place where a call's name is given its meaning.
#pragma once

#include "runtime/table.h"

namespace pmix_watch {

const std::vector<GroupRuntime>& group_runtimes();
const GroupRuntime* runtime_named(std::string_view name);  // null if there is none
// A framework stands before the library that it communicates with, and speaks for both. Either may be null.
const GroupRuntime* foremost_of(const GroupRuntime* one, const GroupRuntime* other);
Call call_named(std::string_view name);

}  // namespace pmix_watch
