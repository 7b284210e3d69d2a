#include "programs/worker/unwind.h"

#include <dwarf.h>

#include <cstring>
#include <span>

#include "base/text.h"

namespace pmix_watch::worker {
namespace {

constexpr size_t deepest_stack = 256;
constexpr uint64_t widest_frame_searched = 1 << 20;
constexpr size_t callee_saved[] = {3, frame_pointer, 12, 13, 14, 15};

using Word = std::optional<uint64_t>;

struct State {
    std::array<Word, program_counter + 1> registers;
    bool at_instruction = true;  // as opposed to at a return address
    bool guessed = false;
};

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
            if (frame.module == nullptr && !trace.frames.empty()) break;
            trace.frames.push_back(frame);
            const Step step = step_out(state, frame);
            trace.complete = step == Step::outermost;
            if (step == Step::needs_register && !state.registers[frame_pointer])
                search_frame_pointer(state, trace);
            if (step != Step::done) break;
        }
        return trace;
    }

private:
    enum class Step { done, outermost, needs_register, failed };

    RawFrame frame_of(const State& state) const {
        const uint64_t pc = state.registers[program_counter].value_or(0);
        const uint64_t instruction = state.at_instruction ? pc : pc - 1;
        return {pc,
                instruction,
                state.registers[stack_pointer].value_or(0),
                space_.module_at(instruction),
                !read_live_,
                state.guessed};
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
        if (length == 0) return std::nullopt;
        const Word result = evaluate({program, length}, state, cfa);
        const uint8_t last = program[length - 1].atom;
        return !result || last == DW_OP_stack_value || last == DW_OP_regx ? result : read(*result);
    }

    Step step_out(State& state, const RawFrame& frame) {
        Dwarf_CFI* tables = frame.module != nullptr ? frame.module->file->unwind_tables() : nullptr;
        Dwarf_Frame* rules = nullptr;
        if (tables == nullptr ||
            dwarf_cfi_addrframe(tables, frame.instruction - frame.module->bias(), &rules) != 0)
            return Step::failed;
        const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(rules, std::free);

        State caller{.guessed = state.guessed};
        Dwarf_Op* program = nullptr;
        size_t length = 0;
        if (dwarf_frame_info(rules, nullptr, nullptr, &caller.at_instruction) < 0 ||
            dwarf_frame_cfa(rules, &program, &length) != 0)
            return Step::failed;
        const Word cfa = evaluate({program, length}, state, std::nullopt);
        if (!cfa) return Step::needs_register;

        const auto return_address = restore(rules, program_counter, state, *cfa);
        if (!return_address) return Step::outermost;
        if (!*return_address || (*cfa <= frame.sp && !caller.at_instruction)) return Step::failed;
        caller.registers[program_counter] = *return_address;
        caller.registers[stack_pointer] = cfa;
        for (const size_t index : callee_saved)
            caller.registers[index] = restore(rules, index, state, *cfa).value_or(state.registers[index]);
        state = caller;
        return Step::done;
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

    // Of a sleeping thread the kernel tells only sp and pc, and unoptimized code needs rbp too. It points at
    // a slot that is followed by the address to which this very function returns.
    void search_frame_pointer(State state, Backtrace& trace) {
        if (state.guessed) return;
        const RawFrame stuck = trace.frames.back();
        const std::string stack = space_.read(stuck.sp, widest_frame_searched);
        state.guessed = true;
        for (uint64_t offset = -stuck.sp % 16; offset + 16 <= stack.size(); offset += 16) {
            uint64_t return_address = 0;
            std::memcpy(&return_address, stack.data() + offset + 8, sizeof return_address);
            if (!could_have_called(return_address, stuck)) continue;
            state.registers[frame_pointer] = stuck.sp + offset;
            const Backtrace rest = walk(state);
            if (!rest.complete && rest.frames.size() < deepest_stack) continue;
            trace.frames.insert(trace.frames.end(), rest.frames.begin() + 1, rest.frames.end());
            trace.complete = rest.complete;
            return;
        }
    }

    const AddressSpace& space_;
    std::string_view copy_;
    uint64_t copy_start_;
    bool read_live_ = false;
};

}  // namespace

Backtrace unwind(const AddressSpace& space, const Snapshot& snapshot) {
    State state;
    for (const auto& [index, value] : snapshot.registers)
        if (index < state.registers.size()) state.registers[index] = value;
    if (!state.registers[stack_pointer] || !state.registers[program_counter]) return {};
    return Walker(space, snapshot, *state.registers[stack_pointer]).walk(state);
}

}  // namespace pmix_watch::worker
