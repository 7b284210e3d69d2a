#include "inspect/unwind.h"

#include <dwarf.h>

#include <cstring>
#include <span>

#include "base/text.h"
#include "linux/arch/arch.h"

namespace pmix_watch::worker {
namespace {

constexpr size_t deepest_stack = 256;
constexpr uint64_t widest_frame_searched = 1 << 20;
constexpr size_t most_records_tried = 256;  // an array that was never written is full of old ones
constexpr size_t longest_unnamed_function = 4096, longest_function_searched = 64 << 10;

using Word = std::optional<uint64_t>;
using Rules = std::unique_ptr<Dwarf_Frame, void (*)(void*)>;

struct State {
    std::array<Word, arch::pc + 1> registers;
    bool at_instruction = true;  // as opposed to at a return address
    bool guessed = false;
};

// What a function saves where its frame pointer points.
struct FrameRecord {
    uint64_t address = 0;
    uint64_t callers_record = 0;
    uint64_t return_address = 0;
};

Rules rules_at(const RawFrame& frame) {
    Dwarf_CFI* tables = frame.module != nullptr ? frame.module->file->unwind_tables() : nullptr;
    Dwarf_Frame* rules = nullptr;
    if (tables == nullptr ||
        dwarf_cfi_addrframe(tables, frame.instruction - frame.module->bias(), &rules) != 0)
        rules = nullptr;
    return {rules, std::free};
}

// Adds the frames of `rest` from `first` on, if they lead all the way out.
bool complete_with(Backtrace& trace, const Backtrace& rest, size_t first) {
    if (!rest.complete && rest.frames.size() < deepest_stack) return false;
    trace.frames.insert(trace.frames.end(), rest.frames.begin() + first, rest.frames.end());
    trace.complete = rest.complete;
    return true;
}

Word combine(uint8_t operation, uint64_t left, uint64_t right) {
    switch (operation) {
        case DW_OP_plus: return left + right;
        case DW_OP_minus: return left - right;
        case DW_OP_and: return left & right;
        case DW_OP_shl: return left << (right & 63);
        case DW_OP_ge: return left >= right ? 1 : 0;
        default: return std::nullopt;
    }
}

class Walker {
public:
    Walker(const AddressSpace& space, const Snapshot& snapshot, uint64_t sp)
        : space_(space), copy_(snapshot.stack), copy_start_(sp) {}

    Backtrace walk(State state) {
        Backtrace trace;
        while (trace.frames.size() < deepest_stack) {
            const RawFrame frame = frame_of(state);
            if (frame.module == nullptr && !trace.frames.empty()) {
                // Generated code has no tables, so the walk ends with it.
                if (!state.guessed && space_.call_before(frame.pc, true)) trace.frames.push_back(frame);
                break;
            }
            trace.frames.push_back(frame);
            const Step step = step_out(state, frame);
            trace.complete = step == Step::outermost;
            if (step != Step::done && !state.guessed) guess_the_rest(step, state, trace);
            if (step != Step::done) break;
        }
        return trace;
    }

private:
    enum class Step { done, outermost, needs_register, needs_link_register, no_tables, failed };

    RawFrame frame_of(const State& state) const {
        const uint64_t pc = state.registers[arch::pc].value_or(0);
        const uint64_t instruction = state.at_instruction ? pc : pc - 1;
        return {
            pc,          instruction,  state.registers[arch::sp].value_or(0), space_.module_at(instruction),
            !read_live_, state.guessed};
    }

    Word read(uint64_t address) {
        if (uint64_t word = 0;
            address >= copy_start_ && address - copy_start_ + sizeof word <= copy_.size()) {
            std::memcpy(&word, copy_.data() + (address - copy_start_), sizeof word);
            return word;
        }
        // In an epilogue the tables still point at registers that were popped. They are never return
        // addresses.
        read_live_ |= address >= copy_start_;
        return space_.read_word(address);
    }

