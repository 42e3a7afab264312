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
  .eh_frame_hdr : { thimble_unwind_index = .; *(.eh_frame_hdr) } :image
  .eh_frame : { KEEP(*(.eh_frame)) image_end = .; } :image
  .writable : { *(.data .data.* .bss .bss.* .tdata .tbss .init_array) }
  .relocations : { *(.rela.*) }
  /DISCARD/ : { *(.note.* .comment) }
}
ASSERT(SIZEOF(.writable) == 0, "the agent may have no writable data")
ASSERT(SIZEOF(.relocations) == 0, "the agent may have no relocations")
ASSERT(image_end <= 32K, "the agent is larger than kLargestImageBytes")
