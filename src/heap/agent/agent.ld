/* The agent is a flat image of code and constants that works at any page boundary. */
ENTRY(thimble_image)
PHDRS { image PT_LOAD FLAGS(5); }
SECTIONS {
  .image 0 : {
    KEEP(*(.header))
    . = ALIGN(16);
    bootstrap_begin = .;
    KEEP(*(.bootstrap.stubs))
    *(.bootstrap.code)
    bootstrap_end = .;
    *(.text .text.* .rodata .rodata.*)
  } :image
  .writable : { *(.data .data.* .bss .bss.* .tdata .tbss .init_array) }
  .relocations : { *(.rela.*) }
  /DISCARD/ : { *(.eh_frame .note.* .comment) }
}
ASSERT(SIZEOF(.writable) == 0, "the agent may have no writable data")
ASSERT(SIZEOF(.relocations) == 0, "the agent may have no relocations")
ASSERT(SIZEOF(.image) <= 32K, "the agent is larger than kLargestImageBytes")