    // The few DWARF operations that compilers, PLTs and signal frames use.
    Word evaluate(std::span<const Dwarf_Op> program, const State& state, Word cfa) {
        const auto in_register = [&](uint64_t index, uint64_t offset) -> Word {
            const Word value = index < state.registers.size() ? state.registers[index] : std::nullopt;
            return value ? Word(*value + offset) : std::nullopt;
        };
        std::vector<uint64_t> stack;
        const auto pop = [&] {
            const uint64_t top = stack.empty() ? 0 : stack.back();
            if (!stack.empty()) stack.pop_back();
            return top;
        };
        for (const Dwarf_Op& op : program) {
            Word result;
            if (op.atom == DW_OP_stack_value) break;
            if (op.atom == DW_OP_call_frame_cfa) {
                result = cfa;
            } else if (op.atom == DW_OP_bregx || op.atom == DW_OP_regx) {
                result = in_register(op.number, op.atom == DW_OP_bregx ? op.number2 : 0);
            } else if (op.atom >= DW_OP_breg0 && op.atom <= DW_OP_breg31) {
                result = in_register(op.atom - DW_OP_breg0, op.number);
            } else if (op.atom >= DW_OP_lit0 && op.atom <= DW_OP_lit31) {
                result = op.atom - DW_OP_lit0;
            } else if (op.atom >= DW_OP_const1u && op.atom <= DW_OP_consts) {
                result = op.number;
            } else if (op.atom == DW_OP_plus_uconst) {
                result = pop() + op.number;
            } else if (op.atom == DW_OP_deref) {
                result = read(pop());
            } else {
                const uint64_t right = pop();
                result = combine(op.atom, pop(), right);
            }
            if (!result) return std::nullopt;
            stack.push_back(*result);
        }
        return stack.empty() ? std::nullopt : Word(stack.back());
    }

    // Nothing if the tables give no rule, which for a return address marks the outermost frame.
    std::optional<Word> restore(Dwarf_Frame* rules, size_t index, const State& state, uint64_t cfa) {
        Dwarf_Op room[3];
        Dwarf_Op* program = nullptr;
        size_t length = 0;
        if (dwarf_frame_register(rules, static_cast<int>(index), room, &program, &length) != 0) return Word();
        if (arch::has_link_register && length == 0 && program == nullptr)
            return state.registers[index];  // unchanged
        if (length == 0) return std::nullopt;
        const Word result = evaluate({program, length}, state, cfa);
        const uint8_t last = program[length - 1].atom;
        return !result || last == DW_OP_stack_value || last == DW_OP_regx ? result : read(*result);
    }

    Word frame_address(Dwarf_Frame* rules, const State& state) {
        Dwarf_Op* program = nullptr;
        size_t length = 0;
        if (dwarf_frame_cfa(rules, &program, &length) != 0) return std::nullopt;
        return evaluate({program, length}, state, std::nullopt);
    }

    bool step_out_of_signal(State& state, const RawFrame& frame) {
        if (frame.module == nullptr || frame.module->mapping.path != "[vdso]") return false;
        const auto context = arch::signal_context(space_.read(frame.pc, arch::longest_stub));
        if (!context) return false;
        for (size_t index = 0; index < state.registers.size(); ++index)
            state.registers[index] = read(frame.sp + *context + index * sizeof(uint64_t));
        state.at_instruction = true;
        return true;
    }

