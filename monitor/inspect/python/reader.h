#pragma once

#include "inspect/address_space.h"
#include "inspect/unflushed.h"

namespace pmix_watch::python {

// Finds CPython in a process by the symbols that it defines, and reads a thread's frames from its memory.
class Reader {
public:
    worker::PythonStack read(const worker::AddressSpace& space, const worker::ReadPython& request);
    std::vector<worker::Unflushed> unflushed(const worker::AddressSpace& space);

private:
    const worker::ElfFile::Addresses& symbols_of(worker::ElfFile& file);

    std::map<const worker::ElfFile*, worker::ElfFile::Addresses> symbols_;
};

}  // namespace pmix_watch::python
