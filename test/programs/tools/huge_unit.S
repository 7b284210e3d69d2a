// Debug information as a unity build has it: one unit that covers the whole program, with ENTRIES entries.
#define DW_TAG_compile_unit 0x11
#define DW_TAG_lexical_block 0x0b
#define DW_AT_low_pc 0x11
#define DW_AT_high_pc 0x12
#define DW_FORM_addr 0x01

        .section .debug_abbrev
.Labbreviations:
        .uleb128 1, DW_TAG_compile_unit, 1, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_addr, 0, 0
        .uleb128 2, DW_TAG_lexical_block, 0, 0, 0
        .uleb128 0

        .section .debug_info
        .4byte .Lend - .Lversion
.Lversion:
        .2byte 4
        .4byte .Labbreviations
        .byte 8  // the size of an address
        .uleb128 1
        .8byte __executable_start, etext
        .skip ENTRIES, 2
        .uleb128 0
.Lend:

        .section .note.GNU-stack