    Step step_out(State& state, const RawFrame& frame) {
        if (arch::has_link_register && step_out_of_signal(state, frame)) return Step::done;
        const Rules rules = rules_at(frame);
        if (!rules) return Step::no_tables;
        State caller{.guessed = state.guessed};
        if (dwarf_frame_info(rules.get(), nullptr, nullptr, &caller.at_instruction) < 0) return Step::failed;
        const Word cfa = frame_address(rules.get(), state);
        if (!cfa) return Step::needs_register;

        const auto return_address = restore(rules.get(), arch::return_address, state, *cfa);
        if (!return_address) return Step::outermost;
        // A function that calls nothing may leave the link register as it is, and need no stack.
        const bool may_be_leaf = arch::has_link_register && state.at_instruction;
        if (!*return_address) return may_be_leaf ? Step::needs_link_register : Step::failed;
        if (*cfa < frame.sp + (may_be_leaf ? 0 : 1) && !caller.at_instruction) return Step::failed;
        caller.registers[arch::pc] = arch::without_signature(**return_address);
        caller.registers[arch::sp] = cfa;
        for (const size_t index : arch::callee_saved)
            caller.registers[index] =
                restore(rules.get(), index, state, *cfa).value_or(state.registers[index]);
        state = caller;
        return Step::done;
    }

    // Of a sleeping thread the kernel tells only sp and pc. A guess counts if it leads to the thread's start.
    void guess_the_rest(Step step, State state, Backtrace& trace) {
        state.guessed = true;
        if (step == Step::needs_register && !state.registers[arch::fp])
            search_frame_pointer(state, trace);
        else if (step == Step::needs_link_register)
            search_caller_of_leaf(state, trace);
        else if (step == Step::no_tables && arch::has_link_register && state.at_instruction)
            step_without_tables(state, trace);
    }

    // Visits what could be a frame record, innermost first, until `visit` returns true.
    template <class Visit>
    void search_records(uint64_t sp, Visit visit) const {
        const std::string stack = space_.read(sp, widest_frame_searched);
        for (uint64_t offset = -sp % 16; offset + 16 <= stack.size(); offset += 16) {
            uint64_t words[2];
            std::memcpy(words, stack.data() + offset, sizeof words);
            if (visit(FrameRecord{sp + offset, words[0], arch::without_signature(words[1])})) return;
        }
    }

    bool could_have_called(uint64_t return_address, const RawFrame& callee) const {
        const auto site = space_.call_before(return_address);
        if (!site) return false;
        if (site->target == 0) return true;
        if (space_.module_at(site->target) != callee.module) return false;
        const uint64_t bias = callee.module->bias();
        if (const auto function = callee.module->file->function_at(callee.instruction - bias))
            return function->address + bias == site->target ||
                   contains(function->name, ".");  // a split-off part
        return site->target <= callee.instruction;
    }

    // Unoptimized code needs it. It points at the record with the address to which this very function
    // returns.
    void search_frame_pointer(State state, Backtrace& trace) {
        const RawFrame stuck = trace.frames.back();
        search_records(stuck.sp, [&](const FrameRecord& record) {
            state.registers[arch::fp] = record.address;
            return could_have_called(record.return_address, stuck) && complete_with(trace, walk(state), 1);
        });
    }

    // Goes on in a caller of which only the frame record is known. Its tables tell how far above sp that
    // lies.
    bool resume_in_caller(uint64_t return_address, uint64_t callers_record, Backtrace& trace) {
        const uint64_t lowest = trace.frames.back().sp;
        State state{.at_instruction = false, .guessed = true};
        state.registers[arch::pc] = return_address;
        state.registers[arch::fp] = callers_record;
        state.registers[arch::sp] = lowest;
        const Rules rules = rules_at(frame_of(state));
        Dwarf_Op room[3];
        Dwarf_Op* program = nullptr;
        size_t length = 0;
        if (!rules || dwarf_frame_register(rules.get(), arch::fp, room, &program, &length) != 0) return false;
        const Word record = evaluate({program, length}, state, frame_address(rules.get(), state));
        if (!record || *record > callers_record) return false;
        state.registers[arch::sp] = lowest + (callers_record - *record);
        return complete_with(trace, walk(state), 0);
    }

    // PLT stubs and the vDSO have no tables where there is a link register. The vDSO may have made a record.
    void step_without_tables(const State& state, Backtrace& trace) {
        const Word link = state.registers[arch::return_address], record = state.registers[arch::fp];
        const Word callers_record = record ? read(*record) : std::nullopt;
        const Word saved = record ? read(*record + sizeof(uint64_t)) : std::nullopt;
        if (!link || !callers_record || !saved) return;
        const uint64_t in_link = arch::without_signature(*link), in_record = arch::without_signature(*saved);
        if (in_link == in_record || !resume_in_caller(in_link, *record, trace))
            resume_in_caller(in_record, *callers_record, trace);
    }

    // The return addresses of the calls that the function at `start` could have made to `callee`.
    std::vector<uint64_t> calls_to(const RawFrame& callee, uint64_t start) const {
        const Module* module = space_.module_at(start);
        if (module == nullptr) return {};
        const auto function = module->file->function_at(start - module->bias());
        const std::string code = space_.read(
            start, function ? std::min(function->size, longest_function_searched) : longest_unnamed_function);
        const arch::IsCode is_code = [&](uint64_t target) { return space_.module_at(target) == module; };
        std::vector<uint64_t> found;
        for (size_t offset = 0; offset < code.size(); offset += arch::longest_call) {
            const uint64_t end = start + offset + arch::longest_call;
            const auto call =
                arch::call_ending(std::string_view(code).substr(offset, arch::longest_call), end, is_code);
            if (call && call->target != 0 && could_have_called(end, callee)) found.push_back(end);
        }
        return found;
    }

    // The way out of a leaf, if the record is its caller's. The call that the record returns to tells which
    // function that is, and that function must call the leaf and have its record just there.
    bool pass_through(const FrameRecord& record, State state, Backtrace& trace) {
        const auto site = space_.call_before(record.return_address);
        std::vector<Backtrace> ways;
        state.registers[arch::fp] = record.address;
        for (const uint64_t link : calls_to(trace.frames.back(), site ? site->target : 0)) {
            state.registers[arch::return_address] = link;
            Backtrace way = walk(state);
            if (way.frames.size() > 2 && way.frames[2].pc == record.return_address)
                ways.push_back(std::move(way));
            if (ways.size() > 1) break;
        }
        // Nothing tells which of several calls it was, so then the function is left out.
        return !ways.empty() && complete_with(trace, ways.front(), ways.size());
    }

    // The link register is nowhere in memory, but the leaf's caller has saved its own.
    void search_caller_of_leaf(const State& state, Backtrace& trace) {
        const uint64_t sp = trace.frames.back().sp;
        std::optional<FrameRecord> at_sp;
        size_t tried = 0;
        bool found = false;
        search_records(sp, [&](const FrameRecord& record) {
            if (record.callers_record <= record.address || !space_.call_before(record.return_address))
                return false;
            if (record.address == sp) at_sp = record;
            found = pass_through(record, state, trace);
            return found || ++tried == most_records_tried;
        });
        // A function that was reached by a pointer or a jump stays unknown. Only a record at the very bottom
        // is then trusted, since an earlier call may have left any other behind.
        if (!found && at_sp) resume_in_caller(at_sp->return_address, at_sp->callers_record, trace);
    }

    const AddressSpace& space_;
    std::string_view copy_;
    uint64_t copy_start_;
    bool read_live_ = false;
};

}  // namespace

std::string_view symbol_of(const RawFrame& frame) {
    if (frame.module == nullptr) return {};
    const auto function = frame.module->file->function_at(frame.instruction - frame.module->bias());
    return function ? function->name : std::string_view();
}

Backtrace unwind(const AddressSpace& space, const Snapshot& snapshot) {
    State state;
    for (const auto& [key, value] : snapshot.registers) {
        const size_t index = key == stack_pointer ? arch::sp : key == program_counter ? arch::pc : key;
        if (index < state.registers.size()) state.registers[index] = value;
    }
    if (!state.registers[arch::sp] || !state.registers[arch::pc]) return {};
    return Walker(space, snapshot, *state.registers[arch::sp]).walk(state);
}

}  // namespace pmix_watch::worker
